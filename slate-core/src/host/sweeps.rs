//! The back-transformation through the band.
//!
//! Z is kept in *stripes*: three vectors wide, row after row, with a complex row as its real row and
//! its imaginary row. The reflectors of neighbouring sweeps start one row apart, so a few of them make
//! one update `Z += V (Yᵀ Z)` of real rank four with hardly any zeros in V and Y. The rows of the
//! stripe that it works on stay in the first cache. A stripe takes the place of its columns, unless it is short of some.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use super::columns::{axpy, dot};
use super::stripe::{RANK, Row, VECTORS, rank_update};
use crate::device::{Opaque, Sweeping, Sweeps};
use crate::layout::{Block, share};
use crate::scalar::simd::{Lanes, WIDEST, dispatch, prefetch, width};
use crate::scalar::{Precision, Scalar, components, real};
use crate::tasks::Team;

/// Stripes that take each block of updates in turn, while it is in the second cache.
const STRIPES_TOGETHER: usize = 16;

/// No instruction set's stripe has more columns.
pub(super) const STRIPE_COLUMNS: usize = VECTORS * WIDEST / size_of::<f32>();

pub(super) fn run<T: Scalar>(team: &Team, step: Sweeping<T>) {
    match step {
        Sweeping::Start { z, scratch } => stripe(team, Stripes::of(z), scratch),
        Sweeping::Apply(batch) => apply(team, batch),
        Sweeping::GetRows { z, first, to } => copy_rows(team, z, first, to, |striped, plain| *plain = *striped),
        Sweeping::SetRows { from, z, first } => copy_rows(team, z, first, from, |striped, plain| *striped = *plain),
        Sweeping::Finish { z, scratch } => unstripe(team, Stripes::of(z), scratch),
    }
}

/// A matrix in stripes, with a complex element as two rows.
#[derive(Clone, Copy)]
struct Stripes<R> {
    plain: Block<R>,
    spare: Block<R>,
    /// The columns of a stripe.
    width: usize,
}

impl<R: Scalar> Stripes<R> {
    fn of<T: Scalar<Real = R>>(z: Opaque<T>) -> Self {
        fn lanes<R: Lanes, S: Simd>(_: S) -> usize {
            width::<R, S>()
        }
        Self { plain: z.plain.reals(), spare: z.spare.reals(), width: VECTORS * dispatch!(|simd| lanes::<R, _>(simd)) }
    }

    fn count(&self) -> usize {
        self.plain.cols().div_ceil(self.width)
    }

    /// The columns of stripe `s`, where they lie before and after.
    fn columns(&self, s: usize) -> Block<R> {
        self.plain.col_range(s * self.width..self.plain.cols().min((s + 1) * self.width))
    }

    /// Stripe `s` as one column.
    #[inline]
    fn stripe(&self, s: usize) -> Block<R> {
        let len = self.plain.rows() * self.width;
        if (s + 1) * self.width <= self.plain.cols() {
            self.plain.carve(s * len, len, 1)
        } else {
            self.spare.carve(0, len, 1)
        }
    }

    /// Shows `visit` the index of each stripe, with room for a copy of it, on all threads.
    fn visit(self, team: &Team, scratch: Block<u8>, visit: impl Fn(usize, &mut [R]) + Send + Sync + 'static) {
        let scratch = scratch.cast::<R>();
        let len = self.plain.rows() * self.width;
        let chunks = (scratch.len() / len).min(team.threads());
        team.submit(chunks, move |chunk| {
            // SAFETY: see the module's note.
            let copy = unsafe { scratch.carve(chunk * len, len, 1).col_mut(0) };
            share(self.count(), chunk, chunks).for_each(|s| visit(s, copy));
        });
    }
}

/// The updates that a batch of sweeps makes.
#[derive(Clone, Copy)]
struct Updates {
    /// Reflectors in an update.
    fused: usize,
    /// Rows that an update spans.
    window: usize,
    /// Updates for each step of the sweeps.
    per_step: usize,
    /// Reals in an update: Y, then V.
    len: usize,
}

impl Updates {
    fn new(components: usize, band: usize, sweeps: usize) -> Self {
        let fused = RANK / components;
        let window = band + fused - 1;
        Self { fused, window, per_step: sweeps.div_ceil(fused), len: 2 * RANK * components * window }
    }
}

pub(super) fn scratch(precision: Precision, rows: usize, band: usize, sweeps: usize) -> usize {
    let (components, real_size) = [(1, 4), (1, 8), (2, 4), (2, 8)][precision as usize];
    let updates = Updates::new(components, band, sweeps);
    (rows.div_ceil(band) * updates.per_step * updates.len).max(rows * components * STRIPE_COLUMNS) * real_size
}

fn stripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    // SAFETY: see the module's note.
    z.visit(team, scratch, move |s, copy| unsafe {
        let columns = z.columns(s);
        let sources: Vec<&[R]> = (0..columns.cols()).map(|j| columns.col(j)).collect();
        for (i, row) in copy.chunks_exact_mut(z.width).enumerate() {
            row.iter_mut().zip(&sources).for_each(|(x, source)| *x = source[i]);
            row[sources.len()..].fill(R::zero());
        }
        z.stripe(s).col_mut(0).copy_from_slice(copy);
    });
}

fn unstripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    // SAFETY: see the module's note.
    z.visit(team, scratch, move |s, copy| unsafe {
        copy.copy_from_slice(z.stripe(s).col(0));
        let columns = z.columns(s);
        let mut targets: Vec<&mut [R]> = (0..columns.cols()).map(|j| columns.col_mut(j)).collect();
        for (i, row) in copy.chunks_exact(z.width).enumerate() {
            targets.iter_mut().zip(row).for_each(|(target, &x)| target[i] = x);
        }
    });
}

/// Lets `copy` go either way between each real of `plain`, and the same of the rows of `z` from `first` on.
fn copy_rows<T: Scalar>(
    team: &Team,
    z: Opaque<T>,
    first: usize,
    plain: Block<T>,
    copy: impl Fn(&mut T::Real, &mut T::Real) + Send + Sync + 'static,
) {
    let stripes = Stripes::of(z);
    let columns = stripes.width;
    let plain = plain.reals();
    // SAFETY: see the module's note.
    team.submit(stripes.count(), move |s| unsafe {
        let rows = stripes.stripe(s).col_mut(0)[first * components::<T>() * columns..].chunks_exact_mut(columns);
        for (i, row) in rows.take(plain.rows()).enumerate() {
            for (j, x) in (s * columns..).zip(row) {
                if j < plain.cols() { copy(x, &mut *plain.at(i, j)) } else { *x = real(0.0) }
            }
        }
    });
}

fn apply<T: Scalar>(team: &Team, batch: Sweeps<T>) {
    let updates = Updates::new(components::<T>(), batch.band, batch.reflectors.cols());
    let steps = batch.reflectors.rows() / batch.band;
    let packed = batch.scratch.cast::<T::Real>().carve(0, updates.per_step * updates.len, steps);
    team.submit(steps, move |step| {
        // SAFETY: see the module's note.
        dispatch!(|simd| fuse(simd, &batch, updates, step, unsafe { packed.col_mut(step) }))
    });

    let stripes = Stripes::of(batch.z);
    let first = batch.first_col / stripes.width;
    let count = stripes.count() - first;
    let chunks = count.div_ceil(STRIPES_TOGETHER).next_multiple_of(team.threads()).min(count);
    team.submit(chunks, move |chunk| {
        let own: Vec<_> = share(count, chunk, chunks).map(|s| stripes.stripe(first + s)).collect();
        dispatch!(|simd| sweep_stripes(simd, &batch, updates, packed, &own));
    });
}

/// Packs the updates of one step. With `H₀ H₁ ... = I - V Yᴴ`, Y's columns follow from the last one back.
#[inline(always)]
fn fuse<T: Scalar, S: Simd>(simd: S, batch: &Sweeps<T>, updates: Updates, step: usize, packed: &mut [T::Real]) {
    let Updates { fused, window, .. } = updates;
    let b = batch.band;
    let mut v = vec![T::zero(); fused * window];
    let mut y = vec![T::zero(); fused * window];
    for (update, packed) in packed.chunks_exact_mut(updates.len).enumerate() {
        v.fill(T::zero());
        y.fill(T::zero());
        for f in (0..fused).rev() {
            let sweep = update * fused + f;
            if sweep >= batch.reflectors.cols() || batch.first_row + sweep + step * b >= batch.z.rows() {
                continue;
            }
            let v = &mut v[f * window..][..window];
            // SAFETY: see the module's note.
            v[f..f + b].copy_from_slice(unsafe { &batch.reflectors.col(sweep)[step * b..][..b] });
            let tau = std::mem::replace(&mut v[f], T::one());
            axpy(simd, tau.conjugate(), v, &mut y[f * window..][..window]);
        }
        for f in (0..fused).rev() {
            let (this, later) = y[f * window..].split_at_mut(window);
            let tau_conj = this[f];
            let v_this = &v[f * window..][..window];
            for (y_later, v_later) in later.chunks_exact(window).zip(v[(f + 1) * window..].chunks_exact(window)) {
                axpy(simd, -tau_conj * dot(simd, v_later, v_this), y_later, this);
            }
        }
        let (packed_y, packed_v) = packed.split_at_mut(updates.len / 2);
        interleave(&y, 1.0, packed_y);
        interleave(&v, -1.0, packed_v);
    }
}

/// Writes `sign` times the columns of a window row by row, with `a + ib` as the real block [a -b; b a].
#[inline(always)]
fn interleave<T: Scalar>(columns: &[T], sign: f64, out: &mut [T::Real]) {
    let window = columns.len() * components::<T>() / RANK;
    for (i, row) in out.chunks_exact_mut(RANK * components::<T>()).enumerate() {
        for f in 0..RANK / components::<T>() {
            let (a, b) = columns[f * window + i].parts();
            let a = real::<T::Real>(sign * a);
            let b = real::<T::Real>(sign * b);
            if T::IS_COMPLEX {
                (row[2 * f], row[2 * f + 1], row[RANK + 2 * f], row[RANK + 2 * f + 1]) = (a, -b, b, a);
            } else {
                row[f] = a;
            }
        }
    }
}

/// A reflector follows those of later sweeps that it overlaps, which are in its step or an earlier one.
#[inline(always)]
fn sweep_stripes<T: Scalar, S: Simd>(
    simd: S,
    batch: &Sweeps<T>,
    updates: Updates,
    packed: Block<T::Real>,
    stripes: &[Block<T::Real>],
) {
    let real_rows = updates.window * components::<T>();
    let row_len = VECTORS * width::<T::Real, S>();
    // While the updates of a step work on one stripe, each fetches a share of the rows of the next.
    let fetched = ((batch.band + batch.reflectors.cols()) * components::<T>() * row_len).div_ceil(updates.per_step);
    for step in 0..packed.cols() {
        // SAFETY: see the module's note.
        let coefficients: &[[T::Real; RANK]] = cast_slice(unsafe { packed.col(step) });
        let first_row = (batch.first_row + step * batch.band) * components::<T>();
        for (s, stripe) in stripes.iter().enumerate() {
            let next = stripes.get(s + 1).unwrap_or(&stripes[0]);
            // SAFETY: see the module's note.
            let rows: &mut [Row<T::Real, S>] = cast_slice_mut(unsafe { stripe.col_mut(0) });
            for (update, both) in coefficients.chunks_exact(2 * real_rows).enumerate().rev() {
                let top = first_row + update * RANK;
                let window = top.min(rows.len())..(top + real_rows).min(rows.len());
                let (y, v) = both.split_at(real_rows);
                prefetch(next.at(first_row * row_len + update * fetched, 0), fetched);
                rank_update::<T::Real, S>(simd, y, v, &mut rows[window]);
            }
        }
    }
}
