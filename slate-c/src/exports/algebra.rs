//! Triangular solves, rank updates, sums, scaling and copies.

use slate::{Diag, Norm, Scalar};
use slate_arguments::letters::{DIAG, SIDE, TRANS, UPLO};
use slate_core::scalar::real;

use crate::call::{Results, collective, factor, factors, invalid, option, place_of, widened};
use crate::types::*;

const NORM: &[(u8, Norm)] = &[(b'M', Norm::Max), (b'1', Norm::One), (b'I', Norm::Infinity), (b'F', Norm::Frobenius)];

/// Overwrites B with the solution X of op(A) X = alpha B for side 'L', or of X op(A) = alpha B for side 'R'. A is the
/// triangle uplo, and trans selects op. With diag 'U' its diagonal is taken as ones, and with 'N' as it is.
#[unsafe(no_mangle)]
extern "C" fn slate_trsm(
    ctx: Handle,
    side: Letter,
    uplo: Letter,
    trans: Letter,
    diag: Letter,
    alpha: Factor,
    a: Matrix,
    b: Matrix,
) -> Status {
    collective(ctx, "slate_trsm", |call| {
        by_element!(a, |T| {
            let ((side, uplo, trans, diag), alpha, a, mut b) = call.agree(|| {
                let options = (
                    option("side", side, SIDE)?,
                    option("uplo", uplo, UPLO)?,
                    option("trans", trans, TRANS)?,
                    option("diag", diag, DIAG)?,
                );
                Ok((options, factor("alpha", alpha)?, call.input::<T>("A", a)?, call.output("B", b)?))
            })?;
            slate::trsm(call.ctx, side, alpha, a.view().triangular(uplo, diag).with(trans), b.view_mut())
        })
    })
}

/// Computes C = alpha op(A) op(A)^H + beta C in the triangle uplo of the Hermitian C, where trans selects op.
#[unsafe(no_mangle)]
extern "C" fn slate_herk(
    ctx: Handle,
    uplo: Letter,
    trans: Letter,
    alpha: Real,
    a: Matrix,
    beta: Real,
    c: Matrix,
) -> Status {
    collective(ctx, "slate_herk", |call| {
        by_element!(a, |T| {
            let ((uplo, trans), a, mut c) = call.agree(|| {
                let options = (option("uplo", uplo, UPLO)?, option("trans", trans, TRANS)?);
                Ok((options, call.input::<T>("A", a)?, call.output("C", c)?))
            })?;
            slate::herk(call.ctx, real(alpha), a.view().with(trans), real(beta), c.view_mut().hermitian(uplo))
        })
    })
}

/// Computes B = alpha op(A) + beta B, where trans selects op. The layouts may differ in every way. With beta = 0, B is
/// not read.
#[unsafe(no_mangle)]
extern "C" fn slate_add(ctx: Handle, trans: Letter, alpha: Factor, a: Matrix, beta: Factor, b: Matrix) -> Status {
    collective(ctx, "slate_add", |call| {
        by_element!(a, |T| {
            let (trans, [alpha, beta], a, mut b) = call.agree(|| {
                let factors = [factor("alpha", alpha)?, factor("beta", beta)?];
                Ok((option("trans", trans, TRANS)?, factors, call.input::<T>("A", a)?, call.output("B", b)?))
            })?;
            slate::add(call.ctx, alpha, a.view().with(trans), beta, b.view_mut())
        })
    })
}

/// Copies A, which lies on the grid of the context source, to B, which lies on the grid of ctx. The two contexts must
/// have the same ranks, and may be the same. The layouts may differ in every way.
#[unsafe(no_mangle)]
extern "C" fn slate_redistribute(ctx: Handle, source: Handle, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "slate_redistribute", |call| {
        by_element!(a, |T| {
            let (a, mut b) = call.agree(|| {
                let source = source.ok_or_else(|| invalid("the source's context is NULL"))?;
                Ok((call.input_on::<T>(&source.ctx, "A", a)?, call.output("B", b)?))
            })?;
            slate::copy(call.ctx, a.view(), b.view_mut())
        })
    })
}

/// Multiplies A by alpha. Zero clears A, even if it holds NaN.
#[unsafe(no_mangle)]
extern "C" fn slate_scale(ctx: Handle, alpha: Factor, a: Matrix) -> Status {
    collective(ctx, "slate_scale", |call| {
        by_element!(a, |T| {
            let (alpha, mut a) = call.agree(|| Ok((factor("alpha", alpha)?, call.output::<T>("A", a)?)))?;
            slate::scale(call.ctx, alpha, a.view_mut())
        })
    })
}

/// Multiplies each row of A by its element of the vector x. Every rank passes the whole vector, which must be real if A
/// is.
#[unsafe(no_mangle)]
extern "C" fn slate_scale_rows(ctx: Handle, x: Factors, a: Matrix) -> Status {
    collective(ctx, "slate_scale_rows", |call| {
        by_element!(a, |T| {
            let (x, mut a) = call.agree(|| {
                let a = call.output::<T>("A", a)?;
                Ok((factors::<T>("x", x, a.shape().0)?, a))
            })?;
            slate::scale_rows(call.ctx, &x, a.view_mut())
        })
    })
}

/// Multiplies each column of A by its element of the vector x. Every rank passes the whole vector, which must be real
/// if A is.
#[unsafe(no_mangle)]
extern "C" fn slate_scale_columns(ctx: Handle, x: Factors, a: Matrix) -> Status {
    collective(ctx, "slate_scale_columns", |call| {
        by_element!(a, |T| {
            let (x, mut a) = call.agree(|| {
                let a = call.output::<T>("A", a)?;
                Ok((factors::<T>("x", x, a.shape().1)?, a))
            })?;
            slate::scale_columns(call.ctx, &x, a.view_mut())
        })
    })
}

/// Multiplies each element of B by the same element of A.
#[unsafe(no_mangle)]
extern "C" fn slate_hadamard(ctx: Handle, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "slate_hadamard", |call| {
        by_element!(a, |T| {
            let (a, mut b) = call.agree(|| Ok((call.input::<T>("A", a)?, call.output("B", b)?)))?;
            slate::hadamard(call.ctx, a.view(), b.view_mut())
        })
    })
}

/// Completes a square matrix from its triangle uplo. The kind 'H' makes it Hermitian, and 'S' symmetric. The kind 'T'
/// sets the other triangle to zero, and also takes a rectangular matrix.
#[unsafe(no_mangle)]
extern "C" fn slate_fill_other_triangle(ctx: Handle, kind: Letter, uplo: Letter, a: Matrix) -> Status {
    collective(ctx, "slate_fill_other_triangle", |call| {
        by_element!(a, |T| {
            let (kind, uplo, mut a) = call.agree(|| {
                let kind = option("kind", kind, &[(b'H', 'H'), (b'S', 'S'), (b'T', 'T')])?;
                Ok((kind, option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?))
            })?;
            match kind {
                'H' => slate::fill_other_triangle(call.ctx, a.view_mut().hermitian(uplo)),
                'S' => slate::fill_other_triangle(call.ctx, a.view_mut().symmetric(uplo)),
                _ => slate::fill_other_triangle(call.ctx, a.view_mut().triangular(uplo, Diag::NonUnit)),
            }
        })
    })
}

/// Stores a norm of A in result, on every rank. The kind 'M' is the largest magnitude, '1' the largest column sum, 'I'
/// the largest row sum, and 'F' the Frobenius norm.
#[unsafe(no_mangle)]
extern "C" fn slate_norm(ctx: Handle, kind: Letter, a: Matrix, result: NewReal) -> Status {
    collective(ctx, "slate_norm", |call| {
        by_element!(a, |T| {
            let (kind, a, result) =
                call.agree(|| Ok((option("kind", kind, NORM)?, call.input::<T>("A", a)?, place_of(result)?)))?;
            slate::norm(call.ctx, kind, a.view()).map(|norm| *result = norm.parts().0)
        })
    })
}

/// Stores the sum of A's diagonal in result, on every rank.
#[unsafe(no_mangle)]
extern "C" fn slate_trace(ctx: Handle, a: Matrix, result: NewFactor) -> Status {
    collective(ctx, "slate_trace", |call| {
        by_element!(a, |T| {
            let (a, result) = call.agree(|| Ok((call.input::<T>("A", a)?, place_of(result)?)))?;
            slate::trace(call.ctx, a.view()).map(|sum| *result = widened(sum))
        })
    })
}

/// Stores the trace of A B in result, on every rank. It takes O(n^2) operations.
#[unsafe(no_mangle)]
extern "C" fn slate_trace_of_product(ctx: Handle, a: Matrix, b: Matrix, result: NewFactor) -> Status {
    collective(ctx, "slate_trace_of_product", |call| {
        by_element!(a, |T| {
            let (a, b, result) =
                call.agree(|| Ok((call.input::<T>("A", a)?, call.input("B", b)?, place_of(result)?)))?;
            slate::trace_of_product(call.ctx, a.view(), b.view()).map(|sum| *result = widened(sum))
        })
    })
}

/// Stores the min(m, n) elements of A's diagonal in x, on every rank.
#[unsafe(no_mangle)]
extern "C" fn slate_diagonal(ctx: Handle, a: Matrix, x: NewFactors) -> Status {
    collective(ctx, "slate_diagonal", |call| {
        by_element!(a, |T| {
            let (x, a) = call.agree(|| {
                let a = call.input::<T>("A", a)?;
                Ok((Results::new("x", x, a.shape().0.min(a.shape().1))?, a))
            })?;
            slate::diagonal(call.ctx, a.view()).map(|found| x.fill(found.into_iter().map(widened)))
        })
    })
}

/// Stores the m sums of A's rows in x, on every rank.
#[unsafe(no_mangle)]
extern "C" fn slate_row_sums(ctx: Handle, a: Matrix, x: NewFactors) -> Status {
    collective(ctx, "slate_row_sums", |call| {
        by_element!(a, |T| {
            let (x, a) = call.agree(|| {
                let a = call.input::<T>("A", a)?;
                Ok((Results::new("x", x, a.shape().0)?, a))
            })?;
            slate::row_sums(call.ctx, a.view()).map(|found| x.fill(found.into_iter().map(widened)))
        })
    })
}
