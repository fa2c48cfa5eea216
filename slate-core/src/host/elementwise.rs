//! Elementwise operations, which make one pass over a block: copies, scaling, conversions, norms and rotations.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use std::ops::Range;

use crate::device::{Conversion, Map, Measure, Part, Rotation};
use crate::layout::{Block, Mask, intersect, share};
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, components, magnitude, real};
use crate::tasks::Team;
use crate::tuning::threads::MIN_ELEMENTWISE_CHUNK;

/// Splits `0..len` into chunks, and runs `work` on them on the team's threads. Each index costs a pass over `each`
/// elements, which limits how many chunks are worthwhile.
pub(super) fn split(team: &Team, len: usize, each: usize, work: impl Fn(Range<usize>) + Send + Sync + 'static) {
    let chunks = (len * each / MIN_ELEMENTWISE_CHUNK).clamp(1, 2 * team.threads() - 1).min(len);
    team.submit(chunks, move |chunk| work(share(len, chunk, chunks)));
}

/// Returns the subrange of `rows` that `mask` keeps in column `j`, and that part of the column.
fn kept<T>(a: Block<T>, mask: &Mask, rows: &Range<usize>, j: usize) -> (Range<usize>, Block<T>) {
    let rows = intersect(rows, &mask.rows_of(j));
    (rows.clone(), a.sub(rows, j..j + 1))
}

pub(super) fn map<T: Scalar>(team: &Team, a: Block<T>, mask: Mask, map: Map<T>) {
    split(team, a.cols(), a.rows(), move |cols| {
        for j in cols {
            // SAFETY: the operation owns its blocks, and each chunk writes only its own columns.
            let column = unsafe { kept(a, &mask, &(0..a.rows()), j).1.col_mut(0) };
            match map {
                Map::Fill(value) => column.fill(value),
                Map::Scale(factor) => column.iter_mut().for_each(|x| *x *= factor),
                Map::RealPart => column.iter_mut().for_each(|x| *x = real(x.parts().0)),
            }
        }
    });
}

pub(super) fn scale_columns<T: Scalar>(team: &Team, a: Block<T>, factors: Block<T>) {
    let stored = a.stored();
    // SAFETY: the operation owns its blocks, and each chunk writes only its own columns.
    split(team, stored.cols(), stored.rows(), move |cols| unsafe {
        let factors = factors.col(0);
        dispatch!(|_simd| for j in cols {
            let column = stored.col_mut(j).iter_mut();
            if a.is_transposed() {
                column.zip(factors).for_each(|(x, &factor)| *x *= factor);
            } else {
                let factor = factors[j];
                column.for_each(|x| *x *= factor);
            }
        });
    });
}

pub(super) fn scale_elements<T: Scalar>(team: &Team, a: Block<T>, factors: Block<T>) {
    // SAFETY: the operation owns its blocks, and each chunk writes only its own columns.
    split(team, a.cols(), a.rows(), move |cols| unsafe {
        dispatch!(|_simd| for j in cols {
            a.col_mut(j).iter_mut().zip(factors.col(j)).for_each(|(x, &factor)| *x *= factor);
        });
    });
}

pub(super) fn convert<T: Scalar>(
    team: &Team,
    a: Block<T>,
    single: Block<f32>,
    mask: Mask,
    factor: f64,
    conversion: Conversion,
) {
    // SAFETY: the operation owns its blocks, and each chunk writes only its own columns.
    split(team, a.cols(), a.rows(), move |cols| unsafe {
        for j in cols {
            let (rows, column) = kept(a, &mask, &(0..a.rows()), j);
            let pairs =
                column.reals().col_mut(0).iter_mut().zip(&mut single.col_mut(j)[rows.start * components::<T>()..]);
            if conversion == Conversion::ToSingle {
                pairs.for_each(|(wide, narrow)| *narrow = (factor * (*wide).into()) as f32);
            } else {
                pairs.for_each(|(wide, narrow)| *wide = real(factor * f64::from(*narrow)));
            }
        }
    });
}

pub(super) fn widen<T: Scalar>(team: &Team, from: Block<T::Real>, to: Block<T>) {
    // SAFETY: the operation owns its blocks, and each chunk writes only its own columns.
    split(team, to.cols(), to.rows(), move |cols| unsafe {
        for j in cols {
            to.col_mut(j).iter_mut().zip(from.col(j)).for_each(|(to, &from)| *to = T::from_reals(from, real(0.0)));
        }
    });
}

pub(super) fn measure<T: Scalar>(team: &Team, a: Block<T>, mask: Mask, part: Part, measure: Measure, out: Block<f64>) {
    let size = move |x: T| if part == Part::Real { x.parts().0.abs() } else { magnitude(x) };
    match measure {
        // The sizes are compared as bit patterns. NaN is then greater than every number, so it propagates.
        Measure::Max => fold(team, a, mask, out, move |x| size(x).to_bits(), u64::max),
        Measure::Sum => fold(team, a, mask, out, size, |sum, size| sum + size),
        Measure::Squares(factor) => {
            let of_imaginary = T::IS_COMPLEX && part == Part::Whole;
            let square = move |x: T| {
                let (re, im) = x.parts();
                (re * factor).powi(2) + if of_imaginary { (im * factor).powi(2) } else { 0.0 }
            };
            fold(team, a, mask, out, square, |sum, square| sum + square)
        }
    }
}

/// Reduces each column j of `a` into `out[j]`, by applying `join` to the `term` of each element that `mask` keeps. The
/// bits of `out[j]` are interpreted as a `Total`.
fn fold<T: Scalar, Total: Copy + Default + Send + Sync + 'static>(
    team: &Team,
    a: Block<T>,
    mask: Mask,
    out: Block<f64>,
    term: impl Fn(T) -> Total + Send + Sync + 'static,
    join: impl Fn(Total, Total) -> Total + Send + Sync + 'static,
) {
    /// The number of partial totals for a column, which is enough to fill the vector registers.
    const LANES: usize = 16;
    let out = out.cast::<Total>();
    // SAFETY: the operation owns its blocks, `a` is only read, and each chunk writes only its own elements of `out`.
    split(team, a.cols(), a.rows(), move |part| unsafe {
        let totals = out.row_range(part.clone()).col_mut(0);
        dispatch!(|_simd| if a.is_transposed() {
            for j in 0..a.rows() {
                let (rows, column) = kept(a.stored(), &mask.t(), &part, j);
                for (total, &x) in totals[rows.start - part.start..].iter_mut().zip(column.col(0)) {
                    *total = join(*total, term(x));
                }
            }
        } else {
            for (j, total) in part.zip(totals) {
                let (chunks, rest) = kept(a, &mask, &(0..a.rows()), j).1.col(0).as_chunks::<LANES>();
                let mut lanes = [Total::default(); LANES];
                for chunk in chunks {
                    for (lane, &x) in lanes.iter_mut().zip(chunk) {
                        *lane = join(*lane, term(x));
                    }
                }
                *total = rest.iter().map(|&x| term(x)).chain(lanes).fold(*total, &join);
            }
        });
    });
}

pub(super) fn rotate<T: Scalar>(team: &Team, a: Block<T>, rotations: Vec<Rotation>) {
    split(team, a.rows(), 2 * rotations.len(), move |rows| {
        let a = a.row_range(rows);
        for &Rotation { x, y, c, s } in &rotations {
            let c = real::<T>(c);
            let s = real::<T>(s);
            // SAFETY: the operation owns `a`, each chunk has its own rows, and a rotation's two columns are different.
            for (x, y) in unsafe { a.col_mut(x).iter_mut().zip(a.col_mut(y)) } {
                (*x, *y) = (c * *x + s * *y, c * *y - s * *x);
            }
        }
    });
}
