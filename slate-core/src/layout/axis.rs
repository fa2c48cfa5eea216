//! The block-cyclic distribution of one dimension of a matrix.

use std::ops::Range;

/// The directions of the process grid over which a dimension is distributed. The *owners* of a span are its distinct
/// positions: the process rows, the process columns, or all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// Not distributed: every rank holds the whole dimension.
    None,
    /// The grid's process rows.
    Rows,
    /// The grid's process columns.
    Cols,
    /// All ranks, numbered down the columns of the grid.
    All,
}

impl Span {
    /// The span whose owners differ by process row, by process column, or both.
    fn along(rows: bool, cols: bool) -> Self {
        match (rows, cols) {
            (false, false) => Self::None,
            (true, false) => Self::Rows,
            (false, true) => Self::Cols,
            (true, true) => Self::All,
        }
    }

    /// Whether owners differ by process row.
    pub(crate) fn has_rows(self) -> bool {
        matches!(self, Self::Rows | Self::All)
    }

    /// Whether owners differ by process column.
    pub(crate) fn has_cols(self) -> bool {
        matches!(self, Self::Cols | Self::All)
    }

    /// Returns the span that has the directions of both spans.
    pub fn or(self, other: Self) -> Self {
        Self::along(self.has_rows() || other.has_rows(), self.has_cols() || other.has_cols())
    }

    /// The directions of this span that `other` lacks.
    pub(crate) fn without(self, other: Self) -> Self {
        Self::along(self.has_rows() && !other.has_rows(), self.has_cols() && !other.has_cols())
    }
}

/// A rank's position in a `p` x `q` grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The number of process rows.
    pub p: usize,
    /// The number of process columns.
    pub q: usize,
    /// The rank's process row.
    pub row: usize,
    /// The rank's process column.
    pub col: usize,
}

impl Place {
    /// How many owners `span` has.
    pub fn count(self, span: Span) -> usize {
        (if span.has_rows() { self.p } else { 1 }) * (if span.has_cols() { self.q } else { 1 })
    }

    /// Returns this rank's owner index in `span`.
    pub fn index(self, span: Span) -> usize {
        match span {
            Span::None => 0,
            Span::Rows => self.row,
            Span::Cols => self.col,
            Span::All => self.row + self.p * self.col,
        }
    }

    /// Returns the ranks that differ from this rank only along `span`, including this rank, in order of their index.
    pub(crate) fn peers(self, span: Span) -> impl Iterator<Item = Self> + Clone {
        let rows = if span.has_rows() { 0..self.p } else { self.row..self.row + 1 };
        let cols = if span.has_cols() { 0..self.q } else { self.col..self.col + 1 };
        cols.flat_map(move |col| rows.clone().map(move |row| Self { row, col, ..self }))
    }

    /// Returns the rank on this rank's antidiagonal of the grid whose index along `span` is `index`. `span` must be
    /// `Rows` or `Cols`. Being partners is mutual.
    ///
    /// Data that is distributed along `span`, and replicated along the other direction, can be fetched entirely from
    /// partners. On a square grid, transposing a panel needs only the partner at the transposed position.
    pub(crate) fn partner(self, span: Span, index: usize) -> Self {
        let other = |count: usize| (self.row + self.col + self.p * self.q - index) % count;
        match span {
            Span::Rows => Self { row: index, col: other(self.q), ..self },
            _ => Self { row: other(self.p), col: index, ..self },
        }
    }

    /// Returns the block-cyclic distribution of `len` indices over `span`, starting with owner 0.
    pub fn cyclic(self, span: Span, len: usize, block: usize) -> Axis {
        Axis { len, first: block, block, source: 0, span, procs: self.count(span), me: self.index(span) }
    }

    /// Returns the panel width for a factorization or a solve of order `n`: `widest`, halved up to three times.
    ///
    /// Every rank receives each panel's diagonal block, which is `n * width` elements in total. That should be small
    /// compared with the `n² / √P` elements that a rank receives of the panels themselves.
    pub(crate) fn panel_width(self, widest: usize, n: usize) -> usize {
        let crowding = 8.0 * ((self.count(Span::All) as f64).sqrt() - 1.0);
        let halved = |times: u32| widest.div_ceil(1 << times);
        (0..3).map(halved).find(|&width| width as f64 * crowding <= n as f64).unwrap_or(halved(3))
    }

    /// Returns the distribution of `len` indices that gives each owner of `span` one contiguous block.
    #[inline(never)]
    pub(crate) fn in_pieces(self, span: Span, len: usize) -> Axis {
        self.cyclic(span, len, len.div_ceil(self.count(span)).max(1))
    }

    /// Returns this rank's position in the 1 x `size` grid of the first `size` ranks of [`Span::All`], or `None` if it
    /// is not one of them.
    pub(crate) fn in_subgrid(self, size: usize) -> Option<Self> {
        Some(Self { p: 1, q: size, row: 0, col: self.index(Span::All) }).filter(|place| place.col < size)
    }

    /// Returns the distribution that puts all `len` indices on one rank, whose index in [`Span::All`] is `owner`.
    pub(crate) fn single(self, len: usize, owner: usize) -> Axis {
        Axis { source: owner, ..self.cyclic(Span::All, len, len.max(1)) }
    }

    /// Returns the axis that distributes the blocks of `axis` over all ranks. If `axis` spans the process rows, each
    /// block goes to one of the ranks that already hold it.
    #[inline(never)]
    pub(crate) fn refine(self, axis: Axis) -> Axis {
        if axis.procs == self.count(Span::All) {
            return axis;
        }
        Axis { span: Span::All, procs: self.count(Span::All), me: self.index(Span::All), ..axis }
    }
}

/// The block-cyclic distribution of one dimension: a first block, and then blocks of equal size, assigned to the owners
/// in turn.
///
/// ```text
/// index   | 0 1 | 2 3 4 | 5 6 7 | 8 9 |    first = 2, block = 3
/// owner   |  1  |   0   |   1   |  0  |    source = 1, procs = 2
/// ```
///
/// An owner stores its indices in order, so any range of indices is a range of its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The global length of the dimension.
    pub len: usize,
    /// The size of the first block.
    pub first: usize,
    /// The size of the later blocks.
    pub block: usize,
    /// The owner of the first block.
    pub source: usize,
    /// The directions of the grid over which the blocks are distributed.
    pub span: Span,
    /// How many owners there are.
    pub procs: usize,
    /// This rank's owner index.
    pub me: usize,
}

impl Axis {
    /// Returns the axis of `len` indices that are replicated on every rank.
    pub(crate) fn whole(len: usize) -> Self {
        Self { len, first: len.max(1), block: len.max(1), source: 0, span: Span::None, procs: 1, me: 0 }
    }

    /// The block that holds index `i`.
    pub(crate) fn block_of(&self, i: usize) -> usize {
        if i < self.first { 0 } else { 1 + (i - self.first) / self.block }
    }

    /// How many blocks there are.
    pub fn blocks(&self) -> usize {
        if self.len == 0 { 0 } else { self.block_of(self.len - 1) + 1 }
    }

    /// The indices of block `k`.
    pub(crate) fn block_range(&self, k: usize) -> Range<usize> {
        let end = |k: usize| self.first.saturating_add(k.saturating_mul(self.block)).min(self.len);
        (if k == 0 { 0 } else { end(k - 1) })..end(k)
    }

    /// The owner of index `i`.
    pub fn owner(&self, i: usize) -> usize {
        (self.source + self.block_of(i)) % self.procs
    }

    /// Returns how many consecutive indices, starting at `i`, have the same owner as `i`.
    pub fn run(&self, i: usize) -> usize {
        if self.procs == 1 { self.len - i } else { self.block_range(self.block_of(i)).end - i }
    }

    /// Returns how many blocks, not counting block 0, come before the first such block that `owner` has.
    pub fn turn(&self, owner: usize) -> usize {
        (owner + 2 * self.procs - self.source - 1) % self.procs
    }

    /// Returns how many of the indices below `i` belong to `owner`. If `owner` has `i`, this is the local index of `i`.
    pub fn before(&self, i: usize, owner: usize) -> usize {
        if self.procs == 1 {
            return i;
        }
        let head = if owner == self.source { i.min(self.first) } else { 0 };
        let later = i.saturating_sub(self.first);
        let blocks = later / self.block;
        let turn = self.turn(owner);
        let last_round = match turn.cmp(&(blocks % self.procs)) {
            std::cmp::Ordering::Less => self.block,
            std::cmp::Ordering::Equal => later % self.block,
            std::cmp::Ordering::Greater => 0,
        };
        head + blocks / self.procs * self.block + last_round
    }

    /// Returns the local indices of this rank's part of the global `range`.
    pub fn local(&self, range: Range<usize>) -> Range<usize> {
        self.before(range.start, self.me)..self.before(range.end, self.me)
    }

    /// How many indices this rank has.
    pub fn local_len(&self) -> usize {
        self.before(self.len, self.me)
    }

    /// Returns the largest local length of any owner.
    #[inline(never)]
    pub(crate) fn longest(&self) -> usize {
        // No owner has more than the owner of the first block, or the owner of the second.
        self.before(self.len, self.source).max(self.before(self.len, (self.source + 1) % self.procs))
    }

    /// Returns how many times the average local length the longest is.
    pub(crate) fn imbalance(&self) -> f64 {
        ((self.longest() * self.procs) as f64 / self.len.max(1) as f64).max(1.0)
    }

    /// Converts one of this rank's local indices to the global index.
    pub fn global(&self, local: usize) -> usize {
        let head = if self.me == self.source { self.first } else { 0 };
        if local < head || self.procs == 1 {
            return local;
        }
        let later = local - head;
        self.first + (later / self.block * self.procs + self.turn(self.me)) * self.block + later % self.block
    }

    /// Returns this rank's global indices, in ascending order.
    pub fn owned(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.local_len()).map(move |local| self.global(local))
    }

    /// Returns the distribution of the indices in `range`, renumbered from 0.
    #[inline(never)]
    pub fn sub(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "{range:?} is outside 0..{}", self.len);
        let first = match range.start.checked_sub(self.first) {
            None => self.first - range.start,
            Some(later) => self.block - later % self.block,
        };
        Self { len: range.len(), first, source: self.owner(range.start), ..*self }
    }

    /// Returns the axis that assigns all the indices to the owner of index 0.
    pub(crate) fn with_first_owner(self) -> Self {
        Self { first: self.len.max(1), block: self.len.max(1), ..self }
    }

    /// Whether both axes give every index to the same ranks.
    #[inline(never)]
    pub(crate) fn matches(&self, other: &Self) -> bool {
        let key = |a: &Self| (a.procs > 1).then_some((a.span, a.source, a.first.min(a.len), a.block));
        self.len == other.len && key(self) == key(other)
    }

    /// Returns the fields that must be equal on all ranks, for hashing.
    pub(crate) fn signature(&self) -> impl std::hash::Hash + use<> {
        (self.len, self.first, self.block, self.source, self.span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_agree_with_dealing_blocks_out_one_by_one() {
        let cases = ((0..60usize, 1..9usize, 1..7usize, 1..6usize), [0..60usize, 0..60, 0..60]);
        slate_testkit::for_cases(300, cases, |((len, first, block, procs), [source, me, start])| {
            let source = source % procs;
            let me = me % procs;
            let start = start.min(len);
            let sizes = std::iter::once(first).chain(std::iter::repeat(block));
            let dealt = sizes.enumerate().flat_map(|(k, size)| vec![(source + k) % procs; size]);
            let owners: Vec<usize> = dealt.take(len).skip(start).collect();

            let axis = Axis { len, first, block, source, span: Span::Rows, procs, me }.sub(start..len);
            let mine: Vec<usize> = (0..axis.len).filter(|&i| owners[i] == me).collect();
            assert_eq!(axis.owned().collect::<Vec<_>>(), mine);
            for (i, &owner) in owners.iter().enumerate() {
                assert_eq!(axis.owner(i), owner);
                assert_eq!(axis.before(i, me), mine.partition_point(|&k| k < i));
                assert!(owners[i..i + axis.run(i)].iter().all(|&next| next == owner));
            }
        });
    }
}
