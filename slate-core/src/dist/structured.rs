//! Triangular, Hermitian and symmetric matrices, of which only a part is stored. Their panels are expanded to full
//! storage, so that the computation is a plain gemm.

use std::ops::Range;

use super::Dist;
use crate::context::Context;
use crate::device::{Map, Triangle};
use crate::layout::{Axis, Band, Block, Kind, Place, intersect};
use crate::scalar::Scalar;

/// A distributed matrix, and the structure that says which elements are stored and what the others are.
#[derive(Clone, Copy)]
pub(crate) struct Structured<T> {
    pub stored: Dist<T>,
    pub kind: Kind,
}

impl<T: Scalar> Dist<T> {
    /// Interprets the stored elements as a matrix with the structure `kind`.
    pub fn seen_as(self, kind: Kind) -> Structured<T> {
        Structured { stored: self, kind }
    }
}

impl<T: Scalar> Structured<T> {
    pub fn t(self) -> Self {
        self.stored.t().seen_as(self.kind.t())
    }

    pub fn conj(self) -> Self {
        self.stored.conj().seen_as(self.kind)
    }

    pub fn h(self) -> Self {
        self.t().conj()
    }

    /// Returns the same Hermitian or symmetric matrix, viewed so that the other triangle is the stored one.
    pub fn mirror(self) -> Self {
        if matches!(self.kind, Kind::Symmetric(_)) { self.t() } else { self.h() }
    }

    /// A block on the diagonal, which has the same structure.
    pub fn diagonal_block(self, range: Range<usize>) -> Self {
        self.stored.sub(range.clone(), range).seen_as(self.kind)
    }

    /// Returns the range of rows in which the columns `cols` may be nonzero.
    pub fn reach(&self, cols: Range<usize>) -> Range<usize> {
        let band = match self.kind {
            Kind::Triangular(..) if self.kind.is_upper() => Band::UPPER,
            Kind::Triangular(..) => Band::LOWER,
            Kind::RealDiagonal => Band::DIAGONAL,
            _ => Band::ALL,
        };
        band.reach(self.stored.rows.len, cols)
    }

    /// Returns the columns `cols` in full storage, restricted to the rows of their [`reach`](Self::reach). The rows are
    /// distributed as in the axis `rows`. If a copy is needed, it is made in `buffer`. Collective.
    pub fn panel(self, ctx: &Context, cols: Range<usize>, rows: Axis, buffer: Block<T>) -> Dist<T> {
        let reach = self.reach(cols.clone());
        let rows = rows.sub(reach.clone());
        let whole = Axis::whole(cols.len());
        if self.kind == Kind::General {
            return self.stored.col_range(cols).aligned(ctx, rows, whole, buffer);
        }
        let panel = self.stored.copy_destination(rows, whole, buffer);
        self.expand_to_full(ctx, cols, panel);
        panel
    }

    /// Replicates a small matrix on every rank, in full storage in `buffer`. Collective.
    pub fn whole(self, ctx: &Context, buffer: Block<T>) -> Block<T> {
        let (rows, cols) = self.stored.shape();
        let whole = Dist::whole(buffer.carve(0, rows, cols));
        self.expand_to_full(ctx, 0..cols, whole);
        whole.local
    }

    /// Replicates a small triangular matrix on every rank, in `buffer`. Collective.
    pub fn whole_triangle(self, ctx: &Context, buffer: Block<T>) -> Triangle<T> {
        Triangle { block: self.whole(ctx, buffer), uplo: self.kind.uplo().expect("it is a triangle") }
    }

    /// Expands the columns `cols` to full storage in `to`, which holds only the rows of their [`reach`](Self::reach).
    /// Collective.
    pub fn expand_to_full(self, ctx: &Context, cols: Range<usize>, to: Dist<T>) {
        self.expand_across_grids(ctx, None, cols, to);
    }

    /// Like [`Structured::expand_to_full`], for a matrix on a grid in which the ranks have other `places`. Collective.
    pub fn expand_across_grids(self, ctx: &Context, places: Option<&[Place]>, cols: Range<usize>, to: Dist<T>) {
        let reach = self.reach(cols.clone());
        let within = |rows: &Range<usize>| to.row_range(rows.start - reach.start..rows.end - reach.start);
        let copy = |from: Self, band: Band| {
            let rows = intersect(&reach, &band.reach(reach.end, cols.clone()));
            from.stored
                .sub(rows.clone(), cols.clone())
                .to(within(&rows))
                .only(band.from(rows.start, cols.start))
                .across_grids(places)
                .run(ctx);
        };
        let square = intersect(&reach, &cols);
        if self.kind.is_mirrored() {
            copy(self.mirror(), self.kind.t().off_diagonal());
        } else {
            ctx.clear(within(&square).local);
        }
        copy(self, self.kind.band());
        match self.kind {
            Kind::Hermitian(_) | Kind::RealDiagonal if T::IS_COMPLEX => {
                within(&square).map(ctx, Band::DIAGONAL, Map::RealPart)
            }
            kind if kind.is_unit() => within(&square).map(ctx, Band::DIAGONAL, Map::Fill(T::one())),
            _ => {}
        }
    }
}
