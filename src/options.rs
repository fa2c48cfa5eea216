//! The choices that go into a context.

use slate_core::context::Parts;

use crate::{Context, Grid, Result};

/// The processors that routines run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The host's cores.
    #[default]
    Host,
    /// A GPU for each rank.
    Devices,
}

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
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The choices of [`Context::new`].
    pub fn new() -> Self {
        Self { target: Target::Host, threads: None, lookahead: true }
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

    /// Makes the context. Collective over `grid`.
    ///
    /// # Errors
    /// `Unavailable` if a rank cannot have the target or the threads: nothing falls back on the host unasked.
    /// `Argument` for no threads, and `Inconsistent` if the targets differ.
    pub fn context(self, grid: &Grid) -> Result<Context> {
        let device = (self.target == Target::Devices).then(|| slate_gpu::open(grid)).transpose();
        Parts { device, threads: self.threads, lookahead: self.lookahead }.assemble(grid)
    }
}
