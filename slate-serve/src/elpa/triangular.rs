//! ELPA's routines with which a program reduces a generalized eigenproblem by itself.

use std::ffi::c_int;
use std::ops::Range;

use slate::{Context, Diag, Scalar, Side, Uplo, View, ViewMut};
use slate_arguments::letters::{UPLO, choose};
use slate_arguments::shared::Shared;
use slate_core::layout::share;
use slate_core::tuning::drop_in::{MIN_PRODUCT, RANGES_OF_TRIANGLE};

use super::request::{Caller, Request, conclude};
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

/// Overwrites A with its upper Cholesky factor, and with zeros below it.
pub fn cholesky<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    let request = Request::read(&mut incoming.args, caller);
    let a = request.matrix::<T>(&mut incoming.args);
    let mut call = request.open(incoming)?;
    let mut a = call.agree(|| request.wrap(&call, a, request.n))?;
    request.unless_small::<T>(&mut call, &[request.n], Class::FACTORIZATION)?;
    let factored = slate::potrf(call.ctx, a.view_mut().hermitian(Uplo::Upper));
    conclude(&call, factored, |order| format!("the leading minor of order {order} is not positive definite"))?;
    call.report_latest();
    let call = call.never_forwarding();
    call.finish(slate::fill_other_triangle(call.ctx, a.view_mut().triangular(Uplo::Upper, Diag::NonUnit)))
}

/// Inverts the upper triangle of A.
pub fn invert_triangular<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    let request = Request::read(&mut incoming.args, caller);
    let a = request.matrix::<T>(&mut incoming.args);
    let mut call = request.open(incoming)?;
    let mut a = call.agree(|| request.wrap(&call, a, request.n))?;
    request.unless_small::<T>(&mut call, &[request.n], Class::FACTORIZATION)?;
    let inverted = slate::trtri(call.ctx, a.view_mut().triangular(Uplo::Upper, Diag::NonUnit));
    conclude(&call, inverted, |index| format!("element {index} of the diagonal is zero"))
}

/// Computes `C = Aᴴ B`, where A may be triangular. If only one triangle of C is wanted, parts of the other are written
/// too, as ELPA's manual allows.
pub fn hermitian_multiply<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    let args = &mut incoming.args;
    let request @ Request { n, .. } = Request::read(args, caller);
    let [of_a, of_c] = [(); 2].map(|()| choose(request.scalar(args, |word| word as u8), UPLO));
    let cols = request.integer(args);
    args.require(cols >= 0, "ncb");
    let code = |uplo: Option<Uplo>| uplo.map_or(-1, |uplo| uplo as c_int);
    let shared = [("uplo_a", code(of_a)), ("uplo_c", code(of_c)), ("ncb", cols)];
    args.shared.extend(shared.map(|(name, value)| Shared { position: 1, name, value }));
    let a = request.matrix::<T>(args);
    let [b, c] = [(); 2].map(|()| {
        let address = request.address(args);
        let local = [(); 2].map(|()| request.integer(args));
        request.matrix_at(args, address, cols, local)
    });
    let mut call = request.open(incoming)?;
    let [a, b, mut c] =
        call.agree(|| Ok([request.wrap(&call, a, n)?, request.wrap(&call, b, cols)?, request.wrap(&call, c, cols)?]))?;
    let class = if of_a.and(of_c).is_some() { Class::TRIANGLES_OF_ELPA } else { Class::PRODUCT_OF_ELPA };
    request.unless_small::<T>(&mut call, &[n, n, cols], class)?;
    let [n, cols] = [n, cols].map(|len| len as usize);
    let ranges = if of_c.is_some() { (cols / MIN_PRODUCT).clamp(1, RANGES_OF_TRIANGLE) } else { 1 };
    call.finish((0..ranges).try_for_each(|index| {
        let cols = share(cols, index, ranges);
        let rows = match of_c {
            Some(Uplo::Upper) => 0..cols.end.min(n),
            Some(Uplo::Lower) => cols.start.min(n)..n,
            None => 0..n,
        };
        let c = c.view_mut().slice(rows.clone(), cols.clone())?;
        multiply_rows(call.ctx, of_a, a.view(), b.view().slice(.., cols)?, rows, c)
    }))
}

/// Sets `c` to some `rows` of `Aᴴ B`. If `uplo` is given, only that triangle of A counts.
fn multiply_rows<T: Scalar>(
    ctx: &Context,
    uplo: Option<Uplo>,
    a: View<'_, T>,
    b: View<'_, T>,
    rows: Range<usize>,
    mut c: ViewMut<'_, T>,
) -> slate::Result<()> {
    let (n, _) = a.shape();
    if let Some(uplo) = uplo {
        let diagonal_block = a.slice(rows.clone(), rows.clone())?.triangular(uplo, Diag::NonUnit);
        slate::copy(ctx, b.slice(rows.clone(), ..)?, c.view_mut())?;
        slate::trmm(ctx, Side::Left, T::one(), diagonal_block.adjoint(), c.view_mut())?;
    }
    let (terms, beta) = match uplo {
        Some(Uplo::Upper) => (0..rows.start, T::one()),
        Some(Uplo::Lower) => (rows.end..n, T::one()),
        None => (0..n, T::zero()),
    };
    slate::gemm(ctx, T::one(), a.slice(terms.clone(), rows)?.adjoint(), b.slice(terms, ..)?, beta, c)
}
