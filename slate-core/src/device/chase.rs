//! The bulge chase (`hb2st`) as a single device operation.

use crate::layout::{Block, Schedule};

/// Reduces a Hermitian band matrix to a real tridiagonal matrix. The bandwidth b is at most
/// [`Tuning::max_chased_band`](crate::tuning::Tuning::max_chased_band).
#[derive(Clone, Copy)]
pub struct Chase<T> {
    /// The input, with 2b rows. Column j holds the band's column j from the diagonal down, starting in row `j % b`.
    pub band: Block<T>,
    /// Workspace with the shape of `band`. On exit, the real parts of its first two rows are the diagonal and the
    /// subdiagonal.
    pub work: Block<T>,
    /// Workspace with b rows. Column s holds the next reflector of sweep s.
    pub carried: Block<T>,
    /// Where to store reflectors for the back-transformation, or `None` if no reflectors are wanted.
    pub kept: Option<Kept<T>>,
}

/// Storage for a range of consecutive reflectors from each sweep.
#[derive(Clone, Copy)]
pub struct Kept<T> {
    /// A packed block with one reflector in each column, in the format that [`Sweeps`](super::Sweeps) takes.
    pub reflectors: Block<T>,
    /// A column vector with one [`Share`] for each sweep.
    pub shares: Block<Share>,
}

/// Which reflectors of one sweep are stored, and where.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Share {
    /// The step that generates the first stored reflector.
    pub first_step: usize,
    /// The number of stored reflectors.
    pub steps: usize,
    /// The column of [`Kept::reflectors`] that receives the first stored reflector.
    pub column: usize,
}

impl<T> Chase<T> {
    /// Returns the schedule of sweeps and steps for this band on one rank.
    pub fn schedule(&self) -> Schedule {
        Schedule::with_group(self.band.cols(), self.carried.rows(), 1, 1)
    }
}
