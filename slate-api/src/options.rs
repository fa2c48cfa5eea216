//! The choices that go into a context.

use slate_core::context::{Parts, agree_on_target};

use crate::{Context, Grid, Result, Stages, Target};

/// Makes a [`Context`] with other choices than those of [`Context::new`].
///
/// # Example
/// ```
/// let grid = slate::Grid::world()?;
/// let ctx = slate::Options::new().threads(2).context(&grid)?;
/// assert_eq!((ctx.threads(), ctx.target()), (2, "host"));
/// # Ok::<(), slate::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    target: Target,
    threads: Option<usize>,
    lookahead: bool,
    gpu_aware_mpi: Option<bool>,
    stages: Option<Stages>,
    verify: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The choices of [`Context::new`].
    pub fn new() -> Self {
        Self { target: Target::Host, threads: None, lookahead: true, gpu_aware_mpi: None, stages: None, verify: None }
    }

    /// Where routines run. It must be the same on all ranks.
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// How many threads this rank uses, the calling one included.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Whether the next panel and its messages overlap the current update. They do by default.
    pub fn lookahead(self, lookahead: bool) -> Self {
        Self { lookahead, ..self }
    }

    /// Whether MPI should be given the GPUs' addresses, in place of `SLATE_GPU_AWARE_MPI`. Either way it is given them
    /// only if that passes a test. With `true`, an MPI that cannot be asked for its support is tested too, and
    /// the direct path is taken even where staging is faster.
    pub fn gpu_aware_mpi(self, wanted: bool) -> Self {
        Self { gpu_aware_mpi: Some(wanted), ..self }
    }

    /// The eigensolver's method, in place of `SLATE_EIG_STAGES`. With neither, a cost model chooses for each problem.
    /// It must be the same on all ranks.
    pub fn eig_stages(self, stages: Stages) -> Self {
        Self { stages: Some(stages), ..self }
    }

    /// Whether each product, solve, factorization, inversion and decomposition checks its result by a random probe, at a cost of O(n²), in
    /// place of `SLATE_VERIFY`. A wrong result is then the error `Verification`. With neither, routines on GPUs are checked, and so are
    /// eigenproblems from order 2000. If the ranks differ, yes wins over no.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify: Some(verify), ..self }
    }

    /// Makes the context. Collective over `grid`.
    ///
    /// # Errors
    /// `Unavailable` if a rank cannot have the target or the threads, naming what is missing.
    /// `Argument` for no threads, and `Inconsistent` if the targets differ.
    pub fn context(self, grid: &Grid) -> Result<Context> {
        agree_on_target(grid, self.target)?;
        let opened =
            (self.target == Target::Devices).then(|| slate_gpu::open(grid, self.gpu_aware_mpi, None)).transpose()?;
        let path = opened.as_ref().map(|opened| opened.path).unwrap_or_default();
        let device = opened.map(|opened| opened.device);
        Parts {
            device,
            path,
            tuning: None,
            threads: self.threads,
            lookahead: self.lookahead,
            stages: self.stages,
            chase: None,
            verify: self.verify,
            times_links: true,
        }
        .assemble(grid)
    }
}
