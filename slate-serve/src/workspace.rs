//! ScaLAPACK's workspace arguments and workspace queries. A served call does not need the workspace, but a forwarded
//! call does.

use std::ffi::c_int;

use slate::{Grid, Scalar};
use slate_arguments::descriptor::Operand;
use slate_arguments::shared::Shared;
use slate_core::context::Loan;
use slate_core::layout::{Axis, Span};
use slate_core::scalar::{epsilon, real};

use crate::arguments::{Arguments, Output};

/// The lengths of WORK, RWORK and IWORK. The length of an array that the routine does not have is ignored.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub work: usize,
    pub rwork: usize,
    pub iwork: usize,
}

impl Lengths {
    /// Returns the lengths for a routine that has only WORK.
    pub fn of_work(work: usize) -> Self {
        Self { work, rwork: 0, iwork: 0 }
    }

    fn at_least(self, other: Self) -> Self {
        Self { work: self.work.max(other.work), rwork: self.rwork.max(other.rwork), iwork: self.iwork.max(other.iwork) }
    }
}

/// Which workspace arrays follow a routine's WORK argument. RWORK comes before IWORK.
pub struct OtherArrays {
    pub rwork: bool,
    pub iwork: bool,
}

/// Which length arguments make a call a workspace query when they are -1.
pub enum Query {
    ByLwork,
    ByAnyLength,
}

/// A workspace array, and the length that the caller passed for it.
#[derive(Clone, Copy)]
struct WorkArray<E> {
    start: Output<E>,
    len: c_int,
    /// The position of the length in the argument list.
    position: c_int,
}

/// The workspace arguments of a call: WORK, and RWORK and IWORK if the routine has them.
#[derive(Clone, Copy)]
pub struct Workspace<T: Scalar> {
    work: WorkArray<T>,
    rwork: Option<WorkArray<T::Real>>,
    iwork: Option<WorkArray<c_int>>,
    is_query: bool,
}

/// The workspace lengths for a call: the minimum, and the two possible answers to a query.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The minimum on this rank. With less, the call is invalid.
    pub least: Lengths,
    /// The answer to a query if the call will be served. It never exceeds ScaLAPACK's answer, because programs do
    /// 32-bit arithmetic on it.
    pub served: Lengths,
    /// The answer to a query if the call will be forwarded. ScaLAPACK's own answer can be too small for ScaLAPACK
    /// itself.
    pub forwarded: Lengths,
}

/// Which field of [`Needs`] a formula is computing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Least,
    Served,
    Forwarded,
}

/// The block sizes and grid coordinates that appear in ScaLAPACK's workspace formulas.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub mb: usize,
    pub nb: usize,
    pub p: usize,
    pub q: usize,
    /// The cyclic distance from the process row that owns the first block to this rank's process row.
    row_distance: usize,
    /// The cyclic distance from the process column that owns the first block to this rank's process column.
    col_distance: usize,
    pub purpose: Purpose,
}

fn numroc(len: usize, block: usize, distance: usize, procs: usize) -> usize {
    Axis { len, first: block, block, source: 0, span: Span::All, procs, me: distance }.before(len, distance)
}

impl Geometry {
    /// Returns how many of `len` rows this rank owns.
    pub fn rows(&self, len: usize) -> usize {
        numroc(len, self.mb, self.row_distance, self.p)
    }

    /// Returns how many of `len` columns this rank owns.
    pub fn cols(&self, len: usize) -> usize {
        numroc(len, self.nb, self.col_distance, self.q)
    }

    /// Returns the geometry of the rank that owns the first block, which has the most rows and columns.
    pub fn first(self) -> Self {
        Self { row_distance: 0, col_distance: 0, ..self }
    }

    /// Returns the maximum number of `len` rows that a rank would own if all ranks formed one process column.
    pub fn rows_in_one_column(&self, len: usize) -> usize {
        numroc(len, self.mb, 0, self.p * self.q)
    }

    /// Returns how many of `len` rows this rank would own if they were distributed over all ranks with a block size of
    /// 1.
    pub fn rows_among_all(&self, len: usize) -> usize {
        numroc(len, 1, self.row_distance * self.q + self.col_distance, self.p * self.q)
    }

    /// Returns the maximum number of local columns that this rank's process column needs for the transpose of a panel
    /// with `len` rows.
    pub fn transposed_cols(&self, len: usize) -> usize {
        numroc(numroc(len, self.nb, 0, self.q), self.nb, 0, self.lcm_over_q())
    }

    /// Returns `lcm(p, q) / q`.
    pub fn lcm_over_q(&self) -> usize {
        (1..=self.p).find(|times| (times * self.q).is_multiple_of(self.p)).unwrap_or(self.p)
    }

    /// Returns the geometry of the transposed matrix on the transposed grid.
    pub fn t(self) -> Self {
        let Self { mb, nb, p, q, row_distance, col_distance, purpose } = self;
        Self { mb: nb, nb: mb, p: q, q: p, row_distance: col_distance, col_distance: row_distance, purpose }
    }

    /// Returns this geometry with the column block size `nb`.
    pub fn with_column_block(self, nb: usize) -> Self {
        Self { nb, ..self }
    }

    pub fn is_forwarded(&self) -> bool {
        self.purpose == Purpose::Forwarded
    }

    /// Returns `margin` when computing the answer for a forwarded call, and zero otherwise.
    pub fn if_forwarded(&self, margin: usize) -> usize {
        if self.is_forwarded() { margin } else { 0 }
    }

    /// Returns `own`, which is ScaLAPACK's answer to the query, when computing the answer for a served call. Returns
    /// `other` otherwise.
    pub fn if_served(&self, own: usize, other: usize) -> usize {
        if self.purpose == Purpose::Served { own } else { other }
    }
}

impl Needs {
    /// Evaluates `formula` for each [`Purpose`], passing it `sizes`. Returns `None` on all ranks if a size is out of
    /// range, or if a length would overflow ScaLAPACK's 32-bit integers.
    pub fn of<T: Scalar, const N: usize>(
        grid: &Grid,
        a: &Operand<T>,
        sizes: [c_int; N],
        formula: impl Fn(Geometry, [usize; N]) -> Lengths,
    ) -> Option<Self> {
        let blocks = [a.rows.block, a.cols.block];
        // This keeps the products within 64 bits.
        let are_in_range = sizes.iter().chain(&blocks).all(|size| (0..1 << 28).contains(size));
        if !are_in_range || blocks.contains(&0) {
            return None;
        }
        let formula = |geometry: Geometry| formula(geometry, sizes.map(|size| size as usize));
        let [mb, nb] = blocks.map(|block| block as usize);
        let (p, q) = grid.shape();
        let (row, col) = grid.position();
        let row_distance = (row + p - a.rows.first_owner(p)) % p;
        let col_distance = (col + q - a.cols.first_owner(q)) % q;
        let own = Geometry { mb, nb, p, q, row_distance, col_distance, purpose: Purpose::Least };
        let forwarded = formula(Geometry { purpose: Purpose::Forwarded, ..own.first() });
        let fits = |lengths: Lengths| {
            [lengths.work, lengths.rwork, lengths.iwork].iter().all(|&len| len < c_int::MAX as usize - 256)
        };
        let served = |geometry: Geometry| formula(Geometry { purpose: Purpose::Served, ..geometry });
        let least = formula(own);
        (fits(forwarded) && fits(served(own.first()))).then(|| Self {
            least,
            served: served(own).at_least(least),
            forwarded,
        })
    }
}

impl Arguments<'_> {
    /// Reads WORK and the arrays in `others`, each followed by its length.
    pub fn workspace<T: Scalar>(&mut self, others: OtherArrays, query: Query) -> Workspace<T> {
        let work = WorkArray::read(self);
        let rwork = others.rwork.then(|| WorkArray::read(self));
        let iwork = others.iwork.then(|| WorkArray::read(self));
        let is_query = match query {
            Query::ByLwork => work.is_query(),
            Query::ByAnyLength => {
                work.is_query()
                    || rwork.is_some_and(|rwork| rwork.is_query())
                    || iwork.is_some_and(|iwork| iwork.is_query())
            }
        };
        self.is_query = is_query;
        self.shared.push(Shared {
            position: work.position,
            name: "whether the call is a query",
            value: is_query.into(),
        });
        Workspace { work, rwork, iwork, is_query }
    }

    /// Reads WORK and LWORK, for a routine that has no other workspace array with a length argument.
    pub fn work<T: Scalar>(&mut self) -> Workspace<T> {
        self.workspace(OtherArrays { rwork: false, iwork: false }, Query::ByLwork)
    }
}

impl<E> WorkArray<E> {
    fn read(args: &mut Arguments<'_>) -> Self {
        let start = args.output();
        let len = args.value();
        Self { start, len, position: args.position }
    }

    /// Returns whether the length is -1, which marks a workspace query.
    fn is_query(&self) -> bool {
        self.len == -1
    }

    fn short_of(self, least: usize) -> Option<c_int> {
        (i64::from(self.len) < least as i64).then_some(self.position)
    }

    fn elements<'a>(self) -> &'a mut [E] {
        // SAFETY: the array belongs to this call until it returns, and has the length that the caller passed.
        if self.len > 0 { unsafe { std::slice::from_raw_parts_mut(self.start.0, self.len as usize) } } else { &mut [] }
    }
}

impl<T: Scalar> Workspace<T> {
    /// Returns the position of the first length argument that is under the minimum. Returns `None` for a query.
    pub fn short_of(&self, Needs { least, .. }: Needs) -> Option<c_int> {
        self.under(least)
    }

    /// Returns the position of the first length argument that is under `least`. Returns `None` for a query.
    pub fn under(&self, least: Lengths) -> Option<c_int> {
        let work = self.work.short_of(least.work);
        let rwork = self.rwork.and_then(|rwork| rwork.short_of(least.rwork));
        let iwork = self.iwork.and_then(|iwork| iwork.short_of(least.iwork));
        work.or(rwork).or(iwork).filter(|_| !self.is_query)
    }

    /// Writes the lengths for a served call to the first element of each array, as [`Workspace::answer_with`] does.
    pub fn answer(&self, needs: Option<Needs>) {
        self.answer_with(needs.map(|needs| needs.served));
    }

    /// Writes each of `lengths` to the first element of its array. A length that is zero or absent is written as 1. An
    /// array of length zero or less is skipped, unless the call is a query.
    pub fn answer_with(&self, lengths: Option<Lengths>) {
        let lengths = lengths.unwrap_or(Lengths::of_work(0));
        let has_element = |len: c_int| len > 0 || self.is_query;
        if has_element(self.work.len) {
            self.work.start.set(rounded_up(lengths.work.max(1)));
        }
        if let Some(rwork) = self.rwork.filter(|rwork| has_element(rwork.len)) {
            rwork.start.set(rounded_up(lengths.rwork.max(1)));
        }
        if let Some(iwork) = self.iwork.filter(|iwork| has_element(iwork.len)) {
            iwork.start.set(lengths.iwork.max(1) as c_int);
        }
    }

    /// Returns the lengths that the caller has passed.
    pub fn lengths(&self) -> Lengths {
        let [work, rwork, iwork] = [Some(self.work.len), self.rwork.map(|x| x.len), self.iwork.map(|x| x.len)]
            .map(|len| len.unwrap_or(0).max(0) as usize);
        Lengths { work, rwork, iwork }
    }

    /// Returns WORK.
    pub fn work(&mut self) -> &mut [T] {
        self.work.elements()
    }

    /// Offers RWORK and WORK to the library as workspace, so that it can allocate less memory itself.
    pub fn offer(&mut self) -> Loan<'_> {
        Loan::default().and(self.rwork.map_or(&mut [], WorkArray::elements)).and(self.work.elements())
    }
}

/// Converts `len` to a `T`, rounding up if it is not exactly representable.
fn rounded_up<T: Scalar>(len: usize) -> T {
    let exact = len as f64;
    let nearest = real::<T>(len as f64);
    if nearest.parts().0 < exact { real(exact * (1.0 + epsilon::<T>() / 2.0)) } else { nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_precision_answer_is_never_too_small() {
        for len in [24, 25, 27, 30].into_iter().flat_map(|power| (1 << power) - 300..(1 << power) + 300) {
            let answer = rounded_up::<f32>(len);
            assert!(answer as usize >= len && answer.next_down() as usize <= len, "{len}: {answer}");
        }
    }
}
