//! ScaLAPACK's matrix arguments: the local array A, the indices IA and JA at which the submatrix starts (its "corner"),
//! and the descriptor DESCA.

use std::ffi::c_int;

use slate::{Grid, Layout, Matrix, Scalar};
use slate_core::comm::place;
use slate_core::layout::{Axis, Span};

use crate::reason::Reason;
use crate::shared::Shared;

/// The values of DTYPE: ScaLAPACK's descriptor of 9 entries, and PBLAS's descriptor of 11 entries, in which the first
/// block has its own size.
const PLAIN: c_int = 1;
const WITH_FIRST_BLOCK: c_int = 2;

/// The numbers by which INFO names a descriptor's entries.
const DTYPE: c_int = 1;
const CTXT: c_int = 2;
const M: c_int = 3;
const N: c_int = 4;
const MB: c_int = 5;
const NB: c_int = 6;
const RSRC: c_int = 7;
const CSRC: c_int = 8;
const LLD: c_int = 9;

/// The arguments that describe a matrix's rows, or its columns. The values have not been validated.
#[derive(Clone, Copy)]
pub struct Dimension {
    /// IA or JA: where the submatrix starts, counted from 1.
    corner: c_int,
    /// M or N, of the whole matrix.
    len: c_int,
    /// IMB or INB.
    first_block: c_int,
    /// MB or NB.
    pub block: c_int,
    /// RSRC or CSRC.
    source: c_int,
}

impl Dimension {
    /// Returns the process row or column, out of `procs`, that owns the start of the submatrix. The block size must be
    /// valid, and the first block must have that size too.
    pub fn first_owner(&self, procs: usize) -> usize {
        (self.source.max(0) as usize + ((self.corner.max(1) - 1) / self.block) as usize) % procs
    }

    /// Returns the index at which the submatrix starts, counted from 0. IA or JA must be valid.
    pub fn offset(&self) -> usize {
        self.corner as usize - 1
    }
}

/// A matrix argument, as the caller gave it.
#[derive(Clone, Copy)]
pub struct Operand<T> {
    /// The local array.
    pub array: *mut T,
    /// The position of the array in the argument list. IA, JA and the descriptor follow it.
    pub position: c_int,
    kind: c_int,
    /// The BLACS context of the matrix's grid.
    pub context: c_int,
    /// The distribution of the rows, and the submatrix's first row.
    pub rows: Dimension,
    /// The distribution of the columns, and the submatrix's first column.
    pub cols: Dimension,
    lld: c_int,
    /// Whether the descriptor holds 64-bit integers. If so, the other fields that were read from it are meaningless.
    pub has_wide_integers: bool,
}

impl<T: Scalar> Operand<T> {
    /// Reads a descriptor without validating it.
    ///
    /// # Safety
    /// `descriptor` must point to 11 integers if the first one is 2, and to 9 integers otherwise.
    pub unsafe fn read(position: c_int, array: *mut T, ia: c_int, ja: c_int, descriptor: *const c_int) -> Self {
        // SAFETY: the caller guarantees as many integers as the descriptor's type implies.
        let [kind, context, m, n, imb, inb, mb, nb, rsrc, csrc, lld] = unsafe {
            if *descriptor == WITH_FIRST_BLOCK {
                descriptor.cast::<[c_int; 11]>().read()
            } else {
                let [kind, context, m, n, mb, nb, rsrc, csrc, lld] = descriptor.cast::<[c_int; 9]>().read();
                [kind, context, m, n, mb, nb, mb, nb, rsrc, csrc, lld]
            }
        };
        let rows = Dimension { corner: ia, len: m, first_block: imb, block: mb, source: rsrc };
        let cols = Dimension { corner: ja, len: n, first_block: inb, block: nb, source: csrc };
        // In a 64-bit descriptor, every second 32-bit integer is the upper half of an entry. It is zero, or -1 for a
        // negative context. A valid 32-bit descriptor does not match this pattern, because its block size is not zero.
        // SAFETY: the caller guarantees at least 9 integers.
        let has_wide_integers = matches!(
            unsafe { descriptor.cast::<[c_int; 9]>().read() },
            [1 | 2, 0, _, 0 | -1, _, 0, _, 0, 1..=c_int::MAX]
        );
        Self { array, position, kind, context, rows, cols, lld, has_wide_integers }
    }

    /// Describes a whole matrix that has no BLACS context. Each pair holds the value for the rows, then for the
    /// columns.
    pub fn whole(
        position: c_int,
        array: *mut T,
        shape: [c_int; 2],
        blocks: [c_int; 2],
        sources: [c_int; 2],
        lld: c_int,
    ) -> Self {
        let [rows, cols] = [0, 1].map(|k| Dimension {
            corner: 1,
            len: shape[k],
            first_block: blocks[k],
            block: blocks[k],
            source: sources[k],
        });
        Self { array, position, kind: PLAIN, context: 0, rows, cols, lld, has_wide_integers: false }
    }

    /// Moves the submatrix's corner to these `offsets` of its rows and columns, which count from 0.
    pub fn starting_at(mut self, offsets: [c_int; 2]) -> Self {
        [self.rows.corner, self.cols.corner] = offsets.map(|offset| offset.saturating_add(1));
        self
    }

    /// Returns the number by which INFO refers to an entry of the descriptor.
    fn position_of(&self, entry: c_int) -> c_int {
        100 * (self.position + 3) + entry
    }

    /// Returns the number by which INFO refers to the descriptor's CTXT entry. Errors that concern the grid use this
    /// number.
    pub fn context_position(&self) -> c_int {
        self.position_of(CTXT)
    }

    /// Returns the values that must be equal on all ranks.
    pub fn shared(&self) -> [Shared; 8] {
        let Self { position, rows, cols, .. } = *self;
        [
            Shared { position: position + 1, name: "a submatrix's first row", value: rows.corner },
            Shared { position: position + 2, name: "a submatrix's first column", value: cols.corner },
            Shared { position: self.position_of(MB), name: "MB", value: rows.block },
            Shared { position: self.position_of(NB), name: "NB", value: cols.block },
            Shared { position: self.position_of(MB), name: "IMB", value: rows.first_block },
            Shared { position: self.position_of(NB), name: "INB", value: cols.first_block },
            Shared { position: self.position_of(RSRC), name: "RSRC", value: rows.source },
            Shared { position: self.position_of(CSRC), name: "CSRC", value: cols.source },
        ]
    }

    /// Returns the descriptor's type, M and N. These must also be equal on all ranks if they decide whether a call can
    /// be forwarded.
    pub fn shared_extent(&self) -> [Shared; 3] {
        [
            Shared { position: self.position_of(DTYPE), name: "a descriptor's type", value: self.kind },
            Shared { position: self.position_of(M), name: "a descriptor's M", value: self.rows.len },
            Shared { position: self.position_of(N), name: "a descriptor's N", value: self.cols.len },
        ]
    }

    /// Returns whether the descriptor has 9 entries, which is the only type that ScaLAPACK accepts outside PBLAS.
    pub fn is_plain(&self) -> bool {
        self.kind == PLAIN
    }

    /// Returns whether the descriptor is plain, the blocks are square, and the submatrix starts on a block boundary.
    /// ScaLAPACK's factorizations require this.
    pub fn is_aligned(&self) -> bool {
        let nb = self.rows.block;
        let starts_block = |x: Dimension| x.block == nb && x.corner > 0 && (x.corner - 1) % nb == 0;
        self.is_plain() && nb > 0 && starts_block(self.rows) && starts_block(self.cols)
    }

    /// Returns whether IA = JA = 1 and RSRC = CSRC = 0.
    pub fn starts_whole(&self) -> bool {
        [self.rows, self.cols].iter().all(|x| x.corner == 1 && x.source == 0)
    }

    /// Returns the larger of the whole matrix's M and N.
    pub fn longer_side(&self) -> c_int {
        self.rows.len.max(self.cols.len)
    }

    /// Returns the description of the columns for `Span::Cols`, and of the rows otherwise.
    pub fn along(&self, span: Span) -> Dimension {
        if span == Span::Cols { self.cols } else { self.rows }
    }

    /// Returns the distribution of the whole matrix's rows or columns. The descriptor must be valid.
    pub fn axis(&self, grid: &Grid, span: Span) -> Axis {
        let Dimension { len, first_block, block, source, .. } = self.along(span);
        let cyclic = place(grid).cyclic(span, len as usize, block as usize);
        Axis { first: first_block as usize, source: source as usize, ..cyclic }
    }

    /// Returns whether the submatrix's rows are distributed like those of `other`.
    pub fn has_rows_of(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.rows.corner == other.rows.corner
            && self.rows.block == other.rows.block
            && self.rows.source == other.rows.source
    }

    /// Returns whether the matrix has the same MB and NB as `other`.
    pub fn has_blocks_of(&self, other: &Self) -> bool {
        self.rows.block == other.rows.block && self.cols.block == other.cols.block
    }

    /// Returns whether this is a whole matrix of order `n`, with square blocks of `other`'s MB and with `other`'s RSRC
    /// and CSRC. ScaLAPACK's eigensolvers cannot be relied on for anything else.
    pub fn is_whole_like(&self, other: &Self, n: c_int) -> bool {
        self.is_plain()
            && [self.rows, self.cols].iter().all(|x| x.corner == 1 && x.len == n && x.block == other.rows.block)
            && self.rows.source == other.rows.source
            && self.cols.source == other.cols.source
    }

    /// Returns the number of columns of the whole matrix from JA to the end.
    pub fn columns_left(&self) -> c_int {
        self.cols.len.saturating_sub(self.cols.corner).saturating_add(1)
    }

    /// Returns the layout of an m x n matrix with this descriptor's block sizes, RSRC and CSRC. The descriptor must be
    /// valid.
    fn layout(&self, [m, n]: [c_int; 2]) -> Layout {
        Layout::new(m as usize, n as usize)
            .blocks(self.rows.block as usize, self.cols.block as usize)
            .first_block(self.rows.first_block as usize, self.cols.first_block as usize)
            .source(self.rows.source as usize, self.cols.source as usize)
    }

    /// Wraps the m x n submatrix as a `Matrix`. Fails if the arguments are invalid on this rank by PBLAS's rules.
    /// `blamed` maps a size to the position of the argument that gave it, for the error.
    ///
    /// # Safety
    /// If the descriptor is valid, the array must be as large as it says. Nothing else may access the array while the
    /// returned matrix exists.
    pub unsafe fn wrap<'a>(
        &self,
        grid: &Grid,
        context: c_int,
        [m, n]: [c_int; 2],
        blamed: impl Fn(c_int) -> c_int,
    ) -> Result<Matrix<'a, T>, Reason> {
        const OUTSIDE: &str = "a submatrix is outside its matrix";
        let require = |holds: bool, what: &'static str, position: c_int| {
            holds.then_some(()).ok_or(Reason::invalid(what, position))
        };
        let (p, q) = grid.shape();
        let is_empty = m == 0 || n == 0;
        require([PLAIN, WITH_FIRST_BLOCK].contains(&self.kind), "a descriptor's type", self.position_of(DTYPE))?;
        require(self.context == context, "the operands' contexts differ", self.context_position())?;
        // Each column argument directly follows the matching row argument, so its position is shifted by 1.
        for (whole, len, procs, shift) in [(self.rows, m, p, 0), (self.cols, n, q, 1)] {
            require(len >= 0 && whole.len >= 0, "a negative size", self.position_of(M + shift))?;
            require(whole.block > 0 && whole.first_block > 0, "a block size", self.position_of(MB + shift))?;
            require((-1..procs as c_int).contains(&whole.source), "RSRC or CSRC", self.position_of(RSRC + shift))?;
            require(whole.corner > 0 && (is_empty || whole.corner <= whole.len), OUTSIDE, self.position + 1 + shift)?;
            require(is_empty || whole.corner - 1 <= whole.len - len, OUTSIDE, blamed(len))?;
        }
        if self.rows.source == -1 || self.cols.source == -1 {
            return Err(Reason::Unsupported("a replicated matrix"));
        }

        // An empty submatrix may start anywhere, even out of range, so it is wrapped as a whole empty matrix.
        let layout = self.layout(if is_empty { [m, n] } else { [self.rows.len, self.cols.len] });
        let range = |whole: Dimension, len: c_int| {
            let start = if is_empty { 0 } else { whole.offset() };
            start..start + len as usize
        };
        let (local_rows, local_cols) =
            layout.local_shape(grid).map_err(|_| Reason::invalid("a descriptor", self.position + 3))?;
        require(
            self.lld > 0 && (is_empty || local_cols == 0 || self.lld as usize >= local_rows),
            "LLD",
            self.position_of(LLD),
        )?;
        let rows = range(self.rows, m);
        let cols = range(self.cols, n);
        // SAFETY: the descriptor has been validated above, and the caller guarantees an array of the size that it
        // describes.
        unsafe { slate_core::matrix::wrap(grid, layout, rows, cols, self.array, self.lld as usize) }
            .map_err(|_| Reason::invalid("a descriptor", self.position + 3))
    }
}
