//! Moves a matrix from one distribution to another.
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
//!
//! The matrix moves in rounds that fit the staging buffers, so a transfer of any size needs no extra memory. While the
//! messages of one round are in flight, the device unpacks the previous round and packs the next.

use std::ops::Range;

use super::Dist;
use super::piece::{Piece, Wanted, messages, pieces};
use crate::context::{Context, Mailboxes, Message, Staged};
use crate::device::IndexedCopy;
use crate::layout::{Band, Block, Ends, Line, Place, Route, Runs, Side, Span, routes};
use crate::scalar::Scalar;

/// A round takes at least this many columns, if there are that many.
const FEWEST_COLUMNS: usize = 16;

/// Computes `to = alpha from + beta to` between any two distributions. All ranks must describe the same transfer,
/// including which local blocks are transposed.
#[must_use]
#[derive(Clone, Copy)]
pub(crate) struct Transfer<'a, T> {
    from: Dist<T>,
    to: Dist<T>,
    alpha: T,
    beta: T,
    band: Band,
    from_rows: Option<&'a [usize]>,
    to_rows: Option<&'a [usize]>,
    from_columns: Option<&'a [usize]>,
    to_columns: Option<&'a [usize]>,
    summed: bool,
    from_places: Option<&'a [Place]>,
}

/// What one round moves.
struct Round<'a, T> {
    /// The directions of the grid along which ranks all-gather what they have received.
    gathered: Span,
    outgoing: Vec<Piece>,
    incoming: Vec<Piece>,
    outbox: Staged<T>,
    inbox: Staged<T>,
    /// The index maps of the rows and columns that stay on this rank. `None` if they go through the all-gather.
    kept: Option<[&'a Runs; 2]>,
}

impl<'a, T: Scalar> Transfer<'a, T> {
    pub(super) fn new(from: Dist<T>, to: Dist<T>) -> Self {
        Self {
            from,
            to,
            alpha: T::one(),
            beta: T::zero(),
            band: Band::ALL,
            from_rows: None,
            to_rows: None,
            from_columns: None,
            to_columns: None,
            summed: false,
            from_places: None,
        }
    }

    /// `to = alpha from + beta to`.
    pub fn scaled(self, alpha: T, beta: T) -> Self {
        Self { alpha, beta, ..self }
    }

    /// `to += from`.
    pub fn added(self) -> Self {
        self.scaled(T::one(), T::one())
    }

    /// Reads and writes only the elements in `band`. If rows or columns are selected by index lists, an element must be
    /// in the source's band exactly if it is in the destination's.
    pub fn only(self, band: Band) -> Self {
        Self { band, ..self }
    }

    /// Takes these columns of the source, in this order.
    pub fn picking(self, columns: &'a [usize]) -> Self {
        Self { from_columns: Some(columns), ..self }
    }

    /// Fills these columns of the destination, in this order.
    pub fn placing(self, columns: &'a [usize]) -> Self {
        Self { to_columns: Some(columns), ..self }
    }

    /// Takes these rows of the source, in this order.
    pub fn picking_rows(self, rows: &'a [usize]) -> Self {
        Self { from_rows: Some(rows), ..self }
    }

    /// Fills these rows of the destination, in this order.
    pub fn placing_rows(self, rows: &'a [usize]) -> Self {
        Self { to_rows: Some(rows), ..self }
    }

    /// Makes the transfer a reduction. Ranks that would hold copies of the source hold different terms, which are
    /// summed.
    pub fn summed(self) -> Self {
        Self { summed: true, ..self }
    }

    /// Declares that the source is on another grid of the same ranks. `places` gives each rank's position in that grid.
    pub fn across_grids(self, places: Option<&'a [Place]>) -> Self {
        Self { from_places: places, ..self }
    }

    /// Runs the transfer. Collective.
    pub fn run(mut self, ctx: &Context) {
        let place = ctx.place();
        let Self { from, to, .. } = self;
        let sources = if self.summed { Span::All } else { from.span() };
        let terms = place.count(sources) / place.count(from.span());
        let plain = self.keeps_indices() && self.from_places.is_none();
        if plain && terms == 1 && from.rows.matches(&to.rows) && from.cols.matches(&to.cols) {
            return self.deliver(ctx, from.local, &Runs::identity(to.local.rows()), &Runs::identity(to.local.cols()));
        }
        if terms > 1 {
            to.scale(ctx, self.band, std::mem::replace(&mut self.beta, T::one()));
        }

        let capacity = if place.count(sources) > 1 { ctx.mailboxes::<T>(0).outbox.host.len() } else { usize::MAX };
        // Given a round's local extent in one dimension, returns the largest extent in the other that fits the buffers.
        let fitting = |other: Ends| Ends {
            source: (capacity / other.source).max(1),
            destination: (capacity / terms / other.destination).max(1),
        };
        let line = |axis, picks| Line { axis, picks };
        let from_cols = line(from.cols, self.from_columns);
        let to_cols = line(to.cols, self.to_columns);
        let fewest = from_cols.len().clamp(1, FEWEST_COLUMNS);
        let height = fitting(Ends { source: fewest, destination: fewest });
        for rows in routes(line(from.rows, self.from_rows), line(to.rows, self.to_rows), height) {
            let column_routes = routes(from_cols, to_cols, fitting(rows.longest));
            if place.count(sources) == 1 {
                column_routes.iter().for_each(|cols| self.deliver(ctx, from.local, &rows.kept, &cols.kept));
                continue;
            }
            let mut rounds =
                column_routes.iter().enumerate().map(|(index, cols)| self.prepare(ctx, sources, index, [&rows, cols]));
            let mut arrived = None;
            let mut next = rounds.next();
            while let Some(round) = next {
                ctx.device.wait();
                arrived.inspect(|arrived| self.unpack(ctx, arrived));
                next = rounds.next();
                self.exchange(ctx, &round);
                arrived = Some(round);
            }
            arrived.inspect(|arrived| self.unpack(ctx, arrived));
        }
    }

    fn keeps_indices(&self) -> bool {
        [self.from_rows, self.to_rows, self.from_columns, self.to_columns].iter().all(Option::is_none)
    }

    /// Queues the packing of a round's pieces.
    fn prepare<'r>(&self, ctx: &Context, sources: Span, index: usize, [rows, cols]: [&'r Route; 2]) -> Round<'r, T> {
        let me = ctx.place();
        let Mailboxes { outbox, inbox } = ctx.mailboxes(index);
        let targets = self.to.span();
        let turns = targets == Span::All.without(sources)
            && me.count(sources) <= me.count(targets)
            && self.from_places.is_none();
        let gathered = if turns { Span::None } else { sources.without(targets) };
        let pairwise = sources.without(gathered);
        let peers_of = |rank: Place| {
            rank.peers(pairwise).map(move |peer| if turns { rank.partner(sources, peer.index(sources)) } else { peer })
        };
        let gathers = me.count(gathered) > 1;

        // A rank's piece for itself bypasses the buffers, unless other ranks need it in the all-gather.
        let maps_to =
            |peer: Place| (peer, &rows.sent[peer.index(self.to.rows.span)], &cols.sent[peer.index(self.to.cols.span)]);
        let maps_from = |peer: Place| {
            let there = self.from_places.map_or(peer, |places| places[peer.index(Span::All)]);
            (peer, &rows.received[there.index(self.from.rows.span)], &cols.received[there.index(self.from.cols.span)])
        };
        let trims = self.band != Band::ALL && self.keeps_indices();
        let wanted = |x: Dist<T>, side: Side| trims.then(|| Wanted { mask: x.mask(self.band), side });
        let outgoing = pieces(peers_of(me).filter(|&peer| peer != me).map(maps_to), wanted(self.from, Side::From));
        let senders = me.peers(gathered).flat_map(peers_of);
        let incoming = pieces(senders.filter(|&peer| gathers || peer != me).map(maps_from), wanted(self.to, Side::To));
        let used = |buffer: Staged<T>, pieces: &[Piece]| buffer.carve(0, pieces.last().map_or(0, Piece::end), 1);
        let outbox = used(outbox, &outgoing);
        let inbox = used(inbox, &incoming);

        outgoing.iter().for_each(|piece| self.pack(ctx, piece, outbox));
        ctx.download(outbox);
        if let Some((_, own)) = messages(&incoming).find(|(peer, _)| *peer == me) {
            let own = inbox.carve(own.start, own.len(), 1);
            pieces([maps_to(me)].into_iter(), wanted(self.from, Side::From))
                .iter()
                .for_each(|piece| self.pack(ctx, piece, own));
            ctx.download(own);
        }
        Round { gathered, outgoing, incoming, outbox, inbox, kept: (!gathers).then_some([&rows.kept, &cols.kept]) }
    }

    /// Sends and receives a round's messages, and then does its all-gather, if it has one.
    fn exchange(&self, ctx: &Context, round: &Round<'_, T>) {
        let me = ctx.place();
        let &Round { gathered, outbox, inbox, .. } = round;
        let message = |mailbox: Staged<T>, (peer, place): (Place, Range<usize>)| Message {
            peer: peer.index(Span::All),
            data: mailbox.carve(place.start, place.len(), 1),
        };
        let expected =
            messages(&round.incoming).filter(|(peer, _)| *peer != me && peer.index(gathered) == me.index(gathered));
        let sends = messages(&round.outgoing).map(|sent| message(outbox, sent));
        ctx.exchange(Span::All, sends, expected.map(|expected| message(inbox, expected)), || {
            if let Some([rows, cols]) = round.kept {
                self.deliver(ctx, self.from.local, rows, cols);
            }
        });

        if round.kept.is_none() && !round.incoming.is_empty() {
            let mut counts = vec![0; me.count(gathered)];
            round.incoming.iter().for_each(|piece| counts[piece.peer.index(gathered)] += piece.len());
            ctx.all_gather(gathered, inbox, &counts);
        }
    }

    fn unpack(&self, ctx: &Context, round: &Round<'_, T>) {
        ctx.upload(round.inbox);
        round
            .incoming
            .iter()
            .for_each(|piece| self.deliver(ctx, self.packed(piece, round.inbox), &piece.rows, &piece.cols));
    }

    /// Returns a piece's block in `buffer`. It is transposed and conjugated as the source is, so that packing is a
    /// plain copy.
    fn packed(&self, piece: &Piece, buffer: Staged<T>) -> Block<T> {
        let rows = piece.rows.len();
        let cols = piece.cols.len();
        let (rows, cols) = if self.from.local.is_transposed() { (cols, rows) } else { (rows, cols) };
        buffer.device.carve(piece.offset, rows, cols).oriented_like(self.from.local)
    }

    fn pack(&self, ctx: &Context, piece: &Piece, buffer: Staged<T>) {
        let from = self.from.local;
        let to = self.packed(piece, buffer);
        let mask = self.from.mask(self.band);
        let rows = piece.rows.clone();
        let cols = piece.cols.clone();
        ctx.copy_indexed(IndexedCopy {
            alpha: T::one(),
            from,
            beta: T::zero(),
            to,
            rows,
            cols,
            mask,
            masks_source: true,
        });
    }

    /// Queues the update of the destination's local elements from `from`, through the index maps `rows` and `cols`.
    fn deliver(&self, ctx: &Context, from: Block<T>, rows: &Runs, cols: &Runs) {
        let Self { alpha, beta, to, .. } = *self;
        let rows = rows.clone();
        let cols = cols.clone();
        ctx.copy_indexed(IndexedCopy {
            alpha,
            from,
            beta,
            to: to.local,
            rows,
            cols,
            mask: to.mask(self.band),
            masks_source: false,
        });
    }
}
