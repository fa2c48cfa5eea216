//! Distributed matrices as algorithms see them, and the one way that their data moves.
//!
//! A panel that every rank of a process row holds, a matrix laid out by columns, and a block on one
//! rank are all a [`Dist`], with different axes. A [`Transfer`] between two of them is a broadcast, a
//! gather, a transposition, a reduction or a redistribution, as their axes demand.

mod array;
mod balanced;
mod column;
mod diagonal;
mod piece;
mod structured;
mod sweep;
mod transfer;
mod turn;

pub(crate) use balanced::{Balanced, is_balanced};
pub(crate) use column::Column;
pub(crate) use structured::Structured;
pub(crate) use sweep::Sweep;
pub(crate) use transfer::Transfer;
pub(crate) use turn::Turn;

use std::ops::Range;

use crate::context::{Arena, Context};
use crate::device::Map;
use crate::layout::{Axis, Band, Block, Mask, Place, Span};
use crate::scalar::Scalar;

/// A distributed matrix: its two axes, and this rank's elements in the device's memory.
/// Along a direction of the grid that neither axis spans, the ranks hold copies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dist<T> {
    pub rows: Axis,
    pub cols: Axis,
    pub local: Block<T>,
}

impl<T: Scalar> Dist<T> {
    /// A block of which every rank has a copy.
    pub fn whole(local: Block<T>) -> Self {
        Self { rows: Axis::whole(local.rows()), cols: Axis::whole(local.cols()), local }
    }

    /// A matrix with these axes, at the start of `buffer`.
    pub fn within(buffer: Block<T>, rows: Axis, cols: Axis) -> Self {
        Self { rows, cols, local: buffer.carve(0, rows.local_len(), cols.local_len()) }
    }

    /// A new matrix with these axes.
    pub fn reserve(arena: &mut Arena<'_>, rows: Axis, cols: Axis) -> Self {
        Self { rows, cols, local: arena.block(rows.local_len(), cols.local_len()) }
    }

    pub fn sub(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let local = self.local.sub(self.rows.local(rows.clone()), self.cols.local(cols.clone()));
        Self { rows: self.rows.sub(rows), cols: self.cols.sub(cols), local }
    }

    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.sub(rows, 0..self.cols.len)
    }

    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.sub(0..self.rows.len, cols)
    }

    /// The rows from `start` on.
    pub fn below(self, start: usize) -> Self {
        self.row_range(start..self.rows.len)
    }

    /// The three blocks of a square matrix's lower triangle, if the first has order `first`.
    pub fn lower_blocks(self, first: usize) -> [Self; 3] {
        let top = 0..first;
        let bottom = first..self.rows.len;
        [self.sub(top.clone(), top.clone()), self.sub(bottom.clone(), top), self.sub(bottom.clone(), bottom)]
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows.len, self.cols.len)
    }

    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, local: self.local.t() }
    }

    pub fn conj(self) -> Self {
        Self { local: self.local.conj(), ..self }
    }

    pub fn h(self) -> Self {
        self.t().conj()
    }

    /// Whether the elements are seen conjugated but not transposed, which no BLAS can do.
    pub fn is_only_conjugated(&self) -> bool {
        self.local.is_conjugated() && !self.local.is_transposed()
    }

    pub fn mask(&self, band: Band) -> Mask {
        Mask { rows: self.rows, cols: self.cols, band }
    }

    /// The directions of the grid along which ranks hold different elements.
    pub fn span(&self) -> Span {
        self.rows.span.or(self.cols.span)
    }

    /// A rank that has the first element, by its index in [`Span::All`].
    pub fn first_owner(&self, place: Place) -> usize {
        let has_it = |peer: &Place| [self.rows, self.cols].iter().all(|axis| peer.index(axis.span) == axis.owner(0));
        place.peers(Span::All).position(|peer| has_it(&peer)).expect("an element has an owner")
    }

    /// Room in `buffer` for a copy of this small matrix on its [first owner](Self::first_owner) alone.
    pub fn on_first_owner(&self, place: Place, buffer: Block<T>) -> Self {
        Self::within(buffer, place.single(self.rows.len, self.first_owner(place)), Axis::whole(self.cols.len))
    }

    /// Sets this matrix to the identity.
    pub fn set_identity(self, ctx: &Context) {
        ctx.clear(self.local);
        self.map(ctx, Band::DIAGONAL, Map::Fill(T::one()));
    }

    /// Changes the elements in `band`.
    pub fn map(self, ctx: &Context, band: Band, map: Map<T>) {
        ctx.map(map, self.local, self.mask(band));
    }

    /// Multiplies the elements in `band` by `factor`. Zero clears them, even if they are NaN.
    pub fn scale(self, ctx: &Context, band: Band, factor: T) {
        ctx.scale(factor, self.local, self.mask(band));
    }

    /// Starts to describe a transfer of this matrix to `to`.
    pub fn to<'a>(self, to: Self) -> Transfer<'a, T> {
        Transfer::new(self, to)
    }

    /// Copies this matrix to `to`. Collective.
    pub fn copy_to(self, ctx: &Context, to: Self) {
        self.to(to).run(ctx);
    }

    /// Whether this matrix can be a gemm operand with these axes, just as it lies.
    pub fn serves_as(&self, rows: &Axis, cols: &Axis) -> bool {
        self.rows.matches(rows) && self.cols.matches(cols) && !self.is_only_conjugated()
    }

    /// This matrix with the given axes: itself if it has them, else a copy in `buffer`. Collective.
    pub fn aligned(self, ctx: &Context, rows: Axis, cols: Axis, buffer: Block<T>) -> Self {
        if self.serves_as(&rows, &cols) {
            return self;
        }
        let copy = self.stand_in(rows, cols, buffer);
        self.copy_to(ctx, copy);
        copy
    }

    /// Room in `buffer` for a copy with the given axes. It lies as this matrix does: the BLAS transposes for free,
    /// and a copy does not.
    pub fn stand_in(self, rows: Axis, cols: Axis, buffer: Block<T>) -> Self {
        if self.local.is_transposed() { Self::within(buffer, cols, rows).t() } else { Self::within(buffer, rows, cols) }
    }
}
