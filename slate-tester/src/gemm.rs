//! The test of gemm. It checks `C x` against `alpha A (B x) + beta C₀ x` for a random x, with no use of gemm.

use mpi::collective::SystemOperation;
use slate::{Matrix, Norm, Scalar};

use crate::Result;
use crate::cli::Trans;
use crate::matrices::{Number, noise};
use crate::trial::{Measured, Trial, combined, for_each_element, narrow, relative, widen};

pub fn run<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let ([m, n, k], trans) = (trial.case.sizes, [trial.case.trans_a, trial.case.trans_b]);
    let shapes = [trans[0].turn((m, k)), trans[1].turn((k, n)), (m, n)];
    let (alpha, beta) = (narrow::<T>(Number::new(1.5, 0.5)), narrow::<T>(Number::new(-0.75, 0.25)));

    let [holder_a, holder_b, holder_c] = &mut [None, None, None];
    let operand = |holder, index: usize| trial.operand::<T>(holder, shapes[index], trial.elements(index as u64));
    let (a, b, mut c) = (operand(holder_a, 0)?, operand(holder_b, 1)?, operand(holder_c, 2)?);
    let flops = 2.0 * m as f64 * n as f64 * k as f64;
    let ((), mut measured) = trial.measure::<T, _>(flops, |ctx| {
        slate::gemm(ctx, alpha, trans[0].view(&a), trans[1].view(&b), beta, c.view_mut())
    })?;

    if trial.check {
        let before = trial.matrix(shapes[2], trial.elements::<T>(2))?;
        let x: Vec<Number> = (0..n).map(|j| Number::from_polar(1.0, 3.0 * noise(3, j, 0).re)).collect();
        let (product, old, new) =
            (times(&a, trans[0], &times(&b, trans[1], &x)?)?, times(&before, Trans::N, &x)?, times(&c, Trans::N, &x)?);
        let error =
            (0..m).map(|i| (new[i] - widen(alpha) * product[i] - widen(beta) * old[i]).norm_sqr()).sum::<f64>().sqrt();
        let size =
            |matrix: &Matrix<'_, T>| slate::norm(&trial.host, Norm::Frobenius, matrix.view()).map(Into::<f64>::into);
        measured.errors =
            vec![relative(error, widen(alpha).norm() * size(&a)? * size(&b)? + widen(beta).norm() * size(&before)?)];
    }
    if let Some(scalapack) = trial.scalapack {
        let array = |index: usize| trial.array::<T>(shapes[index], trial.elements(index as u64));
        measured.reference_seconds =
            Some(scalapack.gemm(&trial.case, [alpha, beta], [array(0)?, array(1)?, array(2)?])?);
    }
    drop((a, b, c));
    measured.vendor_seconds =
        trial.time_vendor(|| slate_gpu::reference::time_gemm([m, n, k], trial.elements::<T>(0)).map(Some))?;
    Ok(measured)
}

/// The product with a vector that every rank has.
fn times<T: Scalar>(matrix: &Matrix<'_, T>, trans: Trans, x: &[Number]) -> Result<Vec<Number>> {
    let mut terms = vec![Number::ZERO; trans.turn(matrix.shape()).0];
    for_each_element(matrix, trans, |i, j, element| terms[i] += element * x[j])?;
    Ok(combined(&terms, SystemOperation::sum()))
}
