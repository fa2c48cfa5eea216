//! ScaLAPACK's workspace arguments. No routine here depends on them, but a query's answer must do for ScaLAPACK too.

use std::ffi::c_int;

use slate::{Grid, Scalar};
use slate_core::context::Loan;
use slate_core::layout::{Axis, Span};
use slate_core::scalar::{epsilon, real};

use crate::arguments::{Arguments, Output};
use crate::descriptor::Operand;
use crate::shared::Shared;

/// The lengths of WORK, RWORK and IWORK.
pub type Lengths = [usize; 3];

/// Those of the three arrays that a routine has, with their lengths.
pub struct Workspace<T: Scalar> {
    work: (Output<T>, c_int),
    rwork: Option<(Output<T::Real>, c_int)>,
    iwork: Option<(Output<c_int>, c_int)>,
    is_query: bool,
}

/// What ScaLAPACK would need for a call.
#[derive(Clone, Copy)]
pub struct Needs {
    /// With less on this rank, it reports an error.
    pub least: Lengths,
    /// What a query answers. ScaLAPACK's own answer can be too small for it.
    pub ample: Lengths,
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
    /// Whether the formula is for a query's answer.
    pub is_ample: bool,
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

    /// `margin` for a query's answer, and else nothing.
    pub fn spare(&self, margin: usize) -> usize {
        if self.is_ample { margin } else { 0 }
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
        let own = Geometry { mb, nb, p, q, row_distance, col_distance, is_ample: false };
        let ample = formula(Geometry { is_ample: true, ..own.first() });
        ample.iter().all(|&len| len < c_int::MAX as usize - 256).then(|| Self { least: formula(own), ample })
    }
}

impl Arguments<'_> {
    /// WORK, and RWORK and IWORK if the routine has them, each with its length. A length of -1 in any of the first
    /// `asking` of those three makes the call a query.
    pub fn workspace<T: Scalar>(&mut self, [has_rwork, has_iwork]: [bool; 2], asking: usize) -> Workspace<T> {
        let work = (self.output(), self.value());
        let position = self.position;
        let rwork = has_rwork.then(|| (self.output(), self.value()));
        let iwork = has_iwork.then(|| (self.output(), self.value()));
        let mut workspace = Workspace { work, rwork, iwork, is_query: false };
        workspace.is_query = workspace.given()[..asking].contains(&Some(-1));
        self.is_query = workspace.is_query;
        self.shared.push(Shared { position, name: "whether the call is a query", value: self.is_query.into() });
        workspace
    }
}

impl<T: Scalar> Workspace<T> {
    fn given(&self) -> [Option<c_int>; 3] {
        [Some(self.work.1), self.rwork.map(|(_, len)| len), self.iwork.map(|(_, len)| len)]
    }

    pub fn is_short_of(&self, needs: Needs) -> bool {
        !self.is_query
            && self.given().into_iter().zip(needs.least).any(|(len, least)| len.is_some_and(|len| len < least as c_int))
    }

    /// Puts the lengths to allocate in the first element of each array that has one.
    pub fn answer(&self, needs: Option<Needs>) {
        let [work, rwork, iwork] = needs.map_or([1; 3], |needs| needs.ample).map(|len| len.max(1));
        let exists = |len: c_int| len > 0 || self.is_query;
        if exists(self.work.1) {
            self.work.0.set(rounded_up(work));
        }
        self.rwork.filter(|array| exists(array.1)).inspect(|array| array.0.set(rounded_up(rwork)));
        self.iwork.filter(|array| exists(array.1)).inspect(|array| array.0.set(iwork as c_int));
    }

    pub fn lend(&mut self) -> Loan<'_> {
        fn elements<'a, U>((array, len): (Output<U>, c_int)) -> &'a mut [U] {
            // SAFETY: the caller has given the array to the call, and it is as long as it says.
            if len > 0 { unsafe { std::slice::from_raw_parts_mut(array.0, len as usize) } } else { &mut [] }
        }
        Loan::default().and(self.rwork.map_or(&mut [], elements)).and(elements(self.work))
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
