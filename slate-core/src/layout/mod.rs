//! Index arithmetic: who owns which element, and where it lies. Nothing here moves data.

mod axis;
mod block;
mod mask;
mod route;
mod structure;

pub use axis::{Axis, Place, Span};
pub use block::Block;
pub use mask::{Band, Mask};
pub(crate) use route::{Line, Route, routes};
pub use route::{Run, Runs};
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

/// Part `index` of `0..len` cut into `parts` nearly equal ones.
pub fn share(len: usize, index: usize, parts: usize) -> Range<usize> {
    len * index / parts..len * (index + 1) / parts
}

/// The indices in both ranges. An empty result still lies within `a`.
pub(crate) fn intersect(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = b.start.clamp(a.start, a.end);
    start..b.end.clamp(start, a.end)
}

/// The steps as they are if `forward`, and else from the last.
pub(crate) fn in_order<S>(mut steps: impl DoubleEndedIterator<Item = S>, forward: bool) -> impl Iterator<Item = S> {
    std::iter::from_fn(move || if forward { steps.next() } else { steps.next_back() })
}
