//! The meaning of each block size. The values are in the [table](super).

/// An order for the work on the nodes of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Traversal {
    /// A node's work is done next to that of its halves, while their data is in the cache.
    DepthFirst,
    /// All nodes of a level are done at once, so that there is enough independent work to fill a GPU.
    ByLevel,
}

/// The sizes that algorithms work in. None depends on the caller's block size. All ranks of a grid use the same values.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Tuning {
    /// The width of a panel in gemm, and in the other level-3 work.
    pub panel: usize,
    /// The largest width of a panel in LU, QR and hegst, unless `panel` is less. The work within such a panel is far
    /// slower than gemm.
    pub factorization_panel: usize,
    /// A panel of a factorization has at most about one column for this many rows, unless it would then have under half
    /// of `factorization_panel` columns.
    pub rows_per_panel_column: usize,
    /// On a grid with up to this many ranks, the ranks take turns at factoring a whole panel of LU on the target.
    pub lu_device_ranks: usize,
    /// The number of columns in which LU interchanges rows at a time, if the interchanges need no messages. On the
    /// host, the rows that are read should stay in the cache.
    pub interchange_columns: usize,
    /// The block size of the matrices that routines lay out themselves.
    pub block: usize,
    /// The bandwidth between the eigensolver's two stages.
    pub band: usize,
    /// The widest band that the target can reduce to tridiagonal form in one operation. The GPU's kernel for the bulge
    /// chase sets this limit.
    pub max_chased_band: usize,
    /// The most panels whose updates he2hb delays, and then applies in one product.
    pub delayed_panels: usize,
    /// he2hb delays one column of its panels for this many rows of the trailing matrix, times p + q. The delayed
    /// columns take 4 / `rows_per_delayed_column` of the matrix's memory, and add over half that share to `A V`.
    pub rows_per_delayed_column: usize,
    /// The width of a panel in the one-stage reduction (hetrd).
    pub hetrd_panel: usize,
    /// The eigensolver moves a small problem to a subgrid only if each of the subgrid's ranks then has at least this
    /// many columns, and under twice as many.
    pub subgrid_columns: usize,
    /// The fewest rows of a panel that are worth a rank of their own in TSQR.
    pub tsqr_rows: usize,
    /// The fewest rows for which TSQR splits a panel between exactly two ranks. TSQR does twice the work of a plain QR,
    /// so two slices save only memory.
    pub tall_panel: usize,
    /// The order of the equal tiles into which a GPU cuts a product with a triangle.
    pub tile: usize,
    /// A launch fills a GPU if its result has this many tiles of 64 x 64 elements. The default is two for each
    /// multiprocessor of an H100.
    pub filling_tiles: usize,
    /// The most rows of a real QR panel that one thread block of a GPU factors. With 0, each column takes a kernel
    /// launch.
    pub slice_rows: usize,
    /// Whether the target can factor a whole panel of QR with one reflector at a time.
    pub has_unblocked_qr: bool,
    /// The most sweeps of the bulge chase that move down the band together.
    pub chase_sweeps: usize,
    /// The number of sweeps in one batch of the back-transformation through the band (unmtr_hb2st).
    pub batch_sweeps: usize,
    /// The largest block that a recursion leaves to a simple method, such as the QR iteration or substitution.
    pub leaf: usize,
    /// The largest block of a tridiagonal matrix whose eigenvectors the eigensolver forms as a dense matrix.
    pub subtree: usize,
    /// The number of poles in a leaf of the tree in the eigensolver's multipole stage.
    pub multipole_leaf: usize,
    /// The order in which the multipole stage goes through its trees.
    pub multipole_traversal: Traversal,
    /// The minimum number of real rows in a batch of the multipole stage, if a rank has that many.
    pub min_batch_rows: usize,
    /// The minimum number of elements in a batch of the multipole stage. This minimum raises the row count when n is
    /// small.
    pub min_batch_elements: usize,
    /// The maximum number of rows in a batch of the multipole stage, unless there are many threads.
    pub max_batch_rows: usize,
    /// The eigensolver forms Q explicitly if the number of wanted eigenvectors is at least 3n/4 plus this margin.
    pub margin_to_form_q: usize,
    /// With up to this many ranks and few eigenvectors, the back-transformation gives each rank whole columns of Z.
    /// Each rank then applies all reflectors to its own columns.
    pub whole_columns_ranks: usize,
    /// The memory that the eigensolver may spend on faster variants, as a percentage of its matrices.
    pub spare_memory_percent: usize,
    /// The size of each buffer for messages, and for copies between the host and a GPU.
    pub mailbox_bytes: usize,
}
