//! Every block size, in one table.

use crate::layout::Place;

/// The sizes that algorithms work in. None depends on the caller's block size. All ranks of a grid
/// use the same values.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Tuning {
    /// The width of a panel in gemm, and in the other level-3 work.
    pub panel: usize,
    /// The width of a panel in LU and QR, whose own work is far slower than gemm, unless `panel` is less.
    pub factored: usize,
    /// Up to this many ranks take turns at factoring a whole panel of LU on the device.
    pub lu_turns: usize,
    /// The columns whose rows LU interchanges together, where that takes no message.
    pub interchanged: usize,
    /// The block of the matrices that routines lay out themselves.
    pub block: usize,
    /// The width of the band between the two stages.
    pub band: usize,
    /// The widest band that the device can chase by itself.
    pub chased_band: usize,
    /// A single rank keeps both triangles of a trailing matrix up to this order, if it has room. That takes half as many flops
    /// again, but each product is then one plain gemm.
    pub mirrored: usize,
    /// The width of a panel in the reduction in one stage.
    pub reflectors: usize,
    /// An eigenproblem is left to fewer ranks only if they then have at least this many columns each, and under twice as many.
    pub subgrid_columns: usize,
    /// The fewest rows of a panel that are worth a rank of their own in TSQR.
    pub tsqr_rows: usize,
    /// TSQR does twice the work, so two slices gain nothing but room. They are for panels of this many rows.
    pub tall_panel: usize,
    /// The most rows of a real panel that one block of a GPU's threads factors. With 0, each column takes a launch.
    pub slice_rows: usize,
    /// Whether the device can factor a whole panel of QR with one reflector at a time.
    pub has_unblocked_qr: bool,
    /// The most sweeps of the bulge chase that travel together.
    pub chase_sweeps: usize,
    /// Sweeps in one batch of the back-transformation through the band.
    pub batch_sweeps: usize,
    /// The largest block that a recursion leaves to a simple method: the QR iteration, or substitution.
    pub leaf: usize,
    /// The largest block of a tridiagonal matrix whose vectors are written out.
    pub subtree: usize,
    /// The poles in a leaf of the multipole method.
    pub poles: usize,
    /// The fewest real rows that the tridiagonal matrix's vectors multiply at once, if a rank has that many.
    pub fewest_rows: usize,
    /// Or as many as make this many elements, if those are more.
    pub fewest_elements: usize,
    /// The most rows, unless there are many threads.
    pub most_rows: usize,
    /// Q is formed if this many more than three quarters of the vectors are wanted.
    pub margin_to_form: usize,
    /// Up to this many ranks, each applies all reflectors of the first stage to its own columns.
    pub few_ranks: usize,
    /// Bytes in each staging buffer for messages.
    pub staging: usize,
}

impl Tuning {
    /// For the host's cores.
    pub const HOST: Self = Self {
        panel: 256,
        factored: 128,
        lu_turns: 0,
        // The rows that are read stay in the cache.
        interchanged: 64,
        block: 64,
        band: 48,
        chased_band: 0,
        mirrored: 0,
        reflectors: 32,
        subgrid_columns: 64,
        tsqr_rows: 96,
        tall_panel: 16384,
        slice_rows: 0,
        has_unblocked_qr: true,
        chase_sweeps: 4,
        batch_sweeps: 64,
        leaf: 32,
        subtree: 256,
        poles: 40,
        fewest_rows: 128,
        fewest_elements: 0,
        most_rows: 256,
        margin_to_form: 200,
        few_ranks: 8,
        staging: 1 << 20,
    };

    /// The width of a panel of so many `rows` in LU, QR and hegst. Those give every rank twice as many squares as Cholesky's method, or more.
    pub(crate) fn factored_panel(&self, place: Place, rows: usize) -> usize {
        place.panel_width(self.factored.min(self.panel), rows / 2)
    }

    /// The width of a panel in the reduction of order `n` in one stage. Each column sends two panels' rows several times.
    pub(crate) fn reflectors_for(&self, place: Place, n: usize) -> usize {
        place.panel_width(self.reflectors, n / 4)
    }

    /// The width of the band of order `n`. A panel sends a dozen squares, mostly through one rank.
    pub(crate) fn band_for(&self, place: Place, n: usize) -> usize {
        place.panel_width(self.band, n / 2).min(n.saturating_sub(1)).max(1)
    }
}
