//! p?gemm.

use std::ffi::c_int;

use slate::{ErrorKind, Matrix, Scalar, View};
use slate_core::comm::abort;

use crate::call::{Call, Reason, Served};
use crate::descriptor::Operand;
use crate::session::{Objection, Session};

/// Under this cube root of `m n k`, ScaLAPACK is faster.
const MIN_SIZE: usize = 64;

pub struct Gemm<T> {
    pub trans: [u8; 2],
    /// m, n and k.
    pub sizes: [c_int; 3],
    pub alpha: T,
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub beta: T,
    pub c: Operand<T>,
}

impl<T: Scalar> Call for Gemm<T> {
    fn context(&self) -> c_int {
        self.a.context
    }

    unsafe fn serve(&self, routine: &'static str, session: &Session) -> Result<Served, Reason> {
        let ([m, n, k], [trans_a, trans_b]) = (self.sizes, self.trans);
        let least = session.settings.min_size.unwrap_or(MIN_SIZE) as f64;
        if m.min(n).min(k) >= 0 && f64::from(m) * f64::from(n) * f64::from(k) < least.powi(3) {
            return Err(Reason::Small);
        }

        let wrap = |operand: &Operand<T>, trans: u8, [rows, cols]: [c_int; 2]| {
            let shape = match trans {
                b'N' => [rows, cols],
                b'T' | b'C' => [cols, rows],
                _ => return Err(Reason::Invalid("TRANSA or TRANSB")),
            };
            // SAFETY: passed on to the caller. A and B are only read, and do not overlap C.
            unsafe { operand.wrap(session.ctx.grid(), self.context(), shape) }
        };
        let operands =
            || Ok([wrap(&self.a, trans_a, [m, k])?, wrap(&self.b, trans_b, [k, n])?, wrap(&self.c, b'N', [m, n])?]);
        let scalars =
            [(1, "TRANSA", trans_a.into()), (2, "TRANSB", trans_b.into()), (3, "M", m), (4, "N", n), (5, "K", k)];
        let arguments = [&scalars[..], &self.a.shared(7), &self.b.shared(11), &self.c.shared(16)].concat();
        let [a, b, mut c] = session.agree(&arguments, operands()).map_err(|objection| match objection {
            Objection::Forward(reason) => reason,
            // There is no INFO, and ScaLAPACK would hang.
            Objection::Differs((_, name, _)) => {
                abort(&format!("{routine}: {name} differs between ranks; pass the same on all"))
            }
        })?;

        match slate::gemm(&session.ctx, self.alpha, seen(&a, trans_a), seen(&b, trans_b), self.beta, c.view_mut()) {
            Ok(()) => Ok(Served::Computed { sizes: format!("m={m} n={n} k={k}"), nb: self.c.blocks[1] }),
            Err(failure) if failure.kind() == ErrorKind::OutOfMemory => Err(Reason::Memory),
            // Nothing else is left to fail. ScaLAPACK puts up with factors that ranks have rounded differently.
            Err(_) => Err(Reason::Unsupported("ALPHA or BETA differs between ranks")),
        }
    }
}

fn seen<'a, T: Scalar>(matrix: &'a Matrix<'_, T>, trans: u8) -> View<'a, T> {
    match trans {
        b'N' => matrix.view(),
        b'T' => matrix.view().transpose(),
        _ => matrix.view().adjoint(),
    }
}
