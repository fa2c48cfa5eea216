//! The table of every rate and threshold that affects speed. No algorithm has one of its own.
//!
//! Each entry says where its value comes from. *Measured* means that timings on the named hardware gave the value, or
//! chose it over others. *Estimated* means that it comes from reasoning or from data sheets, or that no timing was
//! recorded for it.
//!
//! Three kinds of constants are not here, because they cannot be tuned by themselves. Tolerances and iteration limits
//! stand beside their numerical methods. The shapes of register tiles and thread blocks stand in their kernels. Limits on
//! input stand where the input is read.

mod block_sizes;

pub use block_sizes::Tuning;

impl Tuning {
    /// The block sizes for the host's cores.
    pub const HOST: Self = Self {
        panel: 256,               // Estimated.
        factorization_panel: 128, // Estimated.
        lu_device_ranks: 0,       // Estimated.
        interchange_columns: 64,  // Estimated.
        block: 64,                // Estimated.
        band: 48,                 // Estimated.
        max_chased_band: 0,       // Estimated.
        both_triangles_order: 0,  // Estimated.
        hetrd_panel: 32,          // Estimated.
        subgrid_columns: 64,      // Estimated.
        tsqr_rows: 96,            // Estimated.
        tall_panel: 16384,        // Estimated.
        slice_rows: 0,            // Estimated.
        has_unblocked_qr: true,   // A fact about the kernels.
        chase_sweeps: 4,          // Estimated.
        batch_sweeps: 64,         // Estimated.
        leaf: 32,                 // Estimated.
        subtree: 256,             // Estimated.
        multipole_leaf: 40,       // Estimated.
        min_batch_rows: 128,      // Estimated.
        min_batch_elements: 0,    // Estimated.
        max_batch_rows: 256,      // Estimated.
        margin_to_form_q: 200,    // Estimated.
        whole_columns_ranks: 8,   // Estimated.
        mailbox_bytes: 1 << 20,   // Estimated.
    };

    /// The block sizes for a GPU. `SLATE_GPU_TUNING` can change some of them.
    pub const GPU: Self = Self {
        panel: 1024,                  // Estimated.
        factorization_panel: 256,     // Measured on an H200.
        lu_device_ranks: 8,           // Estimated.
        interchange_columns: 1 << 24, // Estimated.
        block: 256,                   // Estimated.
        band: 64,                     // Measured on an H200.
        max_chased_band: 64,          // A limit of the kernel.
        both_triangles_order: 16384,  // Estimated.
        hetrd_panel: 16,              // Estimated.
        subgrid_columns: 256,         // Estimated.
        tsqr_rows: 4096,              // Estimated.
        tall_panel: 65536,            // Estimated.
        slice_rows: 512,              // A limit of the kernel's registers.
        has_unblocked_qr: false,      // A fact about the kernels.
        chase_sweeps: 4,              // Estimated.
        batch_sweeps: 256,            // Estimated.
        leaf: 32,                     // It must equal `LEAF` in the kernels.
        subtree: 512,                 // Estimated.
        multipole_leaf: 512,          // Estimated.
        min_batch_rows: 512,          // Estimated.
        min_batch_elements: 1 << 24,  // Estimated.
        max_batch_rows: 8192,         // Estimated.
        margin_to_form_q: 200,        // Estimated.
        whole_columns_ranks: 8,       // Estimated.
        mailbox_bytes: 16 << 20,      // Estimated.
    };
}

/// The speeds of a typical machine. Only their ratios decide a choice, but `slate-tester plan` forecasts times by them.
pub mod rates {
    /// One core's rate in a large gemm, in real operations a second. Measured on Zen 3 cores.
    pub const CORE_FLOPS: f64 = 42e9;

    /// The rate of a core that has AVX-512. Measured on Zen 4 and Ice Lake cores.
    pub const AVX512_CORE_FLOPS: f64 = 60e9;

    /// One core's memory bandwidth, in bytes a second. Measured on Zen 3, Zen 4 and Ice Lake cores.
    pub const CORE_MEMORY_BANDWIDTH: f64 = 11e9;

    /// The memory bandwidth of a whole node. Estimated.
    pub const NODE_MEMORY_BANDWIDTH: f64 = 200e9;

    /// The part of the last-level cache that one core can fill. Estimated.
    pub const CORE_CACHE_BYTES: f64 = 12e6;

    /// The last-level cache of a whole node. Estimated.
    pub const NODE_CACHE_BYTES: f64 = 256e6;

    /// A GPU's rate in a large gemm. Measured on an H200, and assumed for every GPU.
    pub const GPU_FLOPS: f64 = 60e12;

    /// A GPU's memory bandwidth. Estimated.
    pub const GPU_MEMORY_BANDWIDTH: f64 = 1.5e12;

    /// The seconds to start work on a GPU and get a result back. Estimated.
    pub const GPU_ROUND_TRIP: f64 = 40e-6;

    /// The seconds that a GPU takes for a panel of QR, apart from the arithmetic. Measured on an H200.
    pub const GPU_PANEL_DELAY: f64 = 1.5e-3;

    /// The time of a short kernel, including its launch. Estimated.
    pub const GPU_LAUNCH_SECONDS: f64 = 6e-6;

    /// The bandwidth between a GPU and a program's unpinned arrays. Estimated.
    pub const GPU_COPY_BANDWIDTH: f64 = 10e9;

    /// The bandwidth of messages to one rank. Estimated.
    pub const RANK_BANDWIDTH: f64 = 5e9;

    /// The bandwidth of a node's network link, which its ranks share. Estimated.
    pub const NODE_NETWORK_BANDWIDTH: f64 = 25e9;

    /// The seconds of a short message within a node. Estimated.
    pub const LATENCY_IN_NODE: f64 = 2e-6;

    /// The seconds of a short message between nodes. Estimated.
    pub const NETWORK_LATENCY: f64 = 4e-6;
}

/// The efficiency of each kind of work, for the cost models. A *fraction* is relative to the rate of a large gemm.
pub mod model {
    /// The speed of products with wide panels. Measured: it is about the same on the host and on an H200.
    pub const WIDE_PRODUCT_FRACTION: f64 = 0.9;

    /// The speed of products with narrow panels, as in the reductions. Measured on the host and on an H200.
    pub const NARROW_PRODUCT_FRACTION: f64 = 0.65;

    /// The share of a square's elements that is sent when its triangle is. Estimated.
    pub const TRIANGLE_SHARE: f64 = 0.55;

    /// The speed of the bulge chase on the host, for each real in an element. A real step has too little work for its
    /// fixed costs, so it reaches half the fraction of a complex one. Estimated.
    pub const CHASE_FRACTION: f64 = 0.14;

    /// A GPU's chase cannot use the matrix units, so its fraction is this multiple of the host's. Estimated.
    pub const GPU_CHASE_FACTOR: f64 = 1.0 / 3.0;

    /// The time of one round of a GPU's chase, apart from its arithmetic. Estimated.
    pub const GPU_CHASE_ROUND_SECONDS: f64 = 5e-6;

    /// The bytes that are read from the last-level cache in the time of one of gemm's operations. Estimated.
    pub const CACHED_BYTES_PER_FLOP: f64 = 0.5;

    /// The speed of solving the secular equations. Measured on the host.
    pub const SECULAR_FRACTION: f64 = 0.05;

    /// The multiply-adds that are counted for each pair of a pole and a root. Each multiply-add comes with a division.
    /// Estimated.
    pub const SECULAR_MULTIPLY_ADDS: f64 = 12.0;

    /// The speed of the multipole stage. Measured on the host.
    pub const MULTIPOLE_FRACTION: f64 = 0.55;

    /// The multiply-adds that take as long as bisection's divisions for one row and one eigenvalue. Estimated.
    pub const BISECTION_MULTIPLY_ADDS: f64 = 375.0;

    /// The speed of the back-transformation through the band on the host. Estimated.
    pub const HOST_SWEEP_FRACTION: f64 = 0.8;

    /// The speed of that back-transformation on a GPU, whose dense blocks do twice the useful work. Estimated.
    pub const GPU_SWEEP_FRACTION: f64 = 0.4;

    /// The speed at which TSQR factors a slice and forms its Q. Estimated.
    pub const TSQR_FRACTION: f64 = 0.3;

    /// The speed of LU's panel factorization. Estimated.
    pub const LU_PANEL_FRACTION: f64 = 0.25;

    /// Communicating one element takes about as long as this many multiply-adds. Estimated.
    pub const MULTIPLY_ADDS_PER_SENT_ELEMENT: f64 = 30.0;
}

/// Thresholds at which a distributed algorithm changes its method.
pub mod algorithms {
    /// The block size of a matrix whose layout does not name one. Estimated.
    pub const DEFAULT_BLOCK: usize = 64;

    /// With fewer blocks than this for each owner, a shrinking matrix leaves ranks idle. Estimated.
    pub const MIN_BLOCKS_PER_OWNER: usize = 4;

    /// With A stationary, a rank fetches up to about this many panel widths of B's rows in one step. Estimated.
    pub const STATIONARY_A_PANELS: usize = 32;

    /// In a panel of LU, up to this many columns are factored one at a time. Estimated.
    pub const UNBLOCKED_LU_COLUMNS: usize = 8;

    /// The number of local columns of Z for each reflector in a panel. The cost of forming T is that of applying the
    /// panel to a number of columns proportional to its width, so a Z with few columns gets narrow panels. Estimated.
    pub const UNMQR_COLUMNS_PER_REFLECTOR: usize = 6;

    /// The bidiagonal QR iteration broadcasts about this many rotations of one factor at a time. Estimated.
    pub const ROTATIONS_PER_BROADCAST: usize = 1 << 14;

    /// From this order on, an eigenproblem is checked by default on the host too. Measured: at this order the check
    /// takes under 1% of the time.
    pub const MIN_CHECKED_EIGENPROBLEM: usize = 2000;

    /// The most ranks in the eigensolver's subgrid. It is one process row, which does not suit more. Estimated.
    pub const LARGEST_SUBGRID: usize = 16;

    /// With at most n over this number of eigenvectors, a copy of Z is small beside A. Estimated.
    pub const FEW_VECTORS_DIVISOR: usize = 4;

    /// Z's columns count as evenly distributed if no rank has more than the average plus one part in this many.
    /// Estimated.
    pub const EVEN_COLUMNS_TOLERANCE: usize = 32;

    /// A rank with this many whole columns of Z for each sweep of a batch uses batches twice as large, which halves its
    /// passes over Z. Estimated.
    pub const COLUMNS_FOR_DOUBLE_BATCH: usize = 24;

    /// The bulge chase groups few enough sweeps that each thread has about this many tiles of the first group.
    /// Estimated.
    pub const CHASE_TILES_PER_THREAD: usize = 8;

    /// The multipole stage handles a rank's rows in about this many batches, so that a batch is small compared with the
    /// rank's part of Z. Estimated.
    pub const MULTIPOLE_BATCHES: usize = 16;

    /// With at most this many leaves, multipole expansions save nothing and the product is computed directly.
    /// Estimated.
    pub const MAX_DIRECT_LEAVES: usize = 4;
}

/// The sizes and the pacing of messages.
pub mod messages {
    use std::time::Duration;

    /// The message size in bytes at which the transmission time is about equal to the latency. Estimated.
    pub const SHORT_MESSAGE_BYTES: usize = 8 << 10;

    /// From this size on, an all-reduce is a reduce-scatter followed by an all-gather. Estimated.
    pub const LONG_SUM_BYTES: usize = SHORT_MESSAGE_BYTES / 4;

    /// The most elements that an all-reduce sums at once. It bounds the size of the receive buffer. Estimated.
    pub const MAX_SUMMED_ELEMENTS: usize = 1 << 17;

    /// If the number of ranks has a larger prime factor than this, a short all-reduce uses MPI's tree, which takes
    /// fewer messages. Estimated.
    pub const LARGEST_RADIX: usize = 7;

    /// The minimum length in bytes of the segments that a message is split into. Estimated.
    pub const SEGMENT_BYTES: usize = 24 << 10;

    /// The maximum number of segments in a message. It keeps the segments of a long message large enough to use a fast
    /// network well. Estimated.
    pub const MAX_SEGMENTS: usize = 16;

    /// How long a rank polls before it turns to other work. This is about one round trip between ranks that are both
    /// polling. Estimated.
    pub const SPIN_TIME: Duration = Duration::from_micros(20);

    /// A wait counts as short for this long. During that time, a delay of the next poll matters. Estimated.
    pub const SHORT_WAIT: Duration = Duration::from_millis(1);

    /// A round of a transfer takes at least this many columns, if there are that many. Estimated.
    pub const MIN_ROUND_COLUMNS: usize = 16;

    /// The maximum number of column strips that one message of a triangular matrix is split into. Each strip omits the
    /// rows that lie outside the triangle. Estimated.
    pub const TRIANGLE_STRIPS: usize = 4;

    /// The fewest columns in a strip of a triangle's message. Estimated.
    pub const MIN_STRIP_COLUMNS: usize = 8;

    /// The size of the long message by which a context times the network. On a typical network it takes a few times as
    /// long as a short message. Estimated.
    pub const LINK_TEST_BYTES: usize = 48 << 10;

    /// A network's measured slowness is rounded down to a power of this number, so that a job makes the same choices in
    /// every run on one machine. Estimated.
    pub const LINK_CLASS_RATIO: f64 = 8.0;
}

/// How work is cut into chunks for the host's threads.
pub mod threads {
    /// The real multiply-adds in the smallest chunk of a product that is worth waking a thread for. Estimated.
    pub const MIN_GEMM_CHUNK: usize = 1 << 20;

    /// Real multiply-adds in a chunk of deferred work, which is the bulk of an overlap. The calling thread makes no
    /// progress on messages while it runs such a chunk. Estimated.
    pub const DEFERRED_GEMM_CHUNK: usize = 1 << 29;

    /// Chunks of a product start at multiples of this number, which the register tiles of the usual kernels divide.
    /// Estimated.
    pub const GEMM_CHUNK_ALIGNMENT: usize = 24;

    /// The multiply-adds in the smallest chunk of a Cauchy product that is worth waking a thread for. Estimated.
    pub const MIN_CAUCHY_CHUNK: usize = 1 << 19;

    /// The elements in the smallest chunk of an elementwise operation that is worth waking a thread for. Estimated.
    pub const MIN_ELEMENTWISE_CHUNK: usize = 1 << 15;

    /// The elements in the smallest chunk of hemv that is worth waking a thread for. Estimated.
    pub const MIN_HEMV_CHUNK: usize = 1 << 14;

    /// The bytes in a chunk of a copy to or from pinned memory. Estimated.
    pub const COPY_CHUNK_BYTES: usize = 1 << 18;

    /// The divisions in a chunk of the work on secular equations. Estimated.
    pub const DIVISIONS_IN_A_CHUNK: usize = 1 << 16;
}

/// The cache blocking of the host's kernels, and the thresholds between them.
pub mod host {
    /// The block size along the inner dimension k. With this depth, a sliver of B stays in the L1 cache. Estimated.
    pub const GEMM_DEPTH: usize = 256;

    /// With at most this many columns, packing A takes a quarter of the time, and is faster in blocks of half the
    /// depth. Estimated.
    pub const GEMM_FEW_COLUMNS: usize = 96;

    /// Bytes in the packed block of A, which stays in the L2 cache. Processors with 16 vector registers have half as
    /// much L2 cache, and use half of this size. Estimated.
    pub const PACKED_A_BYTES: usize = 384 << 10;

    /// Bytes in a thread's pack buffer, which holds the strip, the block of A and the block of B. The size is two huge
    /// pages, which spares the microkernel TLB misses. Estimated.
    pub const PACK_BUFFER_BYTES: usize = 4 << 20;

    /// The most rows in a block of A. With this limit, the block's products with a sliver of B also stay in the L1
    /// cache. Estimated.
    pub const MAX_PACKED_ROWS: usize = 192;

    /// The most rows in the single block of A when B is not packed, with AVX-512. It is enough for a whole panel of
    /// reflectors. Estimated.
    pub const MAX_ROWS_FOR_UNPACKED_B: usize = 288;

    /// The smallest dimension for which 3M is used. In a smaller product, packing the third plane costs more than the
    /// fourth real product. Estimated.
    pub const MIN_SIZE_FOR_3M: usize = 16;

    /// The fewest rows for which a short, wide product is sent to the embedded gemm instead of the BLAS. Fewer rows
    /// would leave much of the embedded gemm's register tile empty. Estimated.
    pub const MIN_ROWS_FOR_EMBEDDED_GEMM: usize = 24;

    /// The most vectors for which a product uses the gemv kernel. With more, gemm is faster. Estimated.
    pub const MAX_GEMV_VECTORS: usize = 3;

    /// The prefetch distance in each column, for a pass over columns that are not in the cache. Estimated.
    pub const PREFETCH_BYTES: usize = 2048;

    /// A transposing copy reads this many stored columns at a time, so that their cache lines stay in the cache.
    /// Estimated.
    pub const TRANSPOSED_COPY_ROWS: usize = 32;

    /// If the runs of consecutive rows are on average shorter than this, as in row interchanges, the copy goes element
    /// by element. Estimated.
    pub const SHORT_COPY_RUN: usize = 4;

    /// A panel of QR up to this width is factored one column at a time. Estimated.
    pub const UNBLOCKED_QR_COLUMNS: usize = 8;

    /// The bytes of each column that a substitution processes at a time, so that its data stays in the L1 cache.
    /// Estimated.
    pub const SUBSTITUTION_BYTES: usize = 768;

    /// In the back-transformation through the band, a block of updates is applied to this many stripes of Z while it is
    /// in the L2 cache. Estimated.
    pub const STRIPES_TOGETHER: usize = 16;

    /// A batch of the multipole stage has a multiple of this many rows, which suits the host's kernel. Estimated.
    pub const MULTIPOLE_ROW_MULTIPLE: usize = 32;

    /// The largest mapping that is cached for reuse. A routine that needs more memory runs far longer than its page
    /// faults take. Estimated.
    pub const MAX_CACHED_BYTES: usize = 1 << 30;

    /// A cached mapping of at least this size is marked `MADV_FREE`, so that the kernel may reclaim its pages if memory
    /// is short. Estimated.
    pub const RECLAIMABLE_BYTES: usize = 64 << 20;

    /// The bytes that a routine leaves free for vectors of length n and for MPI's buffers. Estimated.
    pub const HEADROOM_BYTES: usize = 8 << 20;

    /// A routine also leaves free the size of its workspace divided by this number. Estimated.
    pub const HEADROOM_DIVISOR: usize = 64;
}

/// The thresholds of the GPU back ends.
pub mod gpu {
    /// The minimum of m, n and k for the 3M method. A thinner product is bound by memory or latency, so 3M gains
    /// nothing. Estimated.
    pub const MIN_SIZE_FOR_3M: usize = 256;

    /// The speedup that 3M must show. With a smaller margin, timing noise would decide the choice, and results would
    /// then differ between identical machines. Estimated.
    pub const MIN_SPEEDUP_OF_3M: f64 = 1.1;

    /// The back-transformation through the band uses dense blocks if Z has at least this many columns for each row of a
    /// block. With fewer, forming the blocks takes more time than it saves. Estimated.
    pub const MIN_COLUMNS_PER_DENSE_ROW: usize = 2;

    /// The most thread blocks for a column of LU. Every block compares the pivot candidates of all blocks, so a launch
    /// has no more than a large GPU runs at once. Estimated.
    pub const MAX_LU_BLOCKS: usize = 128;

    /// The most thread blocks for a column of QR. Every block adds up the partial sums of all blocks, so a launch has
    /// no more than a large GPU runs at once. Estimated.
    pub const MAX_QR_BLOCKS: usize = 128;

    /// The most thread blocks for a substitution. More than a GPU runs at once would only load the triangle more often.
    /// Estimated.
    pub const MAX_SUBSTITUTION_BLOCKS: usize = 512;

    /// The most thread blocks that share a strip of columns in hemv. Estimated.
    pub const MAX_HEMV_BLOCKS_PER_STRIP: usize = 16;

    /// The number of partial sums that hemv keeps busy. Estimated.
    pub const HEMV_PARTIAL_SUMS: usize = 128;

    /// The direct path may take this many times as long as staging, so that timing noise does not turn it off.
    /// Estimated.
    pub const DIRECT_PATH_ALLOWANCE: f64 = 1.25;

    /// With more ranks than this on a GPU, they mostly wait for each other. Estimated.
    pub const MAX_RANKS_PER_GPU: usize = 4;

    /// A pool of freed blocks holds at most the GPU's memory divided by this number, which leaves memory for the
    /// program and for other ranks. Estimated.
    pub const SPARE_MEMORY_DIVISOR: usize = 16;

    /// The most freed blocks that a pool holds. Estimated.
    pub const MAX_SPARE_BLOCKS: usize = 32;

    /// The bytes of device memory to leave free, because the vendors' libraries allocate in the middle of a routine. A
    /// small device keeps a sixteenth of its memory free instead. Estimated.
    pub const HEADROOM_BYTES: usize = 512 << 20;

    /// The sides that are tried for the slabs of a streamed product, as fractions of the panel width. A smaller slab
    /// would spend its time in copies. Estimated.
    pub const STREAMED_SIDES: [(usize, usize); 6] = [(8, 1), (4, 1), (2, 1), (1, 1), (1, 2), (1, 4)];

    /// A slab passes through pinned memory in this many pieces. The host's threads copy one while the GPU copies
    /// another. Estimated.
    pub const STREAMED_PIECES: usize = 4;

    /// Each step of a streamed product moves all of C, so its panels are this many times as wide as usual. Estimated.
    pub const STREAMED_PANEL_FACTOR: usize = 4;
}

/// The sizes under which the drop-in forwards a call, because ScaLAPACK is as fast. A call's size is the geometric mean of
/// its dimensions.
pub mod drop_in {
    /// The least size of a product that is served. Estimated.
    pub const MIN_PRODUCT: usize = 128;

    /// The least size of a triangular product, solve or inverse that is served. Estimated.
    pub const MIN_TRIANGULAR: usize = 64;

    /// The least size of a factorization that is served. Estimated.
    pub const MIN_FACTORIZATION: usize = 512;

    /// The least size of an SVD that is served. Estimated.
    pub const MIN_SVD: usize = 128;

    /// The least size of a condition estimate that is served. ScaLAPACK is faster above this size too, but there an
    /// estimate costs little compared with the factorization. Estimated.
    pub const MIN_CONDITION_ESTIMATE: usize = 2048;

    /// The least size of a norm that is served. Estimated.
    pub const MIN_NORM: usize = 512;
}
