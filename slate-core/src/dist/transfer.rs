//! Moves a matrix from one distribution to another. This file describes a transfer and copies its elements, and
//! [`rounds`](super::rounds) plans its messages.

use std::ops::Range;

use super::Dist;
use super::piece::Piece;
use super::rounds::{LocalCopies, PackedInto, Pattern, Selection};
use crate::context::{Context, Mailbox, MpiBuffers};
use crate::device::IndexedCopy;
use crate::layout::{Band, Block, Line, Place, Runs, Span};
use crate::scalar::Scalar;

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
    #[inline(never)]
    pub fn run(mut self, ctx: &Context) {
        let select = |x: Dist<T>, rows, cols| Selection {
            rows: Line { axis: x.rows, picks: rows },
            cols: Line { axis: x.cols, picks: cols },
        };
        let pattern = Pattern {
            from: select(self.from, self.from_rows, self.from_columns),
            to: select(self.to, self.to_rows, self.to_columns),
            band: self.band,
            summed: self.summed,
            from_places: self.from_places,
        };
        if pattern.terms(ctx.place()) > 1 {
            // The terms are added one by one, so beta is applied first.
            self.to.scale(ctx, self.band, std::mem::replace(&mut self.beta, T::one()));
        }
        pattern.run(ctx, &self);
    }

    /// Returns a piece's block in `mailbox`. It is transposed and conjugated as the source is, so that packing is a
    /// plain copy.
    fn packed(&self, piece: &Piece, mailbox: Mailbox<T>) -> Block<T> {
        let rows = piece.rows.len();
        let cols = piece.cols.len();
        let (rows, cols) = if self.from.local.is_transposed() { (cols, rows) } else { (rows, cols) };
        mailbox.device.carve(piece.offset, rows, cols).oriented_like(self.from.local)
    }

    /// Returns the update of the destination's local elements from `from`, through the index maps `rows` and `cols`.
    fn delivery(&self, from: Block<T>, rows: &Runs, cols: &Runs) -> IndexedCopy<T> {
        let Self { alpha, beta, to, .. } = *self;
        let rows = rows.clone();
        let cols = cols.clone();
        IndexedCopy { alpha, from, beta, to: to.local, rows, cols, mask: to.mask(self.band), masks_source: false }
    }
}

impl<T: Scalar> LocalCopies for Transfer<'_, T> {
    fn capacity(&self, ctx: &Context) -> usize {
        ctx.mailboxes::<T>(0).outbox.len()
    }

    fn mark_packed(&self, ctx: &Context, round: usize) -> MpiBuffers {
        ctx.mark_packed::<T>(round)
    }

    fn sum_within_node(&self, ctx: &Context, span: Span, round: usize, buffers: MpiBuffers, len: usize) {
        ctx.sum_within_node::<T>(span, round, buffers, len);
    }

    fn pack(&self, ctx: &Context, round: usize, into: PackedInto, range: Range<usize>, pieces: &[Piece]) {
        let mailbox = match into {
            PackedInto::Outbox => ctx.mailboxes(round).outbox,
            PackedInto::Inbox => ctx.mailboxes(round).inbox,
        };
        let used = mailbox.part(range.start, range.len());
        ctx.copy_together(pieces.iter().map(|piece| IndexedCopy {
            alpha: T::one(),
            from: self.from.local,
            beta: T::zero(),
            to: self.packed(piece, used),
            rows: piece.rows.clone(),
            cols: piece.cols.clone(),
            mask: self.from.mask(self.band),
            masks_source: true,
        }));
        ctx.expose_to_mpi(used);
    }

    fn unpack(&self, ctx: &Context, round: usize, pieces: &[Piece]) {
        let used = ctx.mailboxes(round).inbox.part(0, pieces.last().map_or(0, Piece::end));
        ctx.take_from_mpi(used);
        ctx.copy_together(pieces.iter().map(|piece| self.delivery(self.packed(piece, used), &piece.rows, &piece.cols)));
        ctx.mark_unpacked(round);
    }

    fn copy_own(&self, ctx: &Context, rows: &Runs, cols: &Runs) {
        ctx.copy_indexed(self.delivery(self.from.local, rows, cols));
    }
}
