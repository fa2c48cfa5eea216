//! Triangles and bands of a distributed matrix, as they look in one rank's storage.

use std::ops::Range;

use super::{Axis, Block, intersect};

/// The elements (i, j) with `lowest <= i - j <= highest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Band {
    /// The least `i - j`.
    pub lowest: i64,
    /// The greatest `i - j`.
    pub highest: i64,
}

/// The offset of an unbounded edge of a band. It is beyond any index, and adding to it does not overflow.
const FAR: i64 = i64::MAX / 2;

impl Band {
    /// Every element.
    pub const ALL: Self = Self { lowest: -FAR, highest: FAR };
    /// The lower triangle, including the diagonal.
    pub const LOWER: Self = Self { lowest: 0, highest: FAR };
    /// The strictly lower triangle.
    pub(crate) const BELOW: Self = Self { lowest: 1, highest: FAR };
    /// The upper triangle, including the diagonal.
    pub(crate) const UPPER: Self = Self { lowest: -FAR, highest: 0 };
    /// The strictly upper triangle.
    pub(crate) const ABOVE: Self = Self { lowest: -FAR, highest: -1 };
    /// The diagonal.
    pub(crate) const DIAGONAL: Self = Self { lowest: 0, highest: 0 };

    /// Returns the band that these elements form in the transposed matrix.
    pub fn t(self) -> Self {
        Self { lowest: -self.highest, highest: -self.lowest }
    }

    /// Returns this band in the indices of the submatrix that starts at (`row`, `col`).
    pub fn from(self, row: usize, col: usize) -> Self {
        let moved = |edge: i64| if edge.abs() == FAR { edge } else { edge + col as i64 - row as i64 };
        Self { lowest: moved(self.lowest), highest: moved(self.highest) }
    }

    /// Returns the range of rows in which the columns `cols` meet the band, in a matrix that has `rows` rows.
    pub(crate) fn reach(self, rows: usize, cols: Range<usize>) -> Range<usize> {
        Mask { rows: Axis::whole(rows), cols: Axis::whole(cols.end), band: self }.rows_of_any(cols)
    }
}

/// The local elements of a distributed matrix that lie in a band. In the local array they form a staircase.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    /// How the matrix's rows are distributed.
    pub rows: Axis,
    /// How the matrix's columns are distributed.
    pub cols: Axis,
    /// The band, in global indices.
    pub band: Band,
}

impl Mask {
    /// The mask that keeps all of `a`.
    pub fn everything<T>(a: Block<T>) -> Self {
        Self { rows: Axis::whole(a.rows()), cols: Axis::whole(a.cols()), band: Band::ALL }
    }

    /// Returns the mask that keeps these elements in the transposed matrix.
    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, band: self.band.t() }
    }

    /// Whether the mask keeps every element.
    pub fn is_all(&self) -> bool {
        self.band == Band::ALL
    }

    /// Returns the local rows that are kept in local column `col`. Neither end of the range decreases as `col` grows.
    #[inline]
    pub(crate) fn rows_of(&self, col: usize) -> Range<usize> {
        if self.is_all() {
            return 0..usize::MAX;
        }
        let j = self.cols.global(col) as i64;
        let row = |offset: i64| (j + offset).clamp(0, self.rows.len as i64) as usize;
        self.rows.local(row(self.band.lowest)..row(self.band.highest + 1))
    }

    /// Returns a range of local rows that contains every kept element of the local columns `cols`.
    #[inline]
    pub(crate) fn rows_of_any(&self, cols: Range<usize>) -> Range<usize> {
        if cols.is_empty() {
            return 0..0;
        }
        self.rows_of(cols.start).start..self.rows_of(cols.end - 1).end.min(self.rows.local_len())
    }

    /// Estimates the number of kept local elements, from a sample of the columns.
    pub(crate) fn area(&self) -> f64 {
        const SAMPLES: usize = 8;
        let rows = 0..self.rows.local_len();
        let cols = self.cols.local_len();
        let samples = cols.min(SAMPLES);
        let kept =
            (0..samples).map(|index| intersect(&rows, &self.rows_of((2 * index + 1) * cols / (2 * samples))).len());
        kept.sum::<usize>() as f64 * cols as f64 / samples.max(1) as f64
    }

    /// Among the first `rows` local rows, returns those in which some of the local columns `cols` are kept, and those
    /// in which all are. The second range lies within the first, even if it is empty.
    pub fn kept_rows(&self, cols: Range<usize>, rows: usize) -> [Range<usize>; 2] {
        let [left, right] = [cols.start, cols.end - 1].map(|col| self.rows_of(col));
        let some = left.start.min(rows)..right.end.min(rows);
        let start = right.start.min(some.end);
        [some, start..left.end.min(rows).max(start)]
    }
}
