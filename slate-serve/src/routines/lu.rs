//! The LU factorization, and the solvers and the inverse that use it.

use std::ffi::c_int;

use slate::{Double, Scalar};
use slate_core::layout::Span;

use crate::call::{Call, Exit, Incoming, Outcome};
use crate::sizes::Class;
use crate::vectors::DistributedVector;
use crate::workspace::{Lengths, Needs, OtherArrays, Query};

/// The value of ITER when iterative refinement has not converged.
const FELL_BACK: c_int = -31;

pub fn getrf<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let m = args.size("M");
    let n = args.size("N");
    let a = args.matrix::<T>();
    let ipiv = args.output();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned());
    let mut matrix = call.agree(|| call.wrap(&a, [m, n]))?;
    let mut pivots = Vec::new();
    call.unless_small::<T>(&[m, n, m.min(n)], Class::FACTORIZATION)?;
    call.finish(slate::getrf(call.ctx, matrix.view_mut(), &mut pivots))?;
    DistributedVector::new(ipiv, call.ctx.grid(), &a, Span::Rows).set_pivots(&pivots);
    Ok(())
}

pub fn gesv<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let n = args.size("N");
    let nrhs = args.size("NRHS");
    let a = args.matrix::<T>();
    let ipiv = args.output();
    let b = args.matrix();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned() && b.has_rows_of(&a));
    let [mut matrix, mut b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n, nrhs])?]))?;
    let mut pivots = Vec::new();
    call.unless_small::<T>(&[n, n, n.max(nrhs)], Class::FACTORIZATION)?;
    call.finish(slate::gesv(call.ctx, matrix.view_mut(), &mut pivots, b.view_mut()))?;
    DistributedVector::new(ipiv, call.ctx.grid(), &a, Span::Rows).set_pivots(&pivots);
    Ok(())
}

/// Gathers the pivots from the input IPIV, which is argument number `position`. Fails the call if a pivot is out of
/// range. Collective.
fn given_pivots(
    call: &Call<'_, '_>,
    ipiv: &DistributedVector<c_int>,
    n: c_int,
    position: c_int,
) -> Outcome<Vec<usize>> {
    ipiv.pivots(call.ctx.grid(), n as usize)
        .ok_or_else(|| call.refuse(-position, "IPIV names a row outside A; pass what p?getrf gave"))
}

pub fn getrs<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let trans = args.trans("TRANS");
    let n = args.size("N");
    let nrhs = args.size("NRHS");
    let a = args.matrix::<T>();
    let ipiv = args.output();
    let ipiv_position = args.position;
    let b = args.matrix();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned() && b.has_rows_of(&a));
    let [factors, mut b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n, nrhs])?]))?;
    call.unless_small::<T>(&[n, n, nrhs], Class::TRIANGLE)?;
    let pivots = given_pivots(&call, &DistributedVector::new(ipiv, call.ctx.grid(), &a, Span::Rows), n, ipiv_position)?;
    call.finish(slate::getrs(call.ctx, trans, factors.view(), &pivots, b.view_mut()))
}

pub fn getri<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let n = args.size("N");
    let a = args.matrix::<T>();
    let ipiv = args.output();
    let ipiv_position = args.position;
    let workspace = args.workspace::<T>(OtherArrays { rwork: false, iwork: true }, Query::ByAnyLength);
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned());
    let needs = Needs::of(call.ctx.grid(), &a, [n, a.longer_side()], |g, [n, whole]| {
        let padded = whole + g.mb * g.p;
        let least = g.cols(n) + g.nb;
        let pivots = g.mb * g.rows(padded).div_ceil(g.mb).div_ceil(g.t().lcm_over_q());
        let own = if g.p == g.q { least } else { g.cols(padded) + pivots.max(g.nb) };
        let iwork = g.if_served(own, least + g.if_forwarded(g.cols(padded) + g.rows(padded) + g.nb));
        Lengths { work: g.rows(n) * g.nb, rwork: 0, iwork }
    });
    call.require_workspace(&workspace, needs);
    let mut factors = call.agree(|| call.wrap(&a, [n; 2]))?;
    call.unless_query_or_small(&workspace, needs, &[n], Class::FACTORIZATION)?;
    let pivots = given_pivots(&call, &DistributedVector::new(ipiv, call.ctx.grid(), &a, Span::Rows), n, ipiv_position)?;
    workspace.answer(needs);
    call.finish(slate::getri(call.ctx, factors.view_mut(), &pivots))
}

/// Serves SLATE's pdsgesv and pzcgesv. ScaLAPACK does not have these routines, so they cannot be forwarded.
pub fn gesv_mixed<T: Double>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let n = args.size("N");
    let nrhs = args.size("NRHS");
    let a = args.matrix::<T>();
    let ipiv = args.output();
    let b = args.matrix();
    let x = args.matrix();
    let iter = args.output::<c_int>();
    let mut serve = || {
        let call = incoming.open_with_info()?.never_forwarding();
        let mut pivots = Vec::new();
        let [mut matrix, b, mut x] =
            call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n, nrhs])?, call.wrap(&x, [n, nrhs])?]))?;
        let steps =
            call.conclude(slate::gesv_mixed(call.ctx, matrix.view_mut(), &mut pivots, b.view(), x.view_mut()))?;
        iter.set(steps.ok().flatten().map_or(FELL_BACK, |steps| steps as c_int));
        DistributedVector::new(ipiv, call.ctx.grid(), &a, Span::Rows).set_pivots(&pivots);
        Ok(())
    };
    serve().map_err(|exit| if let Exit::Forward(reason) = exit { incoming.reject(reason, -1) } else { exit })
}
