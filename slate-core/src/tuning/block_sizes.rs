//! The meaning of each block size. The values are in the [table](super).

/// The sizes that algorithms work in. None depends on the caller's block size. All ranks of a grid use the same values.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Tuning {
    /// The width of a panel in gemm, and in the other level-3 work.
    pub panel: usize,
    /// The width of a panel in LU, QR and hegst, unless `panel` is less. Their panels' own work is far slower than
    /// gemm.
    pub factorization_panel: usize,
    /// With up to this many ranks, they take turns at factoring a whole panel of LU on the target.
    pub lu_device_ranks: usize,
    /// The number of columns whose rows LU interchanges together, where that takes no message. On the host, the rows
    /// that are read should stay in the cache.
    pub interchange_columns: usize,
    /// The block size of the matrices that routines lay out themselves.
    pub block: usize,
    /// The bandwidth between the eigensolver's two stages.
    pub band: usize,
    /// The widest band that the target can reduce in one operation. It is a limit of the GPU's kernel.
    pub max_chased_band: usize,
    /// Up to this order, he2hb on a single rank keeps both triangles of the trailing matrix, if it has room. That takes
    /// half as many flops again, but each product is then one plain gemm.
    pub both_triangles_order: usize,
    /// The width of a panel in the one-stage reduction.
    pub hetrd_panel: usize,
    /// An eigenproblem moves to fewer ranks only if each then has at least this many columns, and under twice as many.
    pub subgrid_columns: usize,
    /// The fewest rows of a panel that are worth a rank of their own in TSQR.
    pub tsqr_rows: usize,
    /// TSQR does twice the work of a plain QR, so two slices save only memory. They are used for panels of at least
    /// this many rows.
    pub tall_panel: usize,
    /// The most rows of a real panel that one thread block of a GPU factors. With 0, each column takes a kernel launch.
    pub slice_rows: usize,
    /// Whether the target can factor a whole panel of QR with one reflector at a time.
    pub has_unblocked_qr: bool,
    /// The most sweeps of the bulge chase that move down the band together.
    pub chase_sweeps: usize,
    /// The number of sweeps in one batch of the back-transformation through the band.
    pub batch_sweeps: usize,
    /// The largest block that a recursion leaves to a simple method, such as the QR iteration or substitution.
    pub leaf: usize,
    /// The largest block of a tridiagonal matrix whose eigenvectors are formed as a dense matrix.
    pub subtree: usize,
    /// The number of poles in a leaf of the multipole method.
    pub multipole_leaf: usize,
    /// The minimum number of real rows in a multipole batch, if a rank has that many.
    pub min_batch_rows: usize,
    /// The minimum number of elements in a multipole batch. It raises the row count when n is small.
    pub min_batch_elements: usize,
    /// The maximum number of rows in a multipole batch, unless there are many threads.
    pub max_batch_rows: usize,
    /// Q is formed if at least this many more than three quarters of the eigenvectors are wanted.
    pub margin_to_form_q: usize,
    /// With up to this many ranks and few eigenvectors, each rank applies all reflectors to whole columns of its own.
    pub whole_columns_ranks: usize,
    /// The size of each buffer for messages, and for copies between the host and a GPU.
    pub mailbox_bytes: usize,
}
