//! One step of the bulge chase, on a Hermitian band in column storage.
//!
//! ```text
//!         r ... r+b
//!   r    | D     |      A step gets a reflector H for the rows from r on. It sets D = Hᴴ D H and
//!   r+b  | B     |      B = B H, which fills B. The next reflector clears B's first column, and is
//!   r+2b                applied to the rest of B. A step touches these b columns alone.
//! ```
//!
//! A stored column holds padding, then the diagonal element and the 2b - 1 elements below it, then more padding. The
//! padding and all elements beyond the edge of the matrix are zero, so every loop can run over whole SIMD vectors.

use std::array::from_fn;

use pulp::Simd;

use crate::host::columns::{Columns, axpy, by_groups, dot};
use crate::host::householder::reflect;
use crate::layout::HostBlock;
use crate::scalar::simd::{WIDEST, dispatch, width};
use crate::scalar::{Precision, Scalar, magnitude, real};

/// Returns the number of padding rows at each end of a stored column, which is also the row of the diagonal element.
pub(super) const fn padding<T>() -> usize {
    WIDEST / size_of::<T>()
}

/// Returns the number of rows in a stored column, for bandwidth `b`. The elements of a matrix row lie this number minus
/// one apart, which gives all columns of a block the same SIMD alignment.
pub(crate) const fn stored_rows(precision: Precision, b: usize) -> usize {
    let padding = WIDEST / precision.size();
    (2 * b).next_multiple_of(padding) + 2 * padding + 1
}

/// One thread's state for chasing bulges through a band. A reflector is stored as `b` elements, with `tau` in place of
/// the leading 1.
pub(super) struct Chaser<T> {
    band: HostBlock<T>,
    b: usize,
    vectors: Vec<T>,
}

impl<T: Scalar> Chaser<T> {
    /// Creates a chaser for bandwidth `b`. `band` must have `b` columns of zeros after the columns of the matrix.
    pub fn new(band: HostBlock<T>, b: usize) -> Self {
        Self { band, b, vectors: vec![T::zero(); 4 * b.next_multiple_of(padding::<T>())] }
    }

    fn at(&self, i: usize, j: usize) -> *mut T {
        self.band.at(padding::<T>() + i - j, j)
    }

    /// Starts a sweep: finds the reflector that clears `column` below its subdiagonal, and clears it.
    ///
    /// # Safety
    /// No other thread uses the column.
    pub unsafe fn begin(&mut self, column: usize, reflector: &mut [T]) {
        // SAFETY: the stored column has at least `b` elements below its diagonal, and no other thread uses it.
        let below = unsafe { std::slice::from_raw_parts_mut(self.at(column + 1, column), self.b) };
        reflector.copy_from_slice(below);
        below.fill(T::zero());
        (reflector[0], below[0]) = dispatch!(|simd| reflect(simd, reflector));
    }

    /// Applies `reflector` at row and column `r`, and replaces it by the next one of its sweep.
    ///
    /// # Safety
    /// No other thread uses the `b` columns from `r` on.
    pub unsafe fn step(&mut self, r: usize, reflector: &mut [T]) {
        // SAFETY: the caller guarantees exclusive access to the `b` columns from `r` on.
        dispatch!(|simd| unsafe { self.step_with(simd, r, reflector) });
    }

    #[inline(always)]
    unsafe fn step_with<S: Simd>(&mut self, simd: S, r: usize, reflector: &mut [T]) {
        let b = self.b;
        let lanes = width::<T, S>();
        let stride = self.band.ld() - 1;
        let diagonal = self.at(r, r);
        let below = self.at(r + b, r);
        let mut vectors = self.vectors.chunks_exact_mut(b.next_multiple_of(lanes));
        let [v, w, y, u] = from_fn(|_| vectors.next().expect("there is room for four"));
        let tau = reflector[0];
        v[..b].copy_from_slice(reflector);
        v[0] = T::one();
        w.fill(T::zero());
        y.fill(T::zero());

        // SAFETY: every access is within the padded columns of this step.
        unsafe {
            // w = D v and y = B v. Each column of D is read from a multiple of the SIMD width, so it starts in the
            // zeros above the diagonal.
            by_groups!(4, 0..b, |j, C| {
                let top = j / lanes * lanes;
                let factors = from_fn(|c| v[j + c]);
                let lower = Columns::<T, S, C>::new(simd, diagonal.add(top + j * stride), stride);
                lower.accumulate(factors, &mut w[top..]);
                for (c, dot) in (j..).zip(lower.dots(&v[top..])) {
                    w[c] += dot.conjugate() - real::<T>((*diagonal.add(c * (stride + 1))).parts().0) * v[c];
                }
                Columns::<T, S, C>::new(simd, below.add(j * stride), stride).accumulate(factors, y);
            });

            // Hᴴ D H = D + w vᴴ + v wᴴ, and B H = B + y vᴴ.
            w[b..].fill(T::zero());
            let shift = real::<T>(0.5 * magnitude(tau).powi(2) * dot(simd, v, w).parts().0);
            for i in 0..b {
                (w[i], y[i]) = (shift * v[i] - tau * w[i], -tau * y[i]);
            }
            let first = std::slice::from_raw_parts_mut(below, b);
            u[..b].copy_from_slice(first);
            axpy(simd, T::one(), y, u);
            let (next_tau, beta) = reflect(simd, &mut u[..b]);
            let u_y = dot(simd, u, y);

            by_groups!(4, 0..b, |j, C| {
                let top = j / lanes * lanes;
                let [v_conj, w_conj] = [&v, &w].map(|x| from_fn(|c| x[j + c].conjugate()));
                Columns::<T, S, C>::new(simd, diagonal.add(top + j * stride), stride)
                    .update([&w[top..], &v[top..]], [v_conj, w_conj]);
                let spoilt = lanes.max(4);
                (j..j + C).for_each(|c| diagonal.add(c * (stride + 1)).sub(spoilt).write_bytes(0, spoilt));

                let bulge = Columns::<T, S, C>::new(simd, below.add(j * stride), stride);
                let dots = bulge.dots(u);
                bulge.update([y, u], [v_conj, from_fn(|c| -next_tau.conjugate() * (dots[c] + u_y * v_conj[c]))]);
            });
            below.write_bytes(0, b);
            *below = beta;
            reflector.copy_from_slice(&u[..b]);
            reflector[0] = next_tau;
        }
    }
}
