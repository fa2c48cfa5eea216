//! Prepares the next step while the device does the bulk of this one.

use super::Context;
use crate::progress;

impl Context {
    /// Lookahead: runs `critical`, which may communicate, while the device does what `bulk` submits.
    /// Neither may write what the other uses.
    pub(crate) fn overlap(&self, mut bulk: impl FnMut(), mut critical: impl FnMut()) {
        let alone = self.grid.size() == 1 && self.threads() == 1 && self.device.is_host();
        if self.lookahead && !alone {
            progress::held_during(|| self.device.overlap(&mut bulk, &mut critical));
        } else {
            critical();
            bulk();
        }
    }

    /// For each step, fetches its data into one of two buffers and then applies it, while the next
    /// step's is fetched.
    pub(crate) fn pipeline<S, B, F>(
        &self,
        steps: impl IntoIterator<Item = S>,
        buffers: &[B; 2],
        fetch: impl FnMut(S, &B) -> F,
        mut apply: impl FnMut(&F),
    ) {
        self.look_ahead(steps, buffers, fetch, |_| (), |fetched, ()| apply(fetched));
    }

    /// The same where a fetch depends on the step before it: on the part of that which is `urgent`, and whose
    /// result the `rest` gets.
    pub(crate) fn look_ahead<S, B, F, U>(
        &self,
        steps: impl IntoIterator<Item = S>,
        buffers: &[B; 2],
        mut fetch: impl FnMut(S, &B) -> F,
        mut urgent: impl FnMut(&F) -> U,
        mut rest: impl FnMut(&F, &U),
    ) {
        let mut steps = steps.into_iter().zip(buffers.iter().cycle());
        let mut fetch_next = || steps.next().map(|(step, buffer)| fetch(step, buffer));
        let mut next = fetch_next();
        while let Some(fetched) = next.take() {
            let shared = urgent(&fetched);
            self.overlap(|| rest(&fetched, &shared), || next = fetch_next());
        }
    }
}
