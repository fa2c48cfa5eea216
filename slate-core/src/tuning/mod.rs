//! The table of every rate and threshold that affects speed. No algorithm has one of its own.
//!
//! Each entry says where its value comes from. *Measured* means that timings on the named hardware gave the value, or
//! chose it over others. *Estimated* means that it comes from reasoning or from data sheets, or that no timing was
//! recorded for it.
//!
//! Three kinds of constants are not here, because they cannot be tuned by themselves. Tolerances and iteration limits
//! stand beside their numerical methods. The shapes of register tiles and thread blocks stand in their kernels. Limits
//! on input stand where the input is read.

mod block_sizes;
mod gpus;

pub use block_sizes::{Traversal, Tuning};
pub use gpus::{FastestGemm, GpuAttributes, GpuRates};

impl Tuning {
    /// The block sizes for the host's cores.
    pub const HOST: Self = Self {
        panel: 256,                                 // Estimated.
        factorization_panel: 128,                   // Estimated.
        rows_per_panel_column: 64,                  // Measured on Zen 3.
        lu_device_ranks: 0,                         // Estimated.
        interchange_columns: 64,                    // Estimated.
        block: 64,                                  // Estimated.
        band: 48,                                   // Estimated.
        max_chased_band: 0,                         // Not tunable: only a GPU chases in one operation.
        delayed_panels: 4,                          // Estimated.
        rows_per_delayed_column: 40,                // Estimated.
        hetrd_panel: 32,                            // Estimated.
        subgrid_columns: 64,                        // Estimated.
        tsqr_rows: 96,                              // Estimated.
        tall_panel: 16384,                          // Estimated.
        tile: 0,                                    // Not used on the host.
        filling_tiles: 0,                           // Not used on the host.
        slice_rows: 0,                              // Not used on the host.
        has_unblocked_qr: true,                     // A fact about the kernels.
        chase_sweeps: 4,                            // Estimated.
        batch_sweeps: 64,                           // Estimated.
        leaf: 32,                                   // Estimated.
        subtree: 256,                               // Estimated.
        multipole_leaf: 40,                         // Estimated.
        multipole_traversal: Traversal::DepthFirst, // Estimated.
        min_batch_rows: 128,                        // Estimated.
        min_batch_elements: 0,                      // Estimated.
        max_batch_rows: 256,                        // Estimated.
        margin_to_form_q: 200,                      // Estimated.
        whole_columns_ranks: 8,                     // Estimated.
        spare_memory_percent: 10,                   // Estimated.
        mailbox_bytes: 1 << 20,                     // Estimated.
    };

    /// The block sizes for a GPU. `SLATE_GPU_TUNING` can change some of them.
    pub const GPU: Self = Self {
        panel: 1024,                             // Estimated.
        factorization_panel: 256,                // Measured on an H200.
        rows_per_panel_column: 1,                // Estimated.
        lu_device_ranks: 8,                      // Estimated.
        interchange_columns: 1 << 24,            // Estimated.
        block: 256,                              // Estimated.
        band: 64,                                // Measured on an H200.
        max_chased_band: 64,                     // A limit of the kernel.
        delayed_panels: 8,                       // Estimated.
        rows_per_delayed_column: 24,             // Estimated.
        hetrd_panel: 16,                         // Estimated.
        subgrid_columns: 256,                    // Estimated.
        tsqr_rows: 4096,                         // Estimated.
        tall_panel: 65536,                       // Estimated.
        tile: 128,                               // Estimated.
        filling_tiles: 264,                      // Estimated.
        slice_rows: 512,                         // A limit of the kernel's registers.
        has_unblocked_qr: false,                 // A fact about the kernels.
        chase_sweeps: 4,                         // Estimated.
        batch_sweeps: 256,                       // Estimated.
        leaf: 32,                                // Must equal `LEAF` in the kernels.
        subtree: 512,                            // Estimated.
        multipole_leaf: 64,                      // Estimated.
        multipole_traversal: Traversal::ByLevel, // Estimated.
        min_batch_rows: 512,                     // Estimated.
        min_batch_elements: 1 << 24,             // Estimated.
        max_batch_rows: 8192,                    // Estimated.
        margin_to_form_q: 200,                   // Estimated.
        whole_columns_ranks: 8,                  // Estimated.
        spare_memory_percent: 10,                // Estimated.
        mailbox_bytes: 16 << 20,                 // Estimated.
    };
}

/// The speeds of a typical machine, for the cost models. Only their ratios decide a choice of method, but `slate-tester
/// plan` also uses them to predict times. Bandwidths are in bytes a second, and times are in seconds.
pub mod rates {
    /// The rate of a core without AVX-512 in a large gemm, in real flops a second. Measured on Zen 3 cores.
    pub const CORE_FLOPS: f64 = 42e9;

    /// The rate of a core with AVX-512 in a large gemm, in real flops a second. Measured on Zen 4 and Ice Lake cores.
    pub const AVX512_CORE_FLOPS: f64 = 60e9;

    /// One core's memory bandwidth, which limits hetrd. One figure serves all processors, although a plain streaming
    /// read reaches twice as much on Zen 3. Measured on Zen 3, Zen 4 and Ice Lake cores.
    pub const CORE_MEMORY_BANDWIDTH: f64 = 11e9;

    /// The memory bandwidth of a whole node. Estimated.
    pub const NODE_MEMORY_BANDWIDTH: f64 = 200e9;

    /// The bytes of the last-level cache that one core can fill. Estimated.
    pub const CORE_CACHE_BYTES: f64 = 12e6;

    /// The size of a whole node's last-level cache, in bytes. Estimated.
    pub const NODE_CACHE_BYTES: f64 = 256e6;

    /// The time to start work on a GPU and get a result back to the host. Estimated.
    pub const GPU_ROUND_TRIP: f64 = 40e-6;

    /// The time that a GPU takes for a panel of QR, as in he2hb, apart from the arithmetic. The value is fitted to two
    /// timings of a different panel method on an H200. Estimated.
    pub const GPU_PANEL_DELAY: f64 = 1.5e-3;

    /// The time of a short kernel, including its launch. The drop-in uses it to keep small calls on the host.
    /// Estimated.
    pub const GPU_LAUNCH_SECONDS: f64 = 6e-6;

    /// The bandwidth between a GPU and a program's unpinned host arrays. The drop-in uses it to keep small calls on the
    /// host. Estimated.
    pub const GPU_COPY_BANDWIDTH: f64 = 10e9;

    /// The bandwidth of messages to one rank. Estimated.
    pub const RANK_BANDWIDTH: f64 = 5e9;

    /// The bandwidth of a node's network link, which its ranks share. Estimated.
    pub const NODE_NETWORK_BANDWIDTH: f64 = 25e9;

    /// The time of a short message within a node. Estimated.
    pub const LATENCY_IN_NODE: f64 = 2e-6;

    /// The time of a short message between nodes. Estimated.
    pub const NETWORK_LATENCY: f64 = 4e-6;
}

/// The efficiency of each kind of work, for the cost models. A *fraction* is relative to the rate of a large gemm.
pub mod model {
    /// The speed of the eigensolver's products with wide panels, as in unmtr and the generalized problem's trsm. The
    /// fraction is about the same on an H200. Measured on the host, on an unrecorded processor.
    pub const WIDE_PRODUCT_FRACTION: f64 = 0.9;

    /// The speed of products with narrow panels, as in the eigensolver's reductions, potrf and hegst. The fraction is
    /// about the same on an H200. Measured on the host, on an unrecorded processor.
    pub const NARROW_PRODUCT_FRACTION: f64 = 0.65;

    /// The share of a square matrix's elements that the eigensolver sends when it moves one triangle. Estimated.
    pub const TRIANGLE_SHARE: f64 = 0.55;

    /// The speed of the bulge chase (hb2st) on the host, for a real matrix. A complex matrix reaches twice this
    /// fraction, because a real step has too little work for its fixed costs. Measured on the host, on an unrecorded
    /// processor.
    pub const CHASE_FRACTION: f64 = 0.14;

    /// The bulge chase on the host loads the band once for each group of G sweeps, so its time is proportional to `1 +
    /// CHASE_RELOADING / G`. [`CHASE_FRACTION`] holds for groups of four. Measured on two cores of an AMD EPYC.
    pub const CHASE_RELOADING: f64 = 0.7;

    /// The bulge chase on a GPU cannot use the matrix units, so it reaches only this multiple of [`CHASE_FRACTION`].
    /// Estimated.
    pub const GPU_CHASE_FACTOR: f64 = 1.0 / 3.0;

    /// The time of one wavefront of the bulge chase on a GPU, apart from its arithmetic. A wavefront is one kernel
    /// launch, and the chase has about 2n of them. Estimated.
    pub const GPU_CHASE_ROUND_SECONDS: f64 = 5e-6;

    /// The bytes that hetrd reads from the last-level cache in the time that gemm takes for one flop. Estimated.
    pub const CACHED_BYTES_PER_FLOP: f64 = 0.5;

    /// The speed at which stedc solves the secular equations. Measured on the host, on an unrecorded processor.
    pub const SECULAR_FRACTION: f64 = 0.05;

    /// The multiply-adds that are counted for each pair of a pole and a root in stedc's secular equations. Each
    /// multiply-add comes with a division. Estimated.
    pub const SECULAR_MULTIPLY_ADDS: f64 = 12.0;

    /// The speed of the eigensolver's multipole stage, which multiplies by the tridiagonal matrix's eigenvectors.
    /// Measured on the host, on an unrecorded processor.
    pub const MULTIPOLE_FRACTION: f64 = 0.55;

    /// The time of bisection (stebz) for one row and one eigenvalue. The divisions are expressed as the number of
    /// gemm's multiply-adds that take as long. Estimated.
    pub const BISECTION_MULTIPLY_ADDS: f64 = 375.0;

    /// The speed of the back-transformation through the band (unmtr_hb2st) on the host. Measured on the host, on an
    /// unrecorded processor.
    pub const HOST_SWEEP_FRACTION: f64 = 0.8;

    /// The speed of unmtr_hb2st on a GPU, where the products with dense blocks take twice the useful flops. Estimated.
    pub const GPU_SWEEP_FRACTION: f64 = 0.4;

    /// When the layouts of the back-transformations are compared, this fraction of the average rank's time for
    /// receiving is added to the critical path. Of two layouts that are about as fast, the one that loads the network
    /// less then wins. Estimated.
    pub const VOLUME_PENALTY: f64 = 0.25;

    /// On several nodes, a problem moves to a subgrid only if the model finds that this many times faster. The choice
    /// rests on the latency, whose measurement is noisy. Estimated.
    pub const SUBGRID_PENALTY: f64 = 1.3;

    /// he2hb moves to a grid of its own only if the model finds that this many times faster, copies included.
    /// Estimated.
    pub const NEW_GRID_PENALTY: f64 = 1.05;

    /// The share of a stage's arithmetic or messages, whichever takes less time, that is hidden behind the other. It
    /// applies to the stages that overlap the two, on a GPU or on several nodes. Estimated.
    pub const HIDDEN_SHARE: f64 = 0.7;

    /// The speed at which TSQR factors one slice of a panel's rows and forms the slice's Q. Estimated.
    pub const TSQR_FRACTION: f64 = 0.3;

    /// The speed of LU's panel factorization. Estimated.
    pub const LU_PANEL_FRACTION: f64 = 0.25;

    /// Sending one element takes about as long as this many multiply-adds. A distributed product uses this ratio to
    /// choose which of its matrices stays in place. Estimated.
    pub const MULTIPLY_ADDS_PER_SENT_ELEMENT: f64 = 30.0;
}

/// Thresholds at which a distributed algorithm changes its method.
pub mod algorithms {
    /// The block size of a block-cyclic layout, if the caller does not give one. Estimated.
    pub const DEFAULT_BLOCK: usize = 64;

    /// A layout with large blocks counts as balanced only if each process row and column has at least this many blocks.
    /// With fewer, the shrinking trailing matrix of a factorization or reduction leaves ranks idle. Estimated.
    pub const MIN_BLOCKS_PER_OWNER: usize = 4;

    /// In a distributed product that keeps A in place, a rank fetches up to about this many panel widths of B's rows in
    /// one step. Estimated.
    pub const STATIONARY_A_PANELS: usize = 32;

    /// A product `Z diag(values) Zᴴ` copies and scales this many panels of Z's columns at a time. Estimated.
    pub const EIGENPAIR_PANELS: usize = 4;

    /// In a panel of LU, up to this many columns are factored one at a time. Estimated.
    pub const UNBLOCKED_LU_COLUMNS: usize = 8;

    /// unmqr aims for one reflector in a panel for every this many local columns of the matrix that it updates. Forming
    /// T costs as much as applying the panel to a number of columns proportional to the panel's width. So a matrix with
    /// few columns gets narrow panels. Measured on Zen 3 cores.
    pub const UNMQR_COLUMNS_PER_REFLECTOR: usize = 16;

    /// The SVD's bidiagonal QR iteration (bdsqr) broadcasts about this many rotations for U or V at a time. Estimated.
    pub const ROTATIONS_PER_BROADCAST: usize = 1 << 14;

    /// From this order on, the result of an eigenproblem is checked by default on the host too, and not only on a GPU.
    /// At this order the check takes under 1% of the time. Measured on two cores of an AMD EPYC.
    pub const MIN_CHECKED_EIGENPROBLEM: usize = 2000;

    /// The most ranks in the subgrid to which the eigensolver moves a small problem. The subgrid is one process row,
    /// and that shape does not suit more ranks. Estimated.
    pub const LARGEST_SUBGRID: usize = 16;

    /// The eigensolver may copy Z to give each rank whole columns if Z has at most n divided by this number of columns.
    /// Such a copy is small compared with A. Estimated.
    pub const FEW_VECTORS_DIVISOR: usize = 4;

    /// The eigensolver treats Z's columns as evenly distributed if no rank exceeds the average by more than one part in
    /// this many. Estimated.
    pub const EVEN_COLUMNS_TOLERANCE: usize = 32;

    /// unmtr_hb2st doubles [`batch_sweeps`](super::Tuning::batch_sweeps) if each rank has at least this many whole
    /// columns of Z for each sweep of a batch. Doubling halves the number of passes over Z. Estimated.
    pub const COLUMNS_FOR_DOUBLE_BATCH: usize = 24;

    /// The numbers of windows for each process row that unmtr_hb2st chooses from. More windows even out the work, but
    /// pass more rows to each other. Estimated.
    pub const WINDOWS_PER_ROW: [usize; 3] = [2, 4, 8];

    /// Windows are used only if the busiest rank has at most this many times the average work, so that a fault in the
    /// model's rates cannot cost much. Estimated.
    pub const MAX_WINDOW_IMBALANCE: f64 = 1.45;

    /// A faster variant may take this many elements of memory on a rank, besides the `spare_memory_percent` of its
    /// block sizes. MPI itself takes more. Estimated.
    pub const SPARE_ELEMENTS: f64 = 262_144.0;

    /// If only some ranks chase bulges, each keeps more than an even share of the reflectors. The excess may be this
    /// fraction of that share, which is a tenth of the rank's matrices. Estimated.
    pub const EXTRA_REFLECTORS_SHARE: f64 = 0.6;

    /// The [excess](EXTRA_REFLECTORS_SHARE) may be greater by this many elements for each column of the matrix, which
    /// is a tenth of a rank's own workspace. Estimated.
    pub const EXTRA_REFLECTORS_PER_COLUMN: f64 = 100.0;

    /// The host's bulge chase (hb2st) processes its sweeps in groups, and cuts each group into tiles for the threads.
    /// The groups are kept small enough that each thread has about this many tiles of the first group. Estimated.
    pub const CHASE_TILES_PER_THREAD: usize = 8;

    /// The eigensolver's multipole stage handles a rank's rows in about this many batches, so that a batch is small
    /// compared with the rank's part of Z. Estimated.
    pub const MULTIPOLE_BATCHES: usize = 16;

    /// A batch of the multipole stage with at most this many elements takes little memory, so it may give each thread
    /// [`min_batch_rows`](super::Tuning::min_batch_rows) rows. Estimated.
    pub const SMALL_BATCH_ELEMENTS: usize = 1 << 20;

    /// The eigensolver's multipole stage computes a Cauchy product directly if the poles fill at most this many leaves
    /// of the multipole tree. Expansions save nothing in so small a product. Estimated.
    pub const MAX_DIRECT_LEAVES: usize = 4;
}

/// The sizes and the pacing of messages.
pub mod messages {
    use std::time::Duration;

    /// The message size in bytes at which the transmission time is about equal to the latency. An all-gather evens out
    /// uneven parts from this size on, and a collective in two levels gives a lane at least this much. Estimated.
    pub const SHORT_MESSAGE_BYTES: usize = 8 << 10;

    /// From this size in bytes on, an all-reduce is a reduce-scatter followed by an all-gather. Estimated.
    pub const LONG_SUM_BYTES: usize = SHORT_MESSAGE_BYTES / 4;

    /// The most elements that an all-reduce sums at once. It bounds the size of the receive buffer. Estimated.
    pub const MAX_SUMMED_ELEMENTS: usize = 1 << 17;

    /// If the number of ranks has a larger prime factor than this, a short all-reduce uses MPI's tree, which takes
    /// fewer messages. Estimated.
    pub const LARGEST_RADIX: usize = 7;

    /// An all-to-all exchange splits a long message into segments, each of which takes about as long as this many short
    /// messages. Estimated.
    pub const SEGMENT_LATENCIES: f64 = 8.0;

    /// The minimum length of a segment in bytes, which holds on a slow network. Estimated.
    pub const MIN_SEGMENT_BYTES: usize = 24 << 10;

    /// The greatest length in bytes to which a long latency can raise the length of a segment. Estimated.
    pub const MAX_SEGMENT_BYTES: usize = 1 << 20;

    /// A ring's segments may be this many times shorter than an exchange's, since each passes through every rank in
    /// turn. Estimated.
    pub const RING_SEGMENT_DIVISOR: usize = 3;

    /// The maximum number of segments in one message of an all-to-all exchange. Estimated.
    pub const MAX_SEGMENTS: usize = 64;

    /// The seconds between two polls of MPI by a rank that computes while it waits. This is about the time of a
    /// [chunk](super::threads::BULK_CHUNK_ON_NETWORK) of work. Estimated.
    pub const POLLING_INTERVAL: f64 = 2.5e-3;

    /// How long a rank that waits for a message polls before it turns to other work. This is about one round trip
    /// between ranks that are both polling. Estimated.
    pub const SPIN_TIME: Duration = Duration::from_micros(20);

    /// For this long, a rank that waits for a message does not yield its core if MPI's polling has just yielded it. In
    /// so short a wait, yielding again would only delay the next poll. Estimated.
    pub const SHORT_WAIT: Duration = Duration::from_millis(1);

    /// A rank that has no part in a stage sleeps between its polls, for the time that it has waited divided by this
    /// number. Estimated.
    pub const RESTING_DIVISOR: u32 = 64;

    /// The shortest such sleep, which is about the least that the operating system grants. Estimated.
    pub const SHORTEST_REST: Duration = Duration::from_micros(100);

    /// The longest such sleep. Estimated.
    pub const LONGEST_REST: Duration = Duration::from_millis(5);

    /// A redistribution moves a matrix in rounds that fit the staging buffers. Each round takes at least this many
    /// columns, if the matrix has that many. Estimated.
    pub const MIN_ROUND_COLUMNS: usize = 16;

    /// The maximum number of column strips into which a redistribution splits one message of a triangular matrix. Each
    /// strip omits the rows that lie outside the triangle. Estimated.
    pub const TRIANGLE_STRIPS: usize = 4;

    /// The minimum number of columns in each of the [`TRIANGLE_STRIPS`]. Estimated.
    pub const MIN_STRIP_COLUMNS: usize = 8;

    /// he2hb computes `A V` in up to this many strips, so that each travels while the next is computed. Estimated.
    pub const MAX_PRODUCT_STRIPS: usize = 4;

    /// Computing or sending one such strip takes at least as long as this many short messages. Estimated.
    pub const STRIP_LATENCIES: f64 = 8.0;

    /// The size of the long message with which a new context times the network's bandwidth. On a typical network this
    /// message takes a few times as long as a short message. Estimated.
    pub const LINK_TEST_BYTES: usize = 48 << 10;

    /// A new context times the links. A link counts as typical unless it is at least this many times slower, so that a
    /// job on a usual network makes the same choices in every run. Estimated.
    pub const LEAST_LINK_SLOWDOWN: f64 = 8.0;
}

/// How work is cut into chunks for the host's threads.
pub mod threads {
    /// The real multiply-adds in the smallest chunk of a gemm that is worth waking a thread for. Estimated.
    pub const MIN_GEMM_CHUNK: usize = 1 << 20;

    /// The real multiply-adds in a chunk of the work that overlaps the next panel during lookahead. The calling thread
    /// makes no progress on messages while it runs such a chunk. Estimated.
    pub const BULK_CHUNK: usize = 1 << 29;

    /// The value of [`BULK_CHUNK`] on several nodes, where a message needs MPI's attention several times. Measured on
    /// two cores of an AMD EPYC, with an emulated TCP link.
    pub const BULK_CHUNK_ON_NETWORK: usize = 1 << 26;

    /// The chunks of a gemm start at rows and columns that are multiples of this number. The register tile sizes of the
    /// usual kernels divide it. Estimated.
    pub const GEMM_CHUNK_ALIGNMENT: usize = 24;

    /// The fewest rows in a chunk of a gemm whose threads share a packed B. Each chunk reads all of B's slab from the
    /// L3 cache, which costs more than a tenth of its time with fewer rows. Estimated.
    pub const MIN_GEMM_CHUNK_ROWS: usize = 48;

    /// The multiply-adds in the smallest chunk of a Cauchy product that is worth waking a thread for. The eigensolver's
    /// multipole stage makes these products. Estimated.
    pub const MIN_CAUCHY_CHUNK: usize = 1 << 19;

    /// The elements in the smallest chunk of an elementwise operation that is worth waking a thread for. Estimated.
    pub const MIN_ELEMENTWISE_CHUNK: usize = 1 << 15;

    /// The elements in the smallest chunk of hemv that is worth waking a thread for. Estimated.
    pub const MIN_HEMV_CHUNK: usize = 1 << 14;

    /// The bytes in a chunk of a copy to or from pinned memory. Estimated.
    pub const COPY_CHUNK_BYTES: usize = 1 << 18;

    /// The divisions in a chunk of the tridiagonal eigensolver's work, such as solving stedc's secular equations.
    /// Estimated.
    pub const DIVISIONS_IN_A_CHUNK: usize = 1 << 16;

    /// The divisions that each thread does in that work between two chances to cancel the call. They take under a
    /// second. Estimated.
    pub const DIVISIONS_BETWEEN_CHECKPOINTS: usize = 1 << 28;
}

/// The cache blocking of the host's kernels, and the thresholds between them.
pub mod host {
    /// The bytes in the L1 data cache and in the L2 cache of a core that reports none, or less. Estimated.
    pub const SMALLEST_CACHES: [usize; 2] = [32 << 10, 512 << 10];

    /// The embedded gemm's block size along the inner dimension k is the size of the L1 cache divided by this number. A
    /// packed sliver of B then takes at most half of that cache. Measured on Zen 3 cores.
    pub const L1_BYTES_PER_TERM: usize = 128;

    /// If C has at most this many columns, the embedded gemm halves its block size along k. Packing A takes a large
    /// share of such a product's time, and is faster in taller blocks. Measured on Zen 3 cores.
    pub const GEMM_FEW_COLUMNS: usize = 96;

    /// The embedded gemm's packed block of A takes this many eighths of the L2 cache. Measured on Zen 3 cores.
    pub const PACKED_A_EIGHTHS: usize = 3;

    /// The bytes in each thread's pack buffer for the embedded gemm. The buffer holds a block of A and two slabs of B,
    /// in huge pages. A worker thread seldom touches the slabs. Estimated.
    pub const PACK_BUFFER_BYTES: usize = 8 << 20;

    /// The embedded gemm reads B in place only if the inner dimension is at least this long. Estimated.
    pub const MIN_DEPTH_FOR_UNPACKED_B: usize = 512;

    /// The most rows in the embedded gemm's packed block of A. With this limit, the block's products with a micro-panel
    /// of B also stay in the L1 cache. Estimated.
    pub const MAX_PACKED_ROWS: usize = 192;

    /// With AVX-512, the embedded gemm can read B in place, without packing it, if A has at most this many rows. A is
    /// then packed as a single block of rows. The limit is enough for a whole panel of reflectors. Estimated.
    pub const MAX_ROWS_FOR_UNPACKED_B: usize = 288;

    /// The minimum of m, n and k for which the embedded gemm forms a complex product from three real ones (3M). In a
    /// smaller product, packing the sums of the real and imaginary parts costs more than the fourth real product.
    /// Estimated.
    pub const MIN_SIZE_FOR_3M: usize = 16;

    /// The fewest rows for which a short, wide product is sent to the embedded gemm instead of the BLAS. Fewer rows
    /// would leave much of the embedded gemm's register tile empty. Estimated.
    pub const MIN_ROWS_FOR_EMBEDDED_GEMM: usize = 24;

    /// The most vectors for which a product uses the gemv kernel. With more, gemm is faster. Estimated.
    pub const MAX_GEMV_VECTORS: usize = 3;

    /// How far ahead the hemv kernel prefetches in each column, for a matrix that is not in the cache. Estimated.
    pub const PREFETCH_BYTES: usize = 2048;

    /// A transposing copy reads this many stored columns at a time, so that their cache lines stay in the cache.
    /// Estimated.
    pub const TRANSPOSED_COPY_ROWS: usize = 32;

    /// An indexed copy goes element by element if its runs of consecutive rows are on average shorter than this, as
    /// they are in row interchanges. Estimated.
    pub const SHORT_COPY_RUN: usize = 4;

    /// An indexed copy works out this many runs of elements before it copies them. Estimated.
    pub const COPY_BATCH: usize = 256;

    /// A panel of QR up to this width is factored one column at a time. Estimated.
    pub const UNBLOCKED_QR_COLUMNS: usize = 8;

    /// The bytes of each column that trsm's substitution kernel processes at a time, so that its data stays in the L1
    /// cache. Estimated.
    pub const SUBSTITUTION_BYTES: usize = 768;

    /// unmtr_hb2st stores Z in stripes of a few columns. It applies a block of reflectors to this many stripes while
    /// the block is in the L2 cache. Estimated.
    pub const STRIPES_TOGETHER: usize = 16;

    /// A batch of the eigensolver's multipole stage has a multiple of this many rows, which suits the host's kernel for
    /// Cauchy products. Estimated.
    pub const MULTIPOLE_ROW_MULTIPLE: usize = 32;

    /// The largest freed memory mapping that the host's allocator caches for reuse. A routine that needs more memory
    /// runs far longer than its page faults take. Estimated.
    pub const MAX_CACHED_BYTES: usize = 1 << 30;

    /// The host's allocator marks a cached mapping of at least this size `MADV_FREE`, so that the operating system may
    /// reclaim its pages if memory is short. Estimated.
    pub const RECLAIMABLE_BYTES: usize = 64 << 20;

    /// The bytes of host memory that every routine leaves free for vectors of length n and for MPI's buffers.
    /// Estimated.
    pub const HEADROOM_BYTES: usize = 8 << 20;

    /// In addition to [`HEADROOM_BYTES`], a routine leaves free the size of its workspace divided by this number.
    /// Estimated.
    pub const HEADROOM_DIVISOR: usize = 64;
}

/// The thresholds of the GPU back ends.
pub mod gpu {
    /// The most parts into which the sum over k of a small product is split. Estimated.
    pub const MAX_PARTS: usize = 48;

    /// Each such part is at least as long as this many [tiles](super::Tuning::tile). Estimated.
    pub const MIN_PART_IN_TILES: usize = 2;

    /// A masked result with more strips than this is halved, and its rectangle takes a plain gemm. Estimated.
    pub const MAX_BATCHED_STRIPS: usize = 16;

    /// A masked operand takes a plain gemm for each few strips, if at most this many fill the GPU. Estimated.
    pub const MAX_JOINED_STRIPS: usize = 3;

    /// An index map lists every index if its runs are on average at most this long. Estimated.
    pub const SHORT_RUN: usize = 4;

    /// Each of a GPU's two lanes takes the GPU's memory divided by this number as scratch, but at least 32 MiB. The
    /// scratch holds the partial products of a batch. Estimated.
    pub const SCRATCH_DIVISOR: usize = 512;

    /// The ring buffer for the kernels' tables takes the GPU's memory divided by this number, but at least 4 MiB.
    /// Estimated.
    pub const RING_DIVISOR: usize = 4096;

    /// The minimum of m, n and k for a [faster gemm](super::FastestGemm) than the ordinary one. A thinner product is
    /// bound by memory or latency, so it gains nothing. Estimated.
    pub const MIN_SIZE_FOR_FASTER_GEMM: usize = 256;

    /// unmtr_hb2st multiplies groups of reflectors out into dense square blocks if Z has at least this many columns for
    /// each row of such a block. With fewer, forming the blocks takes more time than it saves. Estimated.
    pub const MIN_COLUMNS_PER_DENSE_ROW: usize = 2;

    /// The most thread blocks in the kernel that eliminates one column of an LU panel. Every block compares the pivot
    /// candidates of all blocks, so a launch has no more blocks than a large GPU runs at once. Estimated.
    pub const MAX_LU_BLOCKS: usize = 128;

    /// The most thread blocks in the kernel that factors one column of a QR panel. Every block adds up the partial sums
    /// of all blocks, so a launch has no more blocks than a large GPU runs at once. Estimated.
    pub const MAX_QR_BLOCKS: usize = 128;

    /// The most thread blocks in trsm's substitution kernel. More blocks than a GPU runs at once would only load the
    /// triangle more often. Estimated.
    pub const MAX_SUBSTITUTION_BLOCKS: usize = 512;

    /// The most thread blocks that share a strip of columns in hemv. Estimated.
    pub const MAX_HEMV_BLOCKS_PER_STRIP: usize = 16;

    /// The number of partial sums of the result that hemv computes in parallel. Estimated.
    pub const HEMV_PARTIAL_SUMS: usize = 128;

    /// A new context times messages that pass GPU addresses directly to MPI, and messages that are staged through the
    /// host. The direct messages may take this many times as long, so that timing noise does not turn them off.
    /// Estimated.
    pub const DIRECT_PATH_ALLOWANCE: f64 = 1.25;

    /// If more ranks than this share a GPU, a warning says so, because the ranks mostly wait for each other. Estimated.
    pub const MAX_RANKS_PER_GPU: usize = 4;

    /// The GPU's allocator keeps freed blocks in pools for reuse. A pool holds at most the GPU's memory divided by this
    /// number, which leaves memory for the program and for other ranks. Estimated.
    pub const SPARE_MEMORY_DIVISOR: usize = 16;

    /// The most freed blocks that one pool of the GPU's allocator holds. Estimated.
    pub const MAX_SPARE_BLOCKS: usize = 32;

    /// The bytes of device memory that the GPU's allocator leaves free, because the vendors' libraries allocate in the
    /// middle of a routine. A small device keeps a sixteenth of its memory free instead. Estimated.
    pub const HEADROOM_BYTES: usize = 512 << 20;

    /// A product that does not fit in the GPU's memory is *streamed* through it in square submatrices, called slabs.
    /// These are the slab sizes to try, as (numerator, denominator) of the panel width. A smaller slab would spend its
    /// time in copies. Estimated.
    pub const STREAMED_SIDES: [(usize, usize); 6] = [(8, 1), (4, 1), (2, 1), (1, 1), (1, 2), (1, 4)];

    /// Each slab of a [streamed](STREAMED_SIDES) product passes through pinned memory in this many pieces. The host's
    /// threads copy one piece while the GPU copies another. Estimated.
    pub const STREAMED_PIECES: usize = 4;

    /// Each step of a [streamed](STREAMED_SIDES) product moves all of C, so its panels are this many times as wide as
    /// usual. Estimated.
    pub const STREAMED_PANEL_FACTOR: usize = 4;
}

/// The sizes below which the drop-in forwards a call to ScaLAPACK, which is at least as fast there. A call's size is
/// the geometric mean of its dimensions. The timings were at powers of two from 32 to 2048, in double precision.
pub mod drop_in {
    /// The smallest matrix product that the drop-in serves. Measured with gemm on two cores of an AMD EPYC.
    pub const MIN_PRODUCT: usize = 128;

    /// The smallest triangular product or solve that the drop-in serves, including potrs and getrs. Measured with trsm
    /// on two cores of an AMD EPYC.
    pub const MIN_TRIANGULAR: usize = 64;

    /// The smallest factorization that the drop-in serves. The size also applies to the factorizations' drivers and
    /// inverses, and to hegst and unmqr. Measured with potrf, getrf and geqrf on two cores of an AMD EPYC.
    pub const MIN_FACTORIZATION: usize = 512;

    /// The smallest SVD that the drop-in serves. Measured with a first call of gesvd on two cores of an AMD EPYC.
    pub const MIN_SVD: usize = 128;

    /// The drop-in serves no condition estimate by default, because ScaLAPACK's was faster at every size. Measured with
    /// trcon on two cores of an AMD EPYC.
    pub const MIN_CONDITION_ESTIMATE: usize = usize::MAX;

    /// The smallest norm that the drop-in serves. Measured with lange on two cores of an AMD EPYC.
    pub const MIN_NORM: usize = 512;

    /// The smallest plain sum that the drop-in serves. Measured with geadd on two cores of an AMD EPYC.
    pub const MIN_SUM: usize = 512;

    /// The smallest transposition that the drop-in serves. Measured with tran on two cores of an AMD EPYC.
    pub const MIN_TRANSPOSE: usize = 256;

    /// The smallest redistribution that the drop-in serves. Measured with gemr2d on two cores of an AMD EPYC.
    pub const MIN_REDISTRIBUTION: usize = 1024;

    /// The smallest product, tridiagonal eigenproblem or skew-symmetric eigenproblem that the drop-in serves in ELPA's
    /// place. Measured on two cores of an AMD EPYC.
    pub const MIN_OF_ELPA: usize = 512;

    /// The smallest product that the drop-in serves in ELPA's place if A is triangular and one triangle of C is wanted.
    /// Measured on two cores of an AMD EPYC.
    pub const MIN_TRIANGLES_OF_ELPA: usize = 2048;

    /// If only one triangle of ELPA's product is wanted, it is computed in up to this many ranges of columns. Each has
    /// at least [`MIN_PRODUCT`] columns. Measured on two cores of an AMD EPYC.
    pub const RANGES_OF_TRIANGLE: usize = 12;

    /// The elements in each message of a redistribution. The buffers then stay in the cache. Estimated.
    pub const REDISTRIBUTED_ELEMENTS: usize = 1 << 16;

    /// The least order at which the drop-in for LAPACK serves an eigenproblem. Measured with syevd and heevd on two
    /// cores of an AMD EPYC.
    pub const MIN_LAPACK_ORDER: usize = 1000;
}
