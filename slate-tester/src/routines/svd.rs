//! The test of gesvd. A small residual and orthogonal vectors prove all singular values correct. So a run for values
//! only is compared with a second solve that includes the vectors, which must pass too.

use slate::{Context, Scalar, Spectrum};
use slate_core::scalar::real;

use super::eig::{Accuracy, distance};
use crate::case::Case;
use crate::check::{greatest, mismatch, product};
use crate::factor::Factor;
use crate::flops::elimination;
use crate::inputs::Input;
use crate::number::narrow;
use crate::options::{Jobz, Trans};
use crate::reference::Argument::{Info, Matrix, Size, Vector, Work};
use crate::reference::letter;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// The singular vectors: U and Vᴴ.
struct Vectors<'a, T: Scalar> {
    u: slate::Matrix<'a, T>,
    vh: slate::Matrix<'a, T>,
}

pub fn gesvd<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { m, n, jobz, .. } = trial.case;
    let a0 = &case.input(0, (m, n));
    let k = m.min(n);
    let for_a = &mut None;
    let for_u = &mut None;
    let for_vh = &mut None;
    let mut a = trial.stored::<T>(for_a, a0)?;
    let unset = &|_, _| real(f64::NAN);
    let mut vectors = match jobz {
        Jobz::V => Some(Vectors { u: trial.operand(for_u, (m, k), unset)?, vh: trial.operand(for_vh, (k, n), unset)? }),
        Jobz::N => None,
    };
    // The flop count is that of a bidiagonal reduction, doubled for the back-transformations, whichever method ran.
    let flops = elimination(m, n) * if vectors.is_some() { 8.0 } else { 4.0 };
    let (values, mut measured) = trial.measure(flops, |ctx| solve(ctx, &mut a, vectors.as_mut()))?;

    if let Some(vectors) = &vectors {
        measured.errors = trial.errors(|| accuracy(a0, &values, vectors).columns());
    } else if trial.check {
        a.view_mut().fill_with(|i, j| narrow(a0.at(i, j)));
        let mut vectors = Vectors { u: trial.matrix((m, k), unset)?, vh: trial.matrix((k, n), unset)? };
        let all = solve(&trial.host, &mut a, Some(&mut vectors))?;
        let Accuracy { residual, orthogonality } = accuracy(a0, &all, &vectors);
        let ascending = |descending: Vec<f64>| descending.into_iter().rev().collect::<Vec<_>>();
        let distance = distance(&ascending(values), &ascending(all), &Spectrum::All, 0.0);
        measured.errors = vec![greatest([residual, distance]), orthogonality];
    }

    let u0 = &case.input(1, (m, k));
    let vh0 = &case.input(1, (k, n));
    let first = [letter(&jobz), letter(&jobz), Size(m), Size(n), Matrix(a0), Vector, Matrix(u0), Matrix(vh0), Work];
    let last: &[_] = if T::IS_COMPLEX { &[Vector, Info] } else { &[Info] };
    measured.reference_seconds = trial.time_reference::<T>(&[&first, last].concat())?;
    Ok(measured)
}

fn solve<T: Scalar>(
    ctx: &Context,
    a: &mut slate::Matrix<'_, T>,
    vectors: Option<&mut Vectors<'_, T>>,
) -> slate::Result<Vec<f64>> {
    let (u, vh) = vectors.map(|Vectors { u, vh }| (u.view_mut(), vh.view_mut())).unzip();
    Ok(slate::gesvd(ctx, a.view_mut(), u, vh)?.into_iter().map(Into::into).collect())
}

/// Returns the residual `‖U Σ Vᴴ - A‖ / (√max(m, n) ‖A‖)` and the orthogonality, which is the larger of
/// `‖Uᴴ U - I‖ / k` and `‖Vᴴ V - I‖ / k`. Collective.
fn accuracy<T: Scalar>(a0: &Input, values: &[f64], vectors: &Vectors<'_, T>) -> Accuracy {
    let (m, n) = a0.shape;
    let u = &Factor::found(&vectors.u, a0.form);
    let vh = &Factor::found(&vectors.vh, a0.form);
    let is_in_order = values.len() == m.min(n) && values.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b);
    let sigma_vh = &vh.map(vh.shape, |i, j, x| Some((i, j, x * if is_in_order { values[i] } else { f64::NAN })));
    let residual = mismatch(product(&[u, sigma_vh]), &[product(&[&a0.into()])]) / (m.max(n).max(1) as f64).sqrt();
    let grams = [[&u.op(Trans::C), u], [vh, &vh.op(Trans::C)]];
    Accuracy { residual, orthogonality: greatest(grams.map(|gram| mismatch(product(&[]), &[product(&gram)]))) }
}
