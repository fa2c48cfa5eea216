//! The code that the tests of gesv_mixed and posv_mixed share.

use slate::{Context, Double, View, ViewMut};
use slate_core::scalar::real;

use crate::check::{mismatch, product, solution_error};
use crate::factor::Factor;
use crate::inputs::Input;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// Returns an error. This is the test for the single-precision types, which have no lower precision.
pub fn refuse(_: &Trial<'_>) -> Result<Measured> {
    Err("it refines a solution to double precision, so it needs --type d or z".into())
}

/// Runs and checks `solve` on A, B and X. A is well conditioned, so the refinement must converge and leave A unchanged.
pub fn test<T: Double>(
    trial: &Trial<'_>,
    [a0, b0]: [&Input; 2],
    flops: f64,
    solve: impl FnOnce(&Context, ViewMut<'_, T>, View<'_, T>, ViewMut<'_, T>) -> slate::Result<Option<usize>>,
) -> Result<Measured> {
    let holders = &mut Default::default();
    let for_x = &mut None;
    let [mut a, b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let mut x = trial.operand(for_x, b0.shape, &|_, _| real(f64::NAN))?;
    let (refinements, mut measured) = trial.measure(flops, |ctx| solve(ctx, a.view_mut(), b.view(), x.view_mut()))?;
    refinements.ok_or("the refinement did not converge, though A is well conditioned")?;

    measured.errors = trial.errors(|| {
        let change = mismatch(product(&[&Factor::found(&a, a0.form)]), &[product(&[&a0.into()])]);
        [solution_error(a0, &Factor::found(&x, b0.form), &b0.into()), change / (a0.shape.0.max(1) as f64).sqrt()]
    });
    Ok(measured)
}
