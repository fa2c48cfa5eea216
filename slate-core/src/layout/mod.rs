//! Index arithmetic: which rank owns each element, and where it is stored. Nothing here moves data.

mod axis;
mod block;
mod mask;
mod route;
mod schedule;
mod structure;
mod widths;

pub use axis::{Axis, Place, Span};
pub use block::{Block, HostBlock, HostMemory, TargetMemory};
pub use mask::{Band, Mask};
pub(crate) use route::{Ends, Line, Route, Side, routes};
pub use route::{Run, Runs};
pub use schedule::{Handover, Schedule};
pub(crate) use structure::Kind;
pub use structure::{Diag, General, Hermitian, Structure, Symmetric, Trans, Triangular, Uplo};

use std::ops::Range;

/// Cuts `range` into consecutive pieces of `width`; the last may be shorter.
pub fn panels(
    range: Range<usize>,
    width: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator + Clone {
    let end = range.end;
    range.step_by(width).map(move |start| start..end.min(start.saturating_add(width)))
}

/// Splits `0..len` into `parts` nearly equal ranges, and returns range number `index`.
pub fn share(len: usize, index: usize, parts: usize) -> Range<usize> {
    len * index / parts..len * (index + 1) / parts
}

/// Returns the intersection of two ranges. An empty result still lies within `a`.
pub fn intersect(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = b.start.clamp(a.start, a.end);
    start..b.end.clamp(start, a.end)
}

/// The order in which steps are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn order<S>(self, mut steps: impl DoubleEndedIterator<Item = S>) -> impl Iterator<Item = S> {
        std::iter::from_fn(move || if self == Self::Forward { steps.next() } else { steps.next_back() })
    }
}

/// The indices of the trailing matrix, split for a step with lookahead.
pub(crate) struct Ahead {
    /// The indices of the next panel, which are updated first.
    pub next: Range<usize>,
    /// The remaining indices, whose update can overlap the work on the next panel.
    pub rest: Range<usize>,
}

impl Ahead {
    /// Splits `0..len`, for panels of `width` that are processed in `direction`.
    pub fn new(len: usize, width: usize, direction: Direction) -> Self {
        let width = width.min(len);
        match direction {
            Direction::Forward => Self { next: 0..width, rest: width..len },
            Direction::Backward => Self { next: len - width..len, rest: 0..len - width },
        }
    }
}
