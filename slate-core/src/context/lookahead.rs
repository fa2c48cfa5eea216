//! Lookahead: the calling thread prepares the next step while the target does the bulk of the current one.

use super::Context;
use crate::progress;

impl Context {
    /// Lookahead: runs `critical`, which may communicate, while the device does what `bulk` submits.
    /// Neither may write what the other uses.
    pub(crate) fn overlap(&self, mut bulk: impl FnMut(), mut critical: impl FnMut()) {
        let alone = self.grid.size() == 1 && self.threads() == 1 && self.device.is_host();
        self.without_checkpoints(|| {
            if self.lookahead && !alone {
                progress::held_during(|| self.device.overlap(&mut bulk, &mut critical));
            } else {
                critical();
                bulk();
            }
        });
    }

    /// A double-buffered loop. Each step's data is fetched into one of two buffers, and is applied while the next
    /// step's data is fetched into the other.
    pub(crate) fn pipeline<S, B, F>(
        &self,
        steps: impl IntoIterator<Item = S>,
        buffers: &[B; 2],
        fetch: impl FnMut(S, &B) -> F,
        mut apply: impl FnMut(&F),
    ) {
        self.look_ahead(steps, buffers, fetch, |_| (), |fetched, ()| apply(fetched));
    }

    /// The loop of a right-looking factorization. For each step k, in this order:
    ///
    /// 1. `prepare` factors the step's panel, in one of the two buffers.
    /// 2. `urgent` does the part of the trailing update that the next panel needs.
    /// 3. `rest` submits the remainder of the update, which [overlaps](Context::overlap) `prepare` of step k + 1.
    ///
    /// A step is taken from `steps` just before its `prepare`. So the iterator may end early because of something that
    /// the previous step has found. All ranks must have the same number of steps.
    pub(crate) fn look_ahead<S, B, F, U>(
        &self,
        steps: impl IntoIterator<Item = S>,
        buffers: &[B; 2],
        mut prepare: impl FnMut(S, &B) -> F,
        mut urgent: impl FnMut(&F) -> U,
        mut rest: impl FnMut(&F, &U),
    ) {
        let mut steps = steps.into_iter().zip(buffers.iter().cycle());
        let mut prepare_next = || steps.next().map(|(step, buffer)| prepare(step, buffer));
        let mut next = prepare_next();
        while let Some(prepared) = next.take() {
            self.checkpoint();
            let shared = urgent(&prepared);
            self.overlap(|| rest(&prepared, &shared), || next = prepare_next());
        }
    }
}
