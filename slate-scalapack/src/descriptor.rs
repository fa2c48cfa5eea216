//! ScaLAPACK's matrix arguments: an array, the corner of a submatrix, and a descriptor.

use std::ffi::c_int;

use slate::{Grid, Layout, Matrix, Scalar};
use slate_core::comm::place;
use slate_core::layout::{Axis, Span};

use crate::reason::Reason;
use crate::shared::Shared;

/// ScaLAPACK's descriptor of 9 entries, and PBLAS's of 11, whose first block has a size of its own.
const PLAIN: c_int = 1;
const WITH_FIRST_BLOCK: c_int = 2;

/// Each pair is for rows and columns.
#[derive(Clone, Copy)]
pub struct Operand<T> {
    array: *mut T,
    /// Counted from 1.
    corner: [c_int; 2],
    kind: c_int,
    pub context: c_int,
    shape: [c_int; 2],
    first_block: [c_int; 2],
    pub blocks: [c_int; 2],
    source: [c_int; 2],
    lld: c_int,
}

impl<T: Scalar> Operand<T> {
    /// # Safety
    /// `descriptor` points to as many integers as its first one implies.
    pub unsafe fn read(array: *mut T, corner: [c_int; 2], descriptor: *const c_int) -> Self {
        // SAFETY: passed on to the caller.
        unsafe {
            let kind = *descriptor;
            let pair = |at: usize| [*descriptor.add(at), *descriptor.add(at + 1)];
            let blocks_at = if kind == WITH_FIRST_BLOCK { 6 } else { 4 };
            let blocks = pair(blocks_at);
            let source = pair(blocks_at + 2);
            let lld = *descriptor.add(blocks_at + 4);
            Self {
                array,
                corner,
                kind,
                context: *descriptor.add(1),
                shape: pair(2),
                first_block: pair(4),
                blocks,
                source,
                lld,
            }
        }
    }

    /// What must be the same on all ranks, for an array that is argument number `position`.
    pub fn shared(&self, position: c_int) -> [Shared; 8] {
        let Self { corner, blocks, first_block, source, .. } = *self;
        let entry = |index: c_int| 100 * (position + 3) + index;
        [
            (position + 1, "a submatrix's first row", corner[0]),
            (position + 2, "a submatrix's first column", corner[1]),
            (entry(5), "MB", blocks[0]),
            (entry(6), "NB", blocks[1]),
            (entry(5), "IMB", first_block[0]),
            (entry(6), "INB", first_block[1]),
            (entry(7), "RSRC", source[0]),
            (entry(8), "CSRC", source[1]),
        ]
    }

    /// What must be the same too where it decides whether a call can be forwarded.
    pub fn shared_extent(&self, position: c_int) -> [Shared; 3] {
        let entry = |index: c_int| 100 * (position + 3) + index;
        [
            (entry(1), "a descriptor's type", self.kind),
            (entry(3), "a descriptor's M", self.shape[0]),
            (entry(4), "a descriptor's N", self.shape[1]),
        ]
    }

    /// Whether it has the descriptor that ScaLAPACK's routines above PBLAS take.
    pub fn is_plain(&self) -> bool {
        self.kind == PLAIN
    }

    /// Whether it starts with a whole, square block, as ScaLAPACK's factorizations demand.
    pub fn is_aligned(&self) -> bool {
        let nb = self.blocks[0];
        self.is_plain() && nb > 0 && self.blocks[1] == nb && self.corner.iter().all(|&at| at > 0 && (at - 1) % nb == 0)
    }

    /// Whether it starts where its whole matrix does, on the grid's first rank.
    pub fn starts_whole(&self) -> bool {
        (self.corner, self.source) == ([1, 1], [0, 0])
    }

    /// That of the whole matrix.
    pub fn longer_side(&self) -> c_int {
        self.shape[0].max(self.shape[1])
    }

    /// The whole matrix's rows or columns, and the first of the submatrix. The descriptor is valid.
    pub fn axis(&self, grid: &Grid, span: Span) -> (Axis, usize) {
        let d = usize::from(span == Span::Cols);
        let [len, first, block, source, corner] =
            [self.shape, self.first_block, self.blocks, self.source, self.corner].map(|pair| pair[d] as usize);
        (Axis { first, source, ..place(grid).cyclic(span, len, block) }, corner - 1)
    }

    /// Whether its rows are dealt out as those of `other` are.
    pub fn has_rows_of(&self, other: &Self) -> bool {
        let rows = |x: &Self| (x.kind, x.corner[0], x.blocks[0], x.source[0]);
        rows(self) == rows(other)
    }

    /// Whether it is a whole matrix of order `n`, in the square blocks of `other`. ScaLAPACK's eigensolvers cannot be
    /// relied on for anything else.
    pub fn is_whole_like(&self, other: &Self, n: c_int) -> bool {
        (self.kind, self.corner, self.shape, self.blocks, self.source)
            == (PLAIN, [1, 1], [n, n], [other.blocks[0]; 2], other.source)
    }

    /// The columns of the whole matrix from the corner on.
    pub fn columns_left(&self) -> c_int {
        self.shape[1].saturating_sub(self.corner[1]).saturating_add(1)
    }

    /// The process row, or for `d = 1` the column, that has the corner. The blocks are valid, and all alike.
    pub fn first_owner(&self, d: usize, procs: usize) -> usize {
        (self.source[d].max(0) as usize + ((self.corner[d].max(1) - 1) / self.blocks[d]) as usize) % procs
    }

    /// The distribution of a matrix of this `shape` that starts with the whole one. The descriptor is valid.
    fn layout(&self, shape: [c_int; 2]) -> Layout {
        let [shape, first, blocks, source] =
            [shape, self.first_block, self.blocks, self.source].map(|pair| pair.map(|x| x as usize));
        Layout::new(shape[0], shape[1])
            .blocks(blocks[0], blocks[1])
            .first_block(first[0], first[1])
            .source(source[0], source[1])
    }

    /// The submatrix of this `shape`, if the arguments are valid on this rank by PBLAS's rules.
    ///
    /// # Safety
    /// The array is as large as a valid descriptor says, and is left alone while the matrix lives.
    pub unsafe fn wrap<'a>(&self, grid: &Grid, context: c_int, shape: [c_int; 2]) -> Result<Matrix<'a, T>, Reason> {
        let require = |holds: bool, what: &'static str| if holds { Ok(()) } else { Err(Reason::Invalid(what)) };
        let procs = [grid.shape().0, grid.shape().1].map(|count| count as c_int);
        let is_empty = shape.contains(&0);
        require([PLAIN, WITH_FIRST_BLOCK].contains(&self.kind), "a descriptor's type")?;
        require(self.context == context, "the operands' contexts differ")?;
        for d in 0..2 {
            require(shape[d] >= 0 && self.shape[d] >= 0, "a negative size")?;
            require(self.blocks[d] > 0 && self.first_block[d] > 0, "a block size")?;
            require((-1..procs[d]).contains(&self.source[d]), "RSRC or CSRC")?;
            require(
                self.corner[d] > 0 && (is_empty || self.corner[d] - 1 <= self.shape[d] - shape[d]),
                "a submatrix is outside its matrix",
            )?;
        }
        if self.source.contains(&-1) {
            return Err(Reason::Unsupported("a replicated matrix"));
        }

        // An empty submatrix may lie anywhere.
        let (layout, corner) =
            if is_empty { (self.layout(shape), [1, 1]) } else { (self.layout(self.shape), self.corner) };
        let (local_rows, local_cols) = layout.local_shape(grid).map_err(|_| Reason::Invalid("a descriptor"))?;
        require(self.lld > 0 && (is_empty || local_cols == 0 || self.lld as usize >= local_rows), "LLD")?;
        let [rows, cols] = [0, 1].map(|d| corner[d] as usize - 1..corner[d] as usize - 1 + shape[d] as usize);
        // SAFETY: passed on to the caller.
        unsafe { slate_core::matrix::wrap(grid, layout, rows, cols, self.array, self.lld as usize) }
            .map_err(|_| Reason::Invalid("a descriptor"))
    }
}
