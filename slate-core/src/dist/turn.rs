//! Turns a vector of the host between the two axes of a square matrix, with one message for each [partner](Place::partner) that has a
//! part of it. It does without a [transfer](super::Transfer)'s planning, since it serves many times.

use crate::context::Context;
use crate::layout::{Axis, Ends, Line, Place, Run, Runs, Span, routes};
use crate::scalar::Scalar;

/// From a vector that is dealt out by one axis to the same by the other. The ranks hold copies of both.
pub(crate) struct Turn {
    /// For each partner: its number, and the way from our storage to its message.
    sent: Vec<(usize, Runs)>,
    /// The same from its message to our storage.
    received: Vec<(usize, Runs)>,
    kept: Runs,
}

impl Turn {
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

    /// The way back. Copies there are the terms of a sum, of which each goes to just one rank.
    pub fn reversed(&self) -> Self {
        let reversed =
            |messages: &[(usize, Runs)]| messages.iter().map(|(peer, runs)| (*peer, runs.reversed())).collect();
        Self { sent: reversed(&self.received), received: reversed(&self.sent), kept: self.kept.reversed() }
    }

    /// Hands `deliver` each stretch of the vector `from`, and its place in `to`. Collective.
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
