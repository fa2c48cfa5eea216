//! ScaLAPACK's workspace arguments. No routine here depends on them, but ScaLAPACK does if a call is forwarded.

use std::ffi::c_int;

use slate::{Grid, Scalar};
use slate_arguments::descriptor::Operand;
use slate_arguments::shared::Shared;
use slate_core::context::Loan;
use slate_core::layout::{Axis, Span};
use slate_core::scalar::{epsilon, real};

use crate::arguments::{Arguments, Output};

/// The lengths of the three arrays. That of an array which the routine lacks means nothing.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub work: usize,
    pub rwork: usize,
    pub iwork: usize,
}

impl Lengths {
    /// For a routine that has only WORK.
    pub fn of_work(work: usize) -> Self {
        Self { work, rwork: 0, iwork: 0 }
    }

    fn at_least(self, other: Self) -> Self {
        Self { work: self.work.max(other.work), rwork: self.rwork.max(other.rwork), iwork: self.iwork.max(other.iwork) }
    }
}

/// The arrays that follow a routine's WORK, in this order.
pub struct OtherArrays {
    pub rwork: bool,
    pub iwork: bool,
}

/// Where a length of -1 makes a call a query.
pub enum Query {
    ByLwork,
    ByAnyLength,
}

/// An array, and the length that the caller gives for it.
#[derive(Clone, Copy)]
struct WorkArray<E> {
    start: Output<E>,
    len: c_int,
    /// The length's, among the arguments.
    position: c_int,
}

/// Those of the three arrays that a routine has.
pub struct Workspace<T: Scalar> {
    work: WorkArray<T>,
    rwork: Option<WorkArray<T::Real>>,
    iwork: Option<WorkArray<c_int>>,
    is_query: bool,
}

/// The workspace that a call asks for.
#[derive(Clone, Copy)]
pub struct Needs {
    /// With less on this rank, the call is invalid.
    pub least: Lengths,
    /// What a query answers if the call will be served. It is never more than ScaLAPACK answers, since programs compute with it
    /// in 32 bits.
    pub served: Lengths,
    /// What a query answers if the call will be forwarded. ScaLAPACK's own answer can be too small for it.
    pub ample: Lengths,
}

/// Which of the [`Needs`] a formula is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Least,
    Served,
    Ample,
}

/// The terms of ScaLAPACK's formulas.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub mb: usize,
    pub nb: usize,
    pub p: usize,
    pub q: usize,
    /// How many process rows lie between the first block's and this rank's.
    row_distance: usize,
    /// How many process columns do.
    col_distance: usize,
    pub purpose: Purpose,
}

fn numroc(len: usize, block: usize, distance: usize, procs: usize) -> usize {
    Axis { len, first: block, block, source: 0, span: Span::All, procs, me: distance }.before(len, distance)
}

impl Geometry {
    /// This rank's rows, of so many.
    pub fn rows(&self, len: usize) -> usize {
        numroc(len, self.mb, self.row_distance, self.p)
    }

    /// Its columns.
    pub fn cols(&self, len: usize) -> usize {
        numroc(len, self.nb, self.col_distance, self.q)
    }

    /// The same on the rank that has the most.
    pub fn first(self) -> Self {
        Self { row_distance: 0, col_distance: 0, ..self }
    }

    /// The most rows that a rank has if all ranks are in one process column.
    pub fn rows_in_one_column(&self, len: usize) -> usize {
        numroc(len, self.mb, 0, self.p * self.q)
    }

    /// This rank's rows, of so many, if they are dealt out one by one to all ranks.
    pub fn rows_among_all(&self, len: usize) -> usize {
        numroc(len, 1, self.row_distance * self.q + self.col_distance, self.p * self.q)
    }

    /// The most columns that this rank's process column has of a transposed panel with `len` rows.
    pub fn transposed_cols(&self, len: usize) -> usize {
        numroc(numroc(len, self.nb, 0, self.q), self.nb, 0, self.lcm_over_q())
    }

    /// The least common multiple of the grid's sides, divided by its columns.
    pub fn lcm_over_q(&self) -> usize {
        (1..=self.p).find(|times| (times * self.q).is_multiple_of(self.p)).unwrap_or(self.p)
    }

    /// The geometry of the transposed matrix on the transposed grid.
    pub fn t(self) -> Self {
        let Self { mb, nb, p, q, row_distance, col_distance, purpose } = self;
        Self { mb: nb, nb: mb, p: q, q: p, row_distance: col_distance, col_distance: row_distance, purpose }
    }

    /// The geometry of a matrix that differs in the width of its blocks.
    pub fn with_column_block(self, nb: usize) -> Self {
        Self { nb, ..self }
    }

    pub fn is_ample(&self) -> bool {
        self.purpose == Purpose::Ample
    }

    /// `margin` for a call that will be forwarded, and else nothing.
    pub fn spare(&self, margin: usize) -> usize {
        if self.is_ample() { margin } else { 0 }
    }

    /// ScaLAPACK's `own` answer for the query of a call that will be served, and else `other`.
    pub fn if_served(&self, own: usize, other: usize) -> usize {
        if self.purpose == Purpose::Served { own } else { other }
    }
}

impl Needs {
    /// `None`, alike on all ranks, if that is more than ScaLAPACK's integers count. `sizes` are those that the `formula` uses.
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
        let ample = formula(Geometry { purpose: Purpose::Ample, ..own.first() });
        let fits = |lengths: Lengths| {
            [lengths.work, lengths.rwork, lengths.iwork].iter().all(|&len| len < c_int::MAX as usize - 256)
        };
        let served = |geometry: Geometry| formula(Geometry { purpose: Purpose::Served, ..geometry });
        let least = formula(own);
        (fits(ample) && fits(served(own.first()))).then(|| Self { least, served: served(own).at_least(least), ample })
    }
}

impl Arguments<'_> {
    /// WORK and the `others`, each with its length.
    pub fn workspace<T: Scalar>(&mut self, others: OtherArrays, query: Query) -> Workspace<T> {
        let work = WorkArray::read(self);
        let rwork = others.rwork.then(|| WorkArray::read(self));
        let iwork = others.iwork.then(|| WorkArray::read(self));
        let is_query = match query {
            Query::ByLwork => work.asks(),
            Query::ByAnyLength => {
                work.asks() || rwork.is_some_and(WorkArray::asks) || iwork.is_some_and(WorkArray::asks)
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

    /// WORK and LWORK, of a routine that has no other arrays with lengths.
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

    /// Whether its length is that of a query.
    fn asks(self) -> bool {
        self.len == -1
    }

    fn short_of(self, least: usize) -> Option<c_int> {
        (self.len < least as c_int).then_some(self.position)
    }

    fn elements<'a>(self) -> &'a mut [E] {
        // SAFETY: the caller has given the array to the call, and it is as long as it says.
        if self.len > 0 { unsafe { std::slice::from_raw_parts_mut(self.start.0, self.len as usize) } } else { &mut [] }
    }
}

impl<T: Scalar> Workspace<T> {
    /// The position of the first length that is too small.
    pub fn short_of(&self, Needs { least, .. }: Needs) -> Option<c_int> {
        let work = self.work.short_of(least.work);
        let rwork = self.rwork.and_then(|rwork| rwork.short_of(least.rwork));
        let iwork = self.iwork.and_then(|iwork| iwork.short_of(least.iwork));
        work.or(rwork).or(iwork).filter(|_| !self.is_query)
    }

    /// Puts the lengths that a served call asks for in the first element of each array that has one.
    pub fn answer(&self, needs: Option<Needs>) {
        self.answer_with(needs.map(|needs| needs.served));
    }

    /// Puts these lengths, or 1 where they are less or absent, in the first element of each array that has one.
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

    /// Offers RWORK and WORK to the library, in place of memory of its own.
    pub fn lend(&mut self) -> Loan<'_> {
        Loan::default().and(self.rwork.map_or(&mut [], WorkArray::elements)).and(self.work.elements())
    }
}

/// The least element that is no less than `len`.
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
