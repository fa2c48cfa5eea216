//! One step of the bulge chase, on a band in [column storage](super::storage).
//!
//! ```text
//!         r ... r+b
//!   r    | D     |      A step gets a reflector H for the rows from r on. It sets D = Hᴴ D H and
//!   r+b  | B     |      B = B H, which fills B. The next reflector clears B's first column, and is
//!   r+2b                applied to the rest of B. A step touches these b columns alone.
//! ```
//!
//! In a triangular band, the step sets D = Hᴴ D, which fills D. A second reflector G clears D's first row, and takes
//! H's place on the right of D and B.

use std::array::from_fn;

use pulp::Simd;

use super::storage::{BandForm, padding};
use crate::host::columns::{Columns, axpy, by_groups, dot};
use crate::host::householder::reflect;
use crate::layout::HostBlock;
use crate::scalar::simd::{dispatch, width};
use crate::scalar::{Scalar, magnitude, real};

/// One thread's state for chasing bulges through a band. A reflector is stored as `b` elements, with `tau` in place of
/// the leading 1.
pub(super) struct Chaser<T> {
    form: BandForm,
    band: HostBlock<T>,
    b: usize,
    vectors: Vec<T>,
}

impl<T: Scalar> Chaser<T> {
    /// Creates a chaser for bandwidth `b`. `band` must have `b` columns of zeros after the columns of the matrix.
    pub fn new(form: BandForm, band: HostBlock<T>, b: usize) -> Self {
        Self { form, band, b, vectors: vec![T::zero(); 6 * b.next_multiple_of(padding(T::PRECISION))] }
    }

    fn at(&self, i: usize, j: usize) -> *mut T {
        self.band.at(self.form.diagonal_row(T::PRECISION, self.b) + i - j, j)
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
        unsafe {
            match self.form {
                BandForm::Hermitian => dispatch!(|simd| self.hermitian_step(simd, r, reflector)),
                BandForm::Triangular => dispatch!(|simd| self.triangular_step(simd, r, reflector)),
            }
        }
    }

    /// Returns the padded vectors of a step. The first is the `reflector`'s v, and the next two are zero.
    #[inline(always)]
    fn vectors_for<S: Simd>(&mut self, reflector: &[T]) -> [&mut [T]; 6] {
        let mut vectors = self.vectors.chunks_exact_mut(self.b.next_multiple_of(width::<T, S>()));
        let [v, w, y, u, z, g] = from_fn(|_| vectors.next().expect("there is room for six"));
        v[..self.b].copy_from_slice(reflector);
        v[0] = T::one();
        w.fill(T::zero());
        y.fill(T::zero());
        [v, w, y, u, z, g]
    }

    #[inline(always)]
    unsafe fn hermitian_step<S: Simd>(&mut self, simd: S, r: usize, reflector: &mut [T]) {
        let b = self.b;
        let lanes = width::<T, S>();
        let stride = self.band.ld() - 1;
        let diagonal = self.at(r, r);
        let below = self.at(r + b, r);
        let tau = reflector[0];
        let [v, w, y, u, ..] = self.vectors_for::<S>(reflector);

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
            let bulge = Bulge::new(simd, below, stride, b, y, u);

            by_groups!(4, 0..b, |j, C| {
                let top = j / lanes * lanes;
                let [v_conj, w_conj] = [&v, &w].map(|x| from_fn(|c| x[j + c].conjugate()));
                Columns::<T, S, C>::new(simd, diagonal.add(top + j * stride), stride)
                    .update([&w[top..], &v[top..]], [v_conj, w_conj]);
                let spoilt = lanes.max(4);
                (j..j + C).for_each(|c| diagonal.add(c * (stride + 1)).sub(spoilt).write_bytes(0, spoilt));
                bulge.update(simd, j, v_conj);
            });
            bulge.finish(reflector);
        }
    }

    #[inline(always)]
    unsafe fn triangular_step<S: Simd>(&mut self, simd: S, r: usize, reflector: &mut [T]) {
        let b = self.b;
        let stride = self.band.ld() - 1;
        let diagonal = self.at(r, r);
        let below = self.at(r + b, r);
        let tau = reflector[0];
        let [v, w, y, u, z, g] = self.vectors_for::<S>(reflector);

        // SAFETY: every access is within the padded columns of this step.
        unsafe {
            // Hᴴ D = D + v zᵀ, and G = I - sigma g gᴴ clears its first row.
            by_groups!(4, 0..b, |j, C| {
                for (c, dot) in (j..).zip(Columns::<T, S, C>::new(simd, diagonal.add(j * stride), stride).dots(v)) {
                    z[c] = -tau.conjugate() * dot;
                    g[c] = (*diagonal.add(c * stride) + z[c]).conjugate();
                }
            });
            let (sigma, beta) = reflect(simd, &mut g[..b]);

            // Hᴴ D G = D + v zᵀ + w gᴴ, and B G = B + y gᴴ.
            by_groups!(4, 0..b, |j, C| {
                let factors = from_fn(|c| -sigma * g[j + c]);
                Columns::<T, S, C>::new(simd, diagonal.add(j * stride), stride).accumulate(factors, w);
                Columns::<T, S, C>::new(simd, below.add(j * stride), stride).accumulate(factors, y);
            });
            w[b..].fill(T::zero());
            let z_g = z.iter().zip(&*g).fold(T::zero(), |sum, (&z, &g)| sum + z * g);
            axpy(simd, -sigma * z_g, v, w);
            let bulge = Bulge::new(simd, below, stride, b, y, u);

            by_groups!(4, 0..b, |j, C| {
                let g_conj = from_fn(|c| g[j + c].conjugate());
                Columns::<T, S, C>::new(simd, diagonal.add(j * stride), stride)
                    .update([v, w], [from_fn(|c| z[j + c]), g_conj]);
                bulge.update(simd, j, g_conj);
            });
            (0..b).for_each(|j| *diagonal.add(j * stride) = if j == 0 { beta } else { T::zero() });
            bulge.finish(reflector);
        }
    }
}

/// The block B of a step, which gets a term `y xᴴ` from the right with `x[0] = 1`, and then the next reflector from the
/// left. All of its methods need exclusive access to the padded columns of B.
struct Bulge<'a, T> {
    first: *mut T,
    stride: usize,
    y: &'a [T],
    /// The next reflector is `I - tau u uᴴ`. It leaves `beta` in B's first column.
    u: &'a [T],
    tau: T,
    beta: T,
    u_y: T,
}

impl<'a, T: Scalar> Bulge<'a, T> {
    /// Finds the next reflector, of order `b`.
    #[inline(always)]
    unsafe fn new<S: Simd>(simd: S, first: *mut T, stride: usize, b: usize, y: &'a [T], u: &'a mut [T]) -> Self {
        // SAFETY: B's first column has `b` elements.
        u[..b].copy_from_slice(unsafe { std::slice::from_raw_parts(first, b) });
        axpy(simd, T::one(), y, u);
        let (tau, beta) = reflect(simd, &mut u[..b]);
        Self { first, stride, y, u, tau, beta, u_y: dot(simd, u, y) }
    }

    /// Updates the `C` columns from `j` on, for which `x_conj` has the elements of xᴴ.
    #[inline(always)]
    unsafe fn update<S: Simd, const C: usize>(&self, simd: S, j: usize, x_conj: [T; C]) {
        // SAFETY: the columns are padded to the length of the vectors.
        let columns = unsafe { Columns::<T, S, C>::new(simd, self.first.add(j * self.stride), self.stride) };
        let dots = columns.dots(self.u);
        let of_u = from_fn(|c| -self.tau.conjugate() * (dots[c] + self.u_y * x_conj[c]));
        columns.update([self.y, self.u], [x_conj, of_u]);
    }

    /// Sets the first column exactly, and stores the next `reflector`.
    #[inline(always)]
    unsafe fn finish(&self, reflector: &mut [T]) {
        // SAFETY: B's first column is as long as a reflector.
        unsafe {
            self.first.write_bytes(0, reflector.len());
            *self.first = self.beta;
        }
        reflector.copy_from_slice(&self.u[..reflector.len()]);
        reflector[0] = self.tau;
    }
}
