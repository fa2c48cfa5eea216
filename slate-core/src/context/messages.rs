//! Messages between the operations of a routine.

use super::{Context, Staged};
use crate::comm::{Pending, Reduction};
use crate::layout::Span;
use crate::meter::count_from_device;
use crate::scalar::Scalar;

impl Context {
    /// Waits for messages, and meanwhile works on the bulk of the current overlap.
    pub(crate) fn complete(&self, messages: Pending<'_>) {
        messages.wait_working(|| self.team().help());
    }

    /// Runs `send`, whose messages are in the staging buffers, and counts the path that they take.
    pub(crate) fn through_staging(&self, send: impl FnOnce()) {
        if self.device.is_host() { send() } else { count_from_device(self.direct, send) }
    }

    /// Replaces a block by its sum over the ranks along `span`.
    pub(crate) fn sum_over<T: Scalar>(&self, span: Span, staged: Staged<T>) {
        if self.place().count(span) > 1 {
            self.read(staged.cast::<T::Real>(), |data| {
                let mut sum = || self.complete(self.comm(span).all_reduce(data, Reduction::Sum));
                if staged.has_two_sides() { count_from_device(false, sum) } else { sum() }
            });
            self.upload(staged);
        }
    }

    /// The least `index` that any rank has. Collective.
    pub(crate) fn first_of_all(&self, index: Option<usize>) -> Option<usize> {
        let mut negated = [index.map_or(i64::MIN, |index| -(index as i64))];
        self.complete(self.comm(Span::All).all_reduce(&mut negated, Reduction::Max));
        negated[0].checked_neg().map(|index| index as usize)
    }
}
