//! Distributed matrices as the algorithms see them, and the one primitive that moves their data.
//!
//! A [`Dist`] can be a panel that is replicated across a process row, a matrix that is distributed by columns, or a
//! block on one rank. Only the axes differ. Depending on the axes, a [`Transfer`] between two of them is a broadcast, a
//! gather, a transposition, a reduction or a redistribution.

mod array;
mod balanced;
mod column;
mod diagonal;
mod node_sums;
mod other_grid;
mod panel_pass;
mod piece;
mod rounds;
mod structured;
mod transfer;
mod vector_transpose;

pub(crate) use balanced::{Balanced, is_balanced};
pub(crate) use column::Column;
pub(crate) use node_sums::adds_within_nodes;
pub(crate) use other_grid::OtherGrid;
pub(crate) use panel_pass::PanelPass;
pub(crate) use structured::Structured;
pub(crate) use transfer::Transfer;
pub(crate) use vector_transpose::VectorTranspose;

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
    /// Wraps a block that is replicated on every rank.
    pub fn whole(local: Block<T>) -> Self {
        Self { rows: Axis::whole(local.rows()), cols: Axis::whole(local.cols()), local }
    }

    /// Returns a matrix with these axes, whose local part is stored at the start of `buffer`.
    #[inline(never)]
    pub fn within(buffer: Block<T>, rows: Axis, cols: Axis) -> Self {
        Self { rows, cols, local: buffer.carve(0, rows.local_len(), cols.local_len()) }
    }

    /// Reserves workspace for a matrix with these axes.
    #[inline(never)]
    pub fn reserve(arena: &mut Arena<'_>, rows: Axis, cols: Axis) -> Self {
        Self { rows, cols, local: arena.block(rows.local_len(), cols.local_len()) }
    }

    #[inline(never)]
    pub fn sub(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let local = self.local.sub(self.rows.local(rows.clone()), self.cols.local(cols.clone()));
        Self { rows: self.rows.sub(rows), cols: self.cols.sub(cols), local }
    }

    #[inline(never)]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.sub(rows, 0..self.cols.len)
    }

    #[inline(never)]
    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.sub(0..self.rows.len, cols)
    }

    /// The rows from `start` on.
    #[inline(never)]
    pub fn below(self, start: usize) -> Self {
        self.row_range(start..self.rows.len)
    }

    /// Splits a square matrix into `[A11, A21, A22]`, where A11 has order `first`.
    #[inline(never)]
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

    /// Whether the view is conjugated but not transposed. The BLAS has no option for such an operand.
    pub fn is_only_conjugated(&self) -> bool {
        self.local.is_conjugated() && !self.local.is_transposed()
    }

    pub fn mask(&self, band: Band) -> Mask {
        Mask { rows: self.rows, cols: self.cols, band }
    }

    /// Returns a rank that holds element (0, 0), as an index in [`Span::All`].
    #[inline(never)]
    pub fn first_owner(&self, place: Place) -> usize {
        let has_it = |peer: &Place| [self.rows, self.cols].iter().all(|axis| peer.index(axis.span) == axis.owner(0));
        place.peers(Span::All).position(|peer| has_it(&peer)).expect("an element has an owner")
    }

    /// Lays out a matrix of this shape in `buffer`, stored entirely on the [first owner](Self::first_owner). It is the
    /// destination for gathering a small matrix. Nothing is copied.
    #[inline(never)]
    pub fn on_first_owner(&self, place: Place, buffer: Block<T>) -> Self {
        Self::within(buffer, place.single(self.rows.len, self.first_owner(place)), Axis::whole(self.cols.len))
    }

    /// Sets this matrix to the identity.
    #[inline(never)]
    pub fn set_identity(self, ctx: &Context) {
        ctx.clear(self.local);
        self.map(ctx, Band::DIAGONAL, Map::Fill(T::one()));
    }

    /// Applies `map` to the elements in `band`.
    #[inline(never)]
    pub fn map(self, ctx: &Context, band: Band, map: Map<T>) {
        ctx.map(map, self.local, self.mask(band));
    }

    /// Multiplies the elements in `band` by `factor`. Zero clears them, even if they are NaN.
    #[inline(never)]
    pub fn scale(self, ctx: &Context, band: Band, factor: T) {
        ctx.scale(factor, self.local, self.mask(band));
    }

    /// Returns a transfer from this matrix to `to`, which can be given options before it is run.
    pub fn to<'a>(self, to: Self) -> Transfer<'a, T> {
        Transfer::new(self, to)
    }

    /// Copies this matrix to `to`. Collective.
    #[inline(never)]
    pub fn copy_to(self, ctx: &Context, to: Self) {
        self.to(to).run(ctx);
    }

    /// Whether this matrix can be used without a copy as a gemm operand that has these axes.
    #[inline(never)]
    pub fn serves_as(&self, rows: &Axis, cols: &Axis) -> bool {
        self.rows.matches(rows) && self.cols.matches(cols) && !self.is_only_conjugated()
    }

    /// Returns this matrix distributed by the given axes. If it cannot be used as it is, it is copied to `buffer`.
    /// Collective.
    #[inline(never)]
    pub fn aligned(self, ctx: &Context, rows: Axis, cols: Axis, buffer: Block<T>) -> Self {
        if self.serves_as(&rows, &cols) {
            return self;
        }
        let copy = self.copy_destination(rows, cols, buffer);
        self.copy_to(ctx, copy);
        copy
    }

    /// Lays out a destination in `buffer` for a copy of this matrix with the given axes. Nothing is copied.
    ///
    /// The result is stored transposed if this matrix is. A transposed operand costs the BLAS nothing, but a
    /// transposing copy is slow.
    #[inline(never)]
    pub fn copy_destination(self, rows: Axis, cols: Axis, buffer: Block<T>) -> Self {
        if self.local.is_transposed() { Self::within(buffer, cols, rows).t() } else { Self::within(buffer, rows, cols) }
    }
}
