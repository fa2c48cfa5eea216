//! Redistributes a host vector from the row axis of a square matrix to its column axis, or the reverse.
//!
//! One message goes to each [partner](Place::partner) that needs a part of the vector. The plan is made once and used
//! many times, whereas a [transfer](super::Transfer) is planned on every call.

use crate::context::Context;
use crate::layout::{Axis, Ends, Line, Place, Run, Runs, Span, routes};
use crate::scalar::Scalar;

/// A plan for redistributing a vector from one axis to the other. The source and the destination are each replicated
/// along the grid direction that their axis does not span.
pub(crate) struct VectorTranspose {
    /// For each partner that we send to: its rank, and the index map from our storage to the message.
    sent: Vec<(usize, Runs)>,
    /// For each partner that we receive from: its rank, and the index map from the message to our storage.
    received: Vec<(usize, Runs)>,
    /// The index map of the elements that stay on this rank.
    kept: Runs,
}

impl VectorTranspose {
    pub fn new(place: Place, from: Axis, to: Axis) -> Self {
        let unlimited = Ends { source: usize::MAX, destination: usize::MAX };
        let route = routes(Line { axis: from, picks: None }, Line { axis: to, picks: None }, unlimited).remove(0);
        let messages = |runs: &[Runs], span: Span| {
            let partners =
                (0..from.procs).filter(|&index| index != from.me).map(|index| place.partner(from.span, index));
            let all = partners.map(|partner| (partner.index(Span::All), runs[partner.index(span)].clone()));
            all.filter(|(_, runs)| !runs.is_empty()).collect()
        };
        Self { sent: messages(&route.sent, to.span), received: messages(&route.received, from.span), kept: route.kept }
    }

    /// Returns the plan for the opposite direction. The ranks that held copies of the destination then hold the terms
    /// of a sum, and each term goes to exactly one rank.
    pub fn reversed(&self) -> Self {
        let reversed =
            |messages: &[(usize, Runs)]| messages.iter().map(|(peer, runs)| (*peer, runs.reversed())).collect();
        Self { sent: reversed(&self.received), received: reversed(&self.sent), kept: self.kept.reversed() }
    }

    /// Redistributes `from`. Calls `deliver(source, destination)` for each contiguous run, with its place in `to`.
    /// Collective.
    pub fn run<T: Scalar>(&self, ctx: &Context, from: &[T], to: &mut [T], deliver: impl Fn(&[T], &mut [T])) {
        let pack =
            |runs: &Runs| Vec::from_iter(runs.as_slice().iter().map(|run| &from[run.from..][..run.len])).concat();
        let mut outgoing = Vec::from_iter(self.sent.iter().map(|(peer, runs)| (*peer, pack(runs))));
        let mut incoming =
            Vec::from_iter(self.received.iter().map(|(peer, runs)| (*peer, vec![T::zero(); runs.len()])));
        let [sends, receives] = [&mut outgoing, &mut incoming]
            .map(|messages| Vec::from_iter(messages.iter_mut().map(|(peer, data)| (*peer, &mut data[..]))));
        ctx.exchange_slices(Span::All, sends, receives);

        let arrived = incoming.iter().zip(&self.received).map(|((_, data), (_, runs))| (&data[..], runs));
        for (data, runs) in arrived.chain([(from, &self.kept)]) {
            for &Run { from: source, to: place, len } in runs.as_slice() {
                deliver(&data[source..][..len], &mut to[place..][..len]);
            }
        }
    }
}
