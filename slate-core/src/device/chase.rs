//! The bulge chase as one operation.

use crate::layout::{Block, Schedule};

/// Reduces a Hermitian band of width b, at most [`Tuning::max_chased_band`](crate::tuning::Tuning::max_chased_band), to a real tridiagonal matrix.
#[derive(Clone, Copy)]
pub struct Chase<T> {
    /// 2b rows. Column j holds that of the band, from the diagonal down, from its row `j % b` on.
    pub band: Block<T>,
    /// As large. The real parts of its first two rows end as the diagonal and the subdiagonal.
    pub work: Block<T>,
    /// Scratch of b rows, for each sweep's next reflector.
    pub carried: Block<T>,
    /// Where reflectors go, if any are wanted.
    pub kept: Option<Kept<T>>,
}

/// Room for some consecutive reflectors of each sweep.
#[derive(Clone, Copy)]
pub struct Kept<T> {
    /// A packed block with one in each column, as [`Sweeps`](super::Sweeps) takes them.
    pub reflectors: Block<T>,
    /// A column with one for each sweep.
    pub shares: Block<Share>,
}

/// The reflectors that are kept of one sweep.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Share {
    /// The step of the first.
    pub first_step: usize,
    /// How many there are.
    pub steps: usize,
    /// The column of the first.
    pub column: usize,
}

impl<T> Chase<T> {
    /// Its sweeps and their steps.
    pub fn schedule(&self) -> Schedule {
        Schedule::with_group(self.band.cols(), self.carried.rows(), 1, 1)
    }
}
