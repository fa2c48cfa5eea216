//! The options for creating a context.

use slate_core::context::{Parts, agree_on_target};

use crate::{Context, Grid, Result, Stages, Target};

/// A builder for a [`Context`] whose settings differ from the defaults of [`Context::new`].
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
    /// Returns the default options, which [`Context::new`] uses.
    pub fn new() -> Self {
        Self { target: Target::Host, threads: None, lookahead: true, gpu_aware_mpi: None, stages: None, verify: None }
    }

    /// Sets where routines run. The target must be the same on all ranks.
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Sets the number of threads that this rank uses, including the calling thread.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Sets whether the next panel and its messages overlap the current update. Lookahead is on by default.
    pub fn lookahead(self, lookahead: bool) -> Self {
        Self { lookahead, ..self }
    }

    /// Sets whether to pass GPU addresses directly to MPI. This option overrides `SLATE_GPU_AWARE_MPI`.
    ///
    /// With `false`, all messages are staged through host memory. With `true`, as by default, MPI gets GPU addresses
    /// only if it passes a test with them. Unlike the default, `true` also tests an MPI that cannot be asked whether it
    /// supports GPUs, and uses the direct path even where staging is faster.
    pub fn gpu_aware_mpi(self, wanted: bool) -> Self {
        Self { gpu_aware_mpi: Some(wanted), ..self }
    }

    /// Sets whether the eigensolver reduces the matrix in one stage or two. The choice must be the same on all ranks.
    ///
    /// This option overrides `SLATE_EIG_STAGES`. If neither is set, a cost model chooses for each problem.
    pub fn eig_stages(self, stages: Stages) -> Self {
        Self { stages: Some(stages), ..self }
    }

    /// Sets whether each product, solve, factorization, inversion and decomposition checks its result with a random
    /// vector. The check costs O(n²), and reports a wrong result as the error `Verification`.
    ///
    /// This option overrides `SLATE_VERIFY`. If neither is set, routines on GPUs are checked, and so are eigenproblems
    /// of order 2000 or more on the host. If the ranks disagree, `true` wins over `false`.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify: Some(verify), ..self }
    }

    /// Creates the context. Collective over `grid`.
    ///
    /// # Errors
    /// - `Unavailable` if a rank cannot get the target or the threads. The message names what is missing.
    /// - `Argument` if the number of threads is 0.
    /// - `Inconsistent` if the ranks have different targets.
    pub fn context(self, grid: &Grid) -> Result<Context> {
        agree_on_target(grid, self.target)?;
        let opened =
            (self.target == Target::Devices).then(|| slate_gpu::open(grid, self.gpu_aware_mpi, None)).transpose()?;
        let Self { threads, lookahead, stages, verify, .. } = self;
        let parts = Parts { threads, lookahead, stages, verify, ..Parts::default() };
        match opened {
            Some(gpu) => gpu.in_parts(parts).assemble(grid),
            None => parts.assemble(grid),
        }
    }
}
