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

    /// The loop of a right-looking factorization. For each step k, in this order:
    ///
    /// 1. `prepare` makes its panel, in the buffers whose turn it is.
    /// 2. `urgent` does the part of its update that the next panel needs.
    /// 3. `rest` does the other part, [beside](Context::overlap) the `prepare` of step k + 1. It only submits operations.
    ///
    /// A step is drawn just before its `prepare`, so `steps` may end early on what the one before it has found.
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
            let shared = urgent(&prepared);
            self.overlap(|| rest(&prepared, &shared), || next = prepare_next());
        }
    }
}
