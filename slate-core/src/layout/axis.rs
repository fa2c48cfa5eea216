//! The block-cyclic distribution of one dimension of a matrix.

use std::ops::Range;

/// The ranks that a dimension is dealt out to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// Nobody: each rank has the whole dimension.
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

    /// The directions of either span.
    pub fn or(self, other: Self) -> Self {
        Self::along(self.has_rows() || other.has_rows(), self.has_cols() || other.has_cols())
    }

    /// The directions of this span that `other` lacks.
    pub(crate) fn without(self, other: Self) -> Self {
        Self::along(self.has_rows() && !other.has_rows(), self.has_cols() && !other.has_cols())
    }
}

/// A rank's place in a `p` x `q` grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Process rows.
    pub p: usize,
    /// Process columns.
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

    /// Which of the owners of `span` this rank is.
    pub fn index(self, span: Span) -> usize {
        match span {
            Span::None => 0,
            Span::Rows => self.row,
            Span::Cols => self.col,
            Span::All => self.row + self.p * self.col,
        }
    }

    /// The ranks reached from this one along `span`, itself included, in the order of their index.
    pub(crate) fn peers(self, span: Span) -> impl Iterator<Item = Self> + Clone {
        let rows = if span.has_rows() { 0..self.p } else { self.row..self.row + 1 };
        let cols = if span.has_cols() { 0..self.q } else { self.col..self.col + 1 };
        cols.flat_map(move |col| rows.clone().map(move |row| Self { row, col, ..self }))
    }

    /// The rank on this one's antidiagonal of the grid that has this `index` along one direction, `span`. It has this one as a partner
    /// too. What ranks hold in copies along the other direction, each can get from a partner: on a square grid, its mirror image.
    pub(crate) fn partner(self, span: Span, index: usize) -> Self {
        let other = |count: usize| (self.row + self.col + self.p * self.q - index) % count;
        match span {
            Span::Rows => Self { row: index, col: other(self.q), ..self },
            _ => Self { row: other(self.p), col: index, ..self },
        }
    }

    /// `len` indices dealt out to `span` in blocks, starting with owner 0.
    pub fn cyclic(self, span: Span, len: usize, block: usize) -> Axis {
        Axis { len, first: block, block, source: 0, span, procs: self.count(span), me: self.index(span) }
    }

    /// The width of a panel in a factorization or a solve of order `n`: the `widest`, halved up to three times. Every rank gets each
    /// panel's diagonal block, `n width` elements in all, and those should be few beside its `n² / √P` of the panels themselves.
    pub(crate) fn panel_width(self, widest: usize, n: usize) -> usize {
        let crowding = 8.0 * ((self.count(Span::All) as f64).sqrt() - 1.0);
        let halved = |times: u32| widest.div_ceil(1 << times);
        (0..3).map(halved).find(|&width| width as f64 * crowding <= n as f64).unwrap_or(halved(3))
    }

    /// `len` indices in one piece for each owner of `span`.
    pub(crate) fn in_pieces(self, span: Span, len: usize) -> Axis {
        self.cyclic(span, len, len.div_ceil(self.count(span)).max(1))
    }

    /// This rank's place in the process row that the first `size` ranks of [`Span::All`] make, if it is one of them.
    pub(crate) fn in_subgrid(self, size: usize) -> Option<Self> {
        Some(Self { p: 1, q: size, row: 0, col: self.index(Span::All) }).filter(|place| place.col < size)
    }

    /// `len` indices that rank `owner` of [`Span::All`] has alone.
    pub(crate) fn single(self, len: usize, owner: usize) -> Axis {
        Axis { source: owner, ..self.cyclic(Span::All, len, len.max(1)) }
    }

    /// The axis that deals the same blocks as `axis` out to all ranks. If that spans the process rows, each block
    /// goes to one of the ranks that already hold it.
    pub(crate) fn refine(self, axis: Axis) -> Axis {
        if axis.procs == self.count(Span::All) {
            return axis;
        }
        Axis { span: Span::All, procs: self.count(Span::All), me: self.index(Span::All), ..axis }
    }
}

/// One dimension: a first block, then equal blocks, dealt out to the owners in turn.
///
/// ```text
/// index   | 0 1 | 2 3 4 | 5 6 7 | 8 9 |    first = 2, block = 3
/// owner   |  1  |   0   |   1   |  0  |    source = 1, procs = 2
/// ```
///
/// An owner stores its indices in order, so any range of indices is a range of its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Indices in all.
    pub len: usize,
    /// The size of the first block.
    pub first: usize,
    /// The size of the later blocks.
    pub block: usize,
    /// The owner of the first block.
    pub source: usize,
    /// Who the owners are.
    pub span: Span,
    /// How many owners there are.
    pub procs: usize,
    /// Which owner this rank is.
    pub me: usize,
}

impl Axis {
    /// `len` indices that every rank has.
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
    pub(crate) fn owner(&self, i: usize) -> usize {
        (self.source + self.block_of(i)) % self.procs
    }

    /// How many indices from `i` on have its owner without a break.
    pub(crate) fn run(&self, i: usize) -> usize {
        if self.procs == 1 { self.len - i } else { self.block_range(self.block_of(i)).end - i }
    }

    /// How many of the later blocks precede the first one of `owner`.
    pub fn turn(&self, owner: usize) -> usize {
        (owner + 2 * self.procs - self.source - 1) % self.procs
    }

    /// How many indices under `i` belong to `owner`: where it stores `i`, if that is its own.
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

    /// Where this rank stores its part of `range`.
    pub fn local(&self, range: Range<usize>) -> Range<usize> {
        self.before(range.start, self.me)..self.before(range.end, self.me)
    }

    /// How many indices this rank has.
    pub fn local_len(&self) -> usize {
        self.before(self.len, self.me)
    }

    /// The most indices that any owner has.
    pub(crate) fn longest(&self) -> usize {
        (0..self.procs).map(|owner| self.before(self.len, owner)).max().unwrap_or(0)
    }

    /// The index that this rank stores at `local`.
    pub fn global(&self, local: usize) -> usize {
        let head = if self.me == self.source { self.first } else { 0 };
        if local < head || self.procs == 1 {
            return local;
        }
        let later = local - head;
        self.first + (later / self.block * self.procs + self.turn(self.me)) * self.block + later % self.block
    }

    /// This rank's indices, in order.
    pub fn owned(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.local_len()).map(move |local| self.global(local))
    }

    /// The indices of `range`, renumbered from 0.
    pub fn sub(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "{range:?} is outside 0..{}", self.len);
        let first = match range.start.checked_sub(self.first) {
            None => self.first - range.start,
            Some(later) => self.block - later % self.block,
        };
        Self { len: range.len(), first, source: self.owner(range.start), ..*self }
    }

    /// The same indices, all with the owner of the first.
    pub(crate) fn with_first_owner(self) -> Self {
        Self { first: self.len.max(1), block: self.len.max(1), ..self }
    }

    /// Whether both axes give every index to the same ranks.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        let key = |a: &Self| (a.procs > 1).then_some((a.span, a.source, a.first.min(a.len), a.block));
        self.len == other.len && key(self) == key(other)
    }

    /// The values that all ranks must share.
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
