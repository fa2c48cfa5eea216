//! Plans the messages of a [transfer](super::Transfer), and runs them in rounds. Nothing here depends on the element
//! type.
//!
//! What happens along each direction of the grid depends on how the two matrices are distributed along it:
//!
//! | Source's ranks hold | Destination's ranks hold | Along that direction |
//! |---|---|---|
//! | copies | anything | nothing moves: a rank takes from its own copy |
//! | different parts | different parts | ranks send each other pieces |
//! | different parts | copies | ranks then gather the pieces that each has received |
//!
//! A panel that moves from the process rows to the process columns, or back, needs no all-gather if the destination has
//! at least as many owners as the source. Each rank then gets its pieces directly from its [partners](Place::partner).
//! But if ranks that need the same pieces share a node, the all-gather is used, which brings them to that node once.
//!
//! The terms of a sum may first be [added within each node](super::node_sums).
//!
//! The matrix moves in rounds that fit the mailboxes, so a transfer of any size needs no extra memory. While the
//! messages of one round are in flight, the device unpacks the previous round and packs the next.

use std::ops::Range;

use super::node_sums::NodeSums;
use super::piece::{Piece, Wanted, messages, pieces};
use crate::context::{Context, MpiBuffers};
use crate::layout::{Band, Ends, Line, Mask, Place, Route, Runs, Side, Span, routes};
use crate::tuning::messages::MIN_ROUND_COLUMNS;

/// The rows and columns of one matrix that take part in a transfer.
#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub rows: Line<'a>,
    pub cols: Line<'a>,
}

impl Selection<'_> {
    fn span(&self) -> Span {
        self.rows.axis.span.or(self.cols.axis.span)
    }
}

/// Which elements a transfer moves, and between which ranks.
#[derive(Clone, Copy)]
pub(super) struct Pattern<'a> {
    pub from: Selection<'a>,
    pub to: Selection<'a>,
    pub band: Band,
    /// Whether the ranks that would hold copies of the source hold different terms of a sum.
    pub summed: bool,
    /// Each rank's position in the source's grid, if that is not the context's grid.
    pub from_places: Option<&'a [Place]>,
}

/// The mailbox that pieces are packed into. A rank packs its own part of an all-gather into the inbox.
#[derive(Clone, Copy)]
pub(super) enum PackedInto {
    Outbox,
    Inbox,
}

/// The local copies of a transfer, which are the only part of it that depends on the element type.
pub(super) trait LocalCopies {
    /// The number of elements that fit a mailbox.
    fn capacity(&self, ctx: &Context) -> usize;

    /// [`Context::mark_packed`] for the element type.
    fn mark_packed(&self, ctx: &Context, round: usize) -> MpiBuffers;

    /// [`Context::sum_within_node`] for the element type.
    fn sum_within_node(&self, ctx: &Context, span: Span, round: usize, buffers: MpiBuffers, len: usize);

    /// Queues the packing of `pieces` of the source into a `range` of a mailbox, and makes that range ready for MPI.
    fn pack(&self, ctx: &Context, round: usize, into: PackedInto, range: Range<usize>, pieces: &[Piece]);

    /// Queues the update of the destination from the `pieces` that have arrived in a round's inbox.
    fn unpack(&self, ctx: &Context, round: usize, pieces: &[Piece]);

    /// Queues the update of the destination from this rank's own part of the source.
    fn copy_own(&self, ctx: &Context, rows: &Runs, cols: &Runs);
}

/// What one round moves.
struct Round<'a> {
    index: usize,
    buffers: MpiBuffers,
    node_sums: Option<&'a NodeSums>,
    /// The directions of the grid along which ranks all-gather what they have received.
    gathered: Span,
    outgoing: Vec<Piece>,
    incoming: Vec<Piece>,
    /// The index maps of the rows and columns that stay on this rank. `None` if they go through the all-gather.
    kept: Option<[&'a Runs; 2]>,
}

impl Pattern<'_> {
    /// The directions of the grid along which ranks hold different parts or terms of the source.
    fn sources(&self) -> Span {
        if self.summed { Span::All } else { self.from.span() }
    }

    /// The number of terms that are added up in each element of the destination.
    pub fn terms(&self, place: Place) -> usize {
        place.count(self.sources()) / place.count(self.from.span())
    }

    /// Whether every element goes to the same row and column that it comes from.
    fn keeps_indices(&self) -> bool {
        [self.from.rows, self.to.rows, self.from.cols, self.to.cols].iter().all(|line| line.picks.is_none())
    }

    /// Runs the transfer. Collective.
    pub fn run(&self, ctx: &Context, copies: &dyn LocalCopies) {
        let Self { from, to, .. } = *self;
        let place = ctx.place();
        let terms = self.terms(place);
        let is_aligned = from.rows.axis.matches(&to.rows.axis) && from.cols.axis.matches(&to.cols.axis);
        if is_aligned && terms == 1 && self.keeps_indices() && self.from_places.is_none() {
            let [rows, cols] = [to.rows, to.cols].map(|line| Runs::identity(line.axis.local_len()));
            return copies.copy_own(ctx, &rows, &cols);
        }

        let has_messages = place.count(self.sources()) > 1;
        let capacity = if has_messages { copies.capacity(ctx) } else { usize::MAX };
        // Given a round's local extent in one dimension, returns the largest extent in the other that fits the buffers.
        let fitting = |other: Ends| Ends {
            source: (capacity / other.source).max(1),
            destination: (capacity / terms / other.destination).max(1),
        };
        let fewest = from.cols.len().clamp(1, MIN_ROUND_COLUMNS);
        let height = fitting(Ends { source: fewest, destination: fewest });
        for rows in routes(from.rows, to.rows, height) {
            let column_routes = routes(from.cols, to.cols, fitting(rows.longest));
            if has_messages {
                self.run_rounds(ctx, copies, &rows, &column_routes);
            } else {
                column_routes.iter().for_each(|cols| copies.copy_own(ctx, &rows.kept, &cols.kept));
            }
        }
    }

    /// Moves some `rows`, with one round for each of the `column_routes`.
    fn run_rounds(&self, ctx: &Context, copies: &dyn LocalCopies, rows: &Route, column_routes: &[Route]) {
        let unpack = |round: &Round<'_>| copies.unpack(ctx, round.index, &round.incoming);
        let node_sums = self.node_sums(ctx);
        let mut rounds = column_routes.iter().map(|cols| self.pack(ctx, copies, node_sums.as_ref(), rows, cols));
        let mut arrived = None;
        let mut next = rounds.next();
        while let Some(round) = next {
            arrived.inspect(unpack);
            next = rounds.next();
            round.exchange(ctx, copies);
            arrived = Some(round);
        }
        arrived.inspect(unpack);
    }

    /// The plan for adding terms within the nodes, if that is faster than sending every term.
    fn node_sums(&self, ctx: &Context) -> Option<NodeSums> {
        let place = ctx.place();
        let has_copies = place.count(self.to.span()) < place.count(Span::All);
        let can_add = self.terms(place) > 1 && !has_copies && self.from_places.is_none();
        can_add.then(|| NodeSums::new(ctx, Span::All.without(self.from.span())))?
    }

    /// Works out the pieces of a round, and queues their packing.
    fn pack<'r>(
        &self,
        ctx: &Context,
        copies: &dyn LocalCopies,
        node_sums: Option<&'r NodeSums>,
        rows: &'r Route,
        cols: &'r Route,
    ) -> Round<'r> {
        let Self { from, to, band, from_places, .. } = *self;
        let me = ctx.place();
        let sources = self.sources();
        let targets = to.span();
        let nodes = ctx.grid().node_shape();
        let would_repeat_on_node = nodes.along(sources) > 1.0 && nodes.are_several_in(me);
        let uses_partners = targets == Span::All.without(sources)
            && me.count(sources) <= me.count(targets)
            && from_places.is_none()
            && !would_repeat_on_node;
        let gathered = if uses_partners { Span::None } else { sources.without(targets) };
        let pairwise = sources.without(gathered);
        let peers_of = |rank: Place| {
            let partner = move |peer: Place| rank.partner(sources, peer.index(sources));
            rank.peers(pairwise).map(move |peer| if uses_partners { partner(peer) } else { peer })
        };
        let gathers = me.count(gathered) > 1;

        // A rank's piece for itself bypasses the buffers, unless other ranks need it in the all-gather.
        let maps_to =
            |peer: Place| (peer, &rows.sent[peer.index(to.rows.axis.span)], &cols.sent[peer.index(to.cols.axis.span)]);
        let maps_from = |peer: Place| {
            let there = from_places.map_or(peer, |places| places[peer.index(Span::All)]);
            (peer, &rows.received[there.index(from.rows.axis.span)], &cols.received[there.index(from.cols.axis.span)])
        };
        let trims = band != Band::ALL && self.keeps_indices();
        let wanted = |x: Selection<'_>, side: Side| {
            trims.then_some(Wanted { mask: Mask { rows: x.rows.axis, cols: x.cols.axis, band }, side })
        };
        let mut receivers = Vec::from_iter(peers_of(me).filter(|&peer| peer != me));
        if let Some(sums) = node_sums {
            // The pieces for other nodes come first, so that they lie alike in the outboxes of all ranks that add them.
            receivers.sort_by_key(|&peer| sums.is_near(peer));
        }
        let outgoing = pieces(receivers.into_iter().map(maps_to), wanted(from, Side::From));
        let sends_here = |&peer: &Place| (gathers || peer != me) && node_sums.is_none_or(|sums| sums.sends(peer, me));
        let senders = me.peers(gathered).flat_map(peers_of).filter(sends_here);
        let incoming = pieces(senders.map(maps_from), wanted(to, Side::To));

        let index = ctx.next_round();
        copies.pack(ctx, index, PackedInto::Outbox, 0..outgoing.last().map_or(0, Piece::end), &outgoing);
        if let Some((_, range)) = messages(&incoming).find(|(peer, _)| *peer == me) {
            let own = pieces([maps_to(me)].into_iter(), wanted(from, Side::From));
            copies.pack(ctx, index, PackedInto::Inbox, range, &own);
        }
        let buffers = copies.mark_packed(ctx, index);
        Round {
            index,
            buffers,
            node_sums,
            gathered,
            outgoing,
            incoming,
            kept: (!gathers).then_some([&rows.kept, &cols.kept]),
        }
    }
}

impl Round<'_> {
    /// Sends and receives the round's messages, and then does its all-gather, if it has one.
    fn exchange(&self, ctx: &Context, copies: &dyn LocalCopies) {
        let me = ctx.place();
        let Self { gathered, buffers, node_sums, .. } = *self;
        if let Some(sums) = node_sums {
            let len = self.outgoing.iter().filter(|piece| !sums.is_near(piece.peer)).map(Piece::len).sum();
            copies.sum_within_node(ctx, sums.terms, self.index, buffers, len);
        }
        let by_rank = |(peer, range): (Place, Range<usize>)| (peer.index(Span::All), range);
        let is_sent = |peer: Place| node_sums.is_none_or(|sums| sums.sends(me, peer));
        let sends = Vec::from_iter(messages(&self.outgoing).filter(|(peer, _)| is_sent(*peer)).map(by_rank));
        let is_sender = |peer: Place| peer != me && peer.index(gathered) == me.index(gathered);
        let receives = Vec::from_iter(messages(&self.incoming).filter(|(peer, _)| is_sender(*peer)).map(by_rank));
        ctx.exchange(Span::All, buffers, &sends, &receives, &|| {
            if let Some([rows, cols]) = self.kept {
                copies.copy_own(ctx, rows, cols);
            }
        });

        if self.kept.is_none() && !self.incoming.is_empty() {
            let mut counts = vec![0; me.count(gathered)];
            self.incoming.iter().for_each(|piece| counts[piece.peer.index(gathered)] += piece.len());
            ctx.all_gather(gathered, buffers, &counts);
        }
    }
}
