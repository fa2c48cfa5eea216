//! The tests of norm, add, copy and scale, against sums over the elements themselves.

use mpi::collective::SystemOperation;
use slate::{Norm, Scalar};

use crate::Result;
use crate::cli::{Routine, Trans};
use crate::matrices::Number;
use crate::trial::{Measured, Trial, combined, for_each_element, narrow, relative, widen};

/// The greatest of some sizes, or NaN if one is.
fn greatest(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().fold(0.0, |most, size| if size > most || size.is_nan() { size } else { most })
}

pub fn norm<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let ([m, n, _], trans, holder) = (trial.case.sizes, trial.case.trans_a, &mut None);
    let a = trial.operand::<T>(holder, trans.turn((m, n)), trial.elements(0))?;
    let all = |ctx: &slate::Context| {
        [Norm::Max, Norm::One, Norm::Infinity, Norm::Frobenius].map(|which| slate::norm(ctx, which, trans.view(&a)))
    };
    let (found, mut measured) =
        trial.measure::<T, Vec<T::Real>>(4.0 * m as f64 * n as f64, |ctx| all(ctx).into_iter().collect())?;

    if trial.check {
        let (mut most, mut cols, mut rows, mut squares) = (0.0, vec![0.0; n], vec![0.0; m], vec![0.0; n]);
        for_each_element(&a, trans, |i, j, element| {
            let size = element.norm();
            (most, cols[j], rows[i], squares[j]) =
                (size.max(most), cols[j] + size, rows[i] + size, squares[j] + size * size);
        })?;
        let [cols, rows, squares] = [cols, rows, squares].map(|sums| combined(&sums, SystemOperation::sum()));
        let expected = [
            combined(&[most], SystemOperation::max())[0],
            greatest(cols),
            greatest(rows),
            squares.iter().sum::<f64>().sqrt(),
        ];
        let errors = found
            .into_iter()
            .zip(expected)
            .map(|(found, expected)| relative((found.into() - expected).abs(), expected * (m.max(n) as f64).sqrt()));
        measured.errors = vec![greatest(errors)];
    }
    Ok(measured)
}

pub fn add<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let ([m, n, _], trans, [holder_a, holder_b]) = (trial.case.sizes, trial.case.trans_a, &mut [None, None]);
    let (routine, [of_a, of_b]) = (trial.case.routine, [0, 1].map(|seed| trial.elements::<T>(seed)));
    let (alpha, beta) = (narrow::<T>(Number::new(1.5, 0.5)), narrow::<T>(Number::new(-0.75, 0.25)));
    let (alpha, beta) = match routine {
        Routine::Copy => (T::one(), T::zero()),
        Routine::Scale => (T::zero(), beta),
        _ => (alpha, beta),
    };
    let (a, mut b) = (trial.operand(holder_a, trans.turn((m, n)), &of_a)?, trial.operand(holder_b, (m, n), &of_b)?);
    let ((), mut measured) = trial.measure::<T, _>(3.0 * m as f64 * n as f64, |ctx| match routine {
        Routine::Copy => slate::copy(ctx, trans.view(&a), b.view_mut()),
        Routine::Scale => slate::scale(ctx, beta, b.view_mut()),
        _ => slate::add(ctx, alpha, trans.view(&a), beta, b.view_mut()),
    })?;

    if trial.check {
        let [mut error, mut scale] = [0.0; 2];
        for_each_element(&b, Trans::N, |i, j, found| {
            let (row, col) = trans.turn((i, j));
            let seen = if trans == Trans::C { of_a(row, col).conjugate() } else { of_a(row, col) };
            let terms = [widen(alpha) * widen(seen), widen(beta) * widen(of_b(i, j))];
            error += (found - terms[0] - terms[1]).norm_sqr();
            scale += terms[0].norm_sqr() + terms[1].norm_sqr();
        })?;
        let sums = combined(&[error, scale], SystemOperation::sum());
        measured.errors = vec![relative(sums[0], sums[1]).sqrt()];
    }
    Ok(measured)
}
