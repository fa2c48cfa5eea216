//! The tests of heev and hegv. They check the residual `‖A Z - Z Λ‖₁ / (n ‖A‖₁)` and the orthogonality
//! `‖Zᴴ Z - I‖₁ / n`. For a generalized problem, both formulas include B as `itype` requires.
//!
//! A small residual and orthogonal vectors prove a full spectrum correct, however it was computed. So a run for values
//! only, or for a subset, is compared with a second solve for all eigenpairs, which must pass too.

use std::ops::Range;

use slate::{Context, Matrix, Norm, Scalar, Spectrum, View};
use slate_core::scalar::real;

use crate::case::Case;
use crate::check::{difference_norm, greatest, probe, relative};
use crate::factor::{Factor, for_each_element};
use crate::flops::volume;
use crate::form::Form;
use crate::form::Structure::{General, Hermitian};
use crate::inputs::Input;
use crate::number::narrow;
use crate::options::{Itype, Jobz, Trans};
use crate::result::Result;
use crate::trial::{Measured, Trial};
use crate::world::anywhere;

pub fn heev<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case = &trial.case;
    let n = trial.case.n;
    let problem = Eigenproblem { trial, a: case.square(0, Hermitian), b: None };
    let mut measured = problem.test_beside_reference::<T>()?;
    // The vendor's solver is only timed for the whole spectrum, which is what it computes.
    if case.subset.spectrum(n) == Spectrum::All {
        let whole = |i: usize, j: usize| narrow::<T>(problem.a.at(i, j));
        measured.vendor_seconds =
            trial.time_vendor(|| slate_gpu::reference::time_heev(n, case.jobz == Jobz::V, whole))?;
    }
    Ok(measured)
}

pub fn hegv<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let a = trial.case.square(0, Hermitian);
    let b = trial.case.square(1, Hermitian).well_conditioned();
    Eigenproblem { trial, a, b: Some(b) }.test_beside_reference::<T>()
}

/// The residual and the loss of orthogonality of a set of vectors.
pub struct Accuracy {
    pub residual: f64,
    pub orthogonality: f64,
}

impl Accuracy {
    /// Returns the errors in the order of the table's columns.
    pub fn columns(self) -> [f64; 2] {
        [self.residual, self.orthogonality]
    }

    fn worse(self, other: Self) -> Self {
        Self {
            residual: greatest([self.residual, other.residual]),
            orthogonality: greatest([self.orthogonality, other.orthogonality]),
        }
    }
}

struct Eigenproblem<'a> {
    trial: &'a Trial<'a>,
    a: Input,
    b: Option<Input>,
}

/// The matrices that express any `itype` of the problem as `left = right Λ` and `Zᴴ dual = I`.
struct Equation<T: Scalar> {
    left: Matrix<'static, T>,
    right: Matrix<'static, T>,
    /// `B Z` or `B⁻¹ Z`, or `None` for a standard problem, where the dual is Z itself.
    dual: Option<Matrix<'static, T>>,
}

impl Eigenproblem<'_> {
    fn test_beside_reference<T: Scalar>(&self) -> Result<Measured> {
        let Self { trial, a, b } = self;
        let mut measured = self.test::<T>()?;
        if let Some(scalapack) = trial.scalapack {
            // Z starts as a copy of A.
            let array = |input: &Input| trial.array::<T>(input.shape, &|i, j| narrow(input.at(i, j)));
            let arrays = [Some(a), b.as_ref(), Some(a)].into_iter().flatten().map(array).collect::<Result<_>>()?;
            measured.reference_seconds = Some(scalapack.eigensolver(&trial.case, a, b.as_ref(), arrays)?);
        }
        Ok(measured)
    }

    fn test<T: Scalar>(&self) -> Result<Measured> {
        let trial = self.trial;
        let Case { n, jobz, subset, .. } = self.trial.case;
        let which = subset.spectrum(n);
        let for_a = &mut None;
        let for_b = &mut None;
        let for_z = &mut None;
        let max_vectors = if let Spectrum::Indices(indices) = &which { indices.len().min(n) } else { n };
        let mut a = trial.stored::<T>(for_a, &self.a)?;
        let mut b = self.b.as_ref().map(|b| trial.stored(for_b, b)).transpose()?;
        let mut z =
            (jobz == Jobz::V).then(|| trial.operand(for_z, (n, max_vectors), &|_, _| real(f64::NAN))).transpose()?;
        let (values, mut measured) = trial.measure(0.0, |ctx| self.solve(ctx, &mut a, &mut b, &which, z.as_mut()))?;

        // The flop count is that of a one-stage reduction and its back-transformation, whichever method ran.
        let reduction = if b.is_some() { 8.0 / 3.0 } else { 4.0 / 3.0 };
        let back = if b.is_some() { 3.0 } else { 2.0 };
        let vectors = z.as_ref().map_or(0, |_| values.len());
        measured.flops = trial.flops(reduction * volume([n; 3]) + back * volume([n, n, vectors]));
        if !trial.check {
            return Ok(measured);
        }

        if let Some(z) = z.as_ref().filter(|_| trial.probes && b.is_none() && which == Spectrum::All) {
            measured.errors = self.probed_accuracy(&values, z).columns().into();
            return Ok(measured);
        }

        let is_stray = |matrix: &Matrix<'_, T>, input: &Input| is_written(matrix, &|i, j| !input.form.stores(i, j));
        let stray_in_a = is_stray(&a, &self.a);
        let stray_in_b = b.as_ref().zip(self.b.as_ref()).is_some_and(|(b, input)| is_stray(b, input));
        let stray_in_z = z.as_ref().is_some_and(|z| is_written(z, &|_, j| j >= vectors));
        let penalty = if stray_in_a || stray_in_b || stray_in_z { f64::NAN } else { 0.0 };
        let mut worst = Accuracy { residual: penalty, orthogonality: penalty };
        if let Some(z) = &z {
            worst = worst.worse(self.accuracy(&values, z.view().slice(.., ..vectors)?)?);
        }
        if z.is_none() || which != Spectrum::All {
            for (matrix, input) in [(&mut a, &self.a)].into_iter().chain(b.as_mut().zip(self.b.as_ref())) {
                matrix.view_mut().fill_with(|i, j| narrow(input.stored(i, j)));
            }
            let mut z = trial.matrix((n, n), &|_, _| T::zero())?;
            let all = self.solve(&trial.host, &mut a, &mut b, &Spectrum::All, Some(&mut z))?;
            let distance = distance(&values, &all, &which, trial.tolerance);
            worst = worst.worse(self.accuracy(&all, z.view())?);
            worst.residual = greatest([worst.residual, distance]);
        }
        measured.errors = worst.columns().into();
        Ok(measured)
    }

    fn solve<T: Scalar>(
        &self,
        ctx: &Context,
        a: &mut Matrix<'_, T>,
        b: &mut Option<Matrix<'_, T>>,
        which: &Spectrum,
        z: Option<&mut Matrix<'_, T>>,
    ) -> slate::Result<Vec<f64>> {
        let uplo = self.a.form.uplo;
        let pencil = self.trial.case.itype.into();
        let a = a.view_mut().hermitian(uplo);
        let z = z.map(Matrix::view_mut);
        let values = match b {
            None => slate::heev(ctx, a, which.clone(), z),
            Some(b) => slate::hegv(ctx, pencil, a, b.view_mut().hermitian(uplo), which.clone(), z),
        };
        Ok(values?.into_iter().map(Into::into).collect())
    }

    /// Checks all eigenpairs of a standard problem with one random vector x. The errors are
    /// `‖A Z x - Z Λ x‖₂ / (√n ‖Λ‖ ‖x‖)` and `‖Zᴴ Z x - x‖₂ / (√n ‖x‖)`.
    fn probed_accuracy<T: Scalar>(&self, values: &[f64], z: &Matrix<'_, T>) -> Accuracy {
        let n = values.len();
        let z = Factor::found(z, Form { structure: General, ..self.a.form });
        let x = probe(n);
        let zx = z.times(&x);
        let lambda_x = Vec::from_iter(x.iter().zip(values).map(|(x, value)| x * value));
        let error = difference_norm(&Factor::from(&self.a).times(&zx), &z.times(&lambda_x));
        let norm = greatest(values.iter().map(|value| value.abs()));
        Accuracy {
            residual: if values.is_sorted() { relative(error, n as f64 * norm) } else { f64::NAN },
            orthogonality: relative(difference_norm(&z.op(Trans::C).times(&zx), &x), n as f64),
        }
    }

    /// Computes the residual and the orthogonality with full matrix products. The norms of B and of its inverse are
    /// near 1, so neither error is scaled by them.
    fn accuracy<T: Scalar>(&self, values: &[f64], z: View<'_, T>) -> Result<Accuracy> {
        let trial = self.trial;
        let ctx = &self.trial.host;
        let (n, k) = z.shape();
        let one = T::one();
        let whole = |input: &Input| trial.matrix::<T>(input.shape, &|i, j| narrow(input.at(i, j)));
        let size = |matrix: &Matrix<'_, T>| slate::norm(ctx, Norm::One, matrix.view()).map(Into::<f64>::into);
        let copy = |x: View<'_, T>| slate::redistribute(ctx, x, trial.layout(x.shape()));
        let product = |left: View<'_, T>, right: View<'_, T>| -> Result<Matrix<'static, T>> {
            let mut product = trial.matrix((left.shape().0, k), &|_, _| T::zero())?;
            slate::gemm(ctx, one, left, right, T::zero(), product.view_mut())?;
            Ok(product)
        };

        let a = whole(&self.a)?;
        let itype = trial.case.itype;
        let Equation { left, mut right, dual } = match self.b.as_ref().map(whole).transpose()? {
            None => Equation { left: product(a.view(), z)?, right: copy(z)?, dual: None },
            Some(mut b) if itype == Itype::Three => {
                let left = product(b.view(), product(a.view(), z)?.view())?;
                let mut dual = copy(z)?;
                slate::posv(ctx, b.view_mut().hermitian(slate::Uplo::Lower), dual.view_mut())?;
                Equation { left, right: copy(z)?, dual: Some(dual) }
            }
            Some(b) => {
                let dual = product(b.view(), z)?;
                if itype == Itype::One {
                    Equation { left: product(a.view(), z)?, right: copy(dual.view())?, dual: Some(dual) }
                } else {
                    Equation { left: product(a.view(), dual.view())?, right: copy(z)?, dual: Some(dual) }
                }
            }
        };
        for (i, j) in (0..right.tiles().1).flat_map(|j| (0..a.tiles().0).map(move |i| (i, j))) {
            let (_, cols) = right.tile_ranges(i, j)?;
            if let Some(mut tile) = right.tile_mut(i, j)? {
                tile.indexed_iter_mut().for_each(|((_, col), x)| *x *= real(values[cols.start + col]));
            }
        }
        slate::add(ctx, one, left.view(), -one, right.view_mut())?;
        let residual = if values.is_sorted() { relative(size(&right)?, n as f64 * size(&a)?) } else { f64::NAN };
        drop((a, left, right));

        let mut gram = trial.matrix((k, k), &|i, j| real(f64::from(i == j)))?;
        slate::gemm(ctx, one, z.adjoint(), dual.as_ref().map_or(z, Matrix::view), -one, gram.view_mut())?;
        Ok(Accuracy { residual, orthogonality: relative(size(&gram)?, n as f64) })
    }
}

/// Whether a forbidden element, which was set to NaN, has been overwritten on any rank. Collective.
fn is_written<T: Scalar>(matrix: &Matrix<'_, T>, is_forbidden: &dyn Fn(usize, usize) -> bool) -> bool {
    let mut written = false;
    for_each_element(matrix, &mut |i, j, x| written |= is_forbidden(i, j) && !x.re.is_nan());
    anywhere(written)
}

/// Returns the largest difference between `values` and the part of `all` that `which` selects, divided by `√n max |λ|`.
/// Returns NaN if there are too few or too many values. A value within `tolerance` of an end of the interval may count
/// as either inside or outside.
pub fn distance(values: &[f64], all: &[f64], which: &Spectrum, tolerance: f64) -> f64 {
    let scale = (all.len() as f64).sqrt() * greatest(all.iter().map(|value| value.abs()));
    let counts = |end: f64| -> Range<usize> {
        let slack = tolerance * scale;
        all.partition_point(|&value| value < end - slack)..all.partition_point(|&value| value <= end + slack) + 1
    };
    let [starts, ends] = match which {
        Spectrum::Indices(indices) => [indices.start, indices.end].map(|index| index..index + 1),
        &Spectrum::Values { above, up_to } => [above, up_to].map(counts),
        _ => [0, all.len()].map(|index| index..index + 1),
    };
    let from = |start: usize| greatest(values.iter().zip(&all[start..]).map(|(found, value)| (found - value).abs()));
    let fitting = starts.filter(|start| ends.contains(&(start + values.len())) && values.is_sorted());
    relative(fitting.map(from).fold(f64::NAN, f64::min), scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subset_with_a_value_missing_added_or_shifted_is_no_match() {
        let all = [1.0, 2.0, 3.0, 4.0];
        let interval = Spectrum::Values { above: 1.5, up_to: 3.0 };
        let matches = |values: &[f64], which: &Spectrum| distance(values, &all, which, 1e-15) == 0.0;
        assert!(matches(&[2.0, 3.0], &interval) && matches(&[2.0], &interval) && matches(&[2.0], &(1..2).into()));
        for wrong in [&[][..], &[3.0], &[1.0, 2.0], &[2.0, 3.0, 4.0], &[f64::NAN]] {
            assert!(!matches(wrong, &interval) && !matches(wrong, &(1..2).into()), "{wrong:?}");
        }
    }
}
