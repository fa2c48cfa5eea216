//! unmtr_hb2st on the host: the back-transformation that applies the bulge chase's reflectors to Z.
//!
//! Z is stored in [stripes]. The reflectors of neighbouring sweeps start one row apart. A few of them can therefore be
//! fused into one update `Z += V (Yᵀ Z)` of real rank four, with hardly any zeros in V and Y. The rows of the stripe
//! that an update works on stay in the L1 cache.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block in this folder.

mod kernel;
mod stripes;
#[cfg(test)]
mod tests;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use super::columns::{axpy, dot};
use crate::device::{Sweeping, Sweeps};
use crate::layout::{Block, share};
use crate::scalar::simd::{WIDEST, dispatch, prefetch, width};
use crate::scalar::{Precision, Scalar, components, real};
use crate::tasks::Team;
use crate::tuning::host::STRIPES_TOGETHER;
use kernel::{RANK, Row, VECTORS, rank_updates};
use stripes::{Stripes, copy_rows, stripe, unstripe};

/// The most columns that a stripe has, for any instruction set and precision.
pub(super) const STRIPE_COLUMNS: usize = VECTORS * WIDEST / size_of::<f32>();

/// Submits a step. Sweeps are applied in chunks of about `largest_chunk` real multiply-adds or fewer.
pub(super) fn run<T: Scalar>(team: &Team, step: Sweeping<T>, largest_chunk: usize) {
    match step {
        Sweeping::Start { z, scratch } => stripe(team, Stripes::of(z), scratch),
        Sweeping::Apply(batch) => apply(team, batch, largest_chunk),
        Sweeping::GetRows { z, first, to } => copy_rows(team, z, first, to, |striped, plain| *plain = *striped),
        Sweeping::SetRows { from, z, first } => copy_rows(team, z, first, from, |striped, plain| *striped = *plain),
        Sweeping::Finish { z, scratch } => unstripe(team, Stripes::of(z), scratch),
    }
}

/// The dimensions of the fused updates for a batch of sweeps.
#[derive(Clone, Copy)]
struct Updates {
    /// The number of reflectors in an update.
    fused: usize,
    /// The number of rows that an update spans.
    window: usize,
    /// The number of updates for each step of the sweeps.
    per_step: usize,
    /// The number of reals in a packed update, which holds Y and then V.
    len: usize,
}

impl Updates {
    fn new(components: usize, band: usize, sweeps: usize) -> Self {
        let fused = RANK / components;
        let window = band + fused - 1;
        Self { fused, window, per_step: sweeps.div_ceil(fused), len: 2 * RANK * components * window }
    }
}

/// Returns the bytes of workspace needed for a batch's packed updates, or for a copy of one stripe if that is more.
pub(super) fn scratch(precision: Precision, rows: usize, band: usize, sweeps: usize) -> usize {
    let (components, real_size) = [(1, 4), (1, 8), (2, 4), (2, 8)][precision as usize];
    let updates = Updates::new(components, band, sweeps);
    (rows.div_ceil(band) * updates.per_step * updates.len).max(rows * components * STRIPE_COLUMNS) * real_size
}

fn apply<T: Scalar>(team: &Team, batch: Sweeps<T>, largest_chunk: usize) {
    let updates = Updates::new(components::<T>(), batch.band, batch.reflectors.cols());
    let steps = batch.reflectors.rows() / batch.band;
    let packed = batch.scratch.cast::<T::Real>().carve(0, updates.per_step * updates.len, steps);
    team.submit(steps, move |step| {
        // SAFETY: the operation owns its workspace, and each step writes only its own column of `packed`.
        dispatch!(|simd| fuse(simd, &batch, updates, step, unsafe { packed.col_mut(step) }))
    });

    let stripes = Stripes::of(batch.z);
    let first = batch.first_col / stripes.width;
    let count = stripes.count() - first;
    let work = 2 * components::<T>().pow(2) * batch.reflectors.len() * count * stripes.width;
    let chunks = count.div_ceil(STRIPES_TOGETHER).max(work / largest_chunk).next_multiple_of(team.threads()).min(count);
    team.submit(chunks, move |chunk| {
        let own: Vec<_> = share(count, chunk, chunks).map(|s| stripes.stripe(first + s)).collect();
        dispatch!(|simd| sweep_stripes(simd, &batch, updates, packed, &own));
    });
}

/// Fuses the reflectors of one step into updates, and packs them. With `H₀ H₁ ... = I - V Yᴴ`, the columns of Y are
/// computed from the last to the first.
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
            // SAFETY: the operation owns the reflectors, and all chunks only read them.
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

/// Writes `sign` times the columns of V or Y to `out`, in row-major order. A complex element `a + ib` becomes the real
/// block [a -b; b a].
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

/// Applies all packed updates to `stripes`. A reflector must be applied after the overlapping reflectors of later
/// sweeps, which belong to the same step or an earlier one.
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
    // While the updates of a step work on one stripe, each update prefetches a part of the next stripe's rows.
    let fetched = ((batch.band + batch.reflectors.cols()) * components::<T>() * row_len).div_ceil(updates.per_step);
    for step in 0..packed.cols() {
        // SAFETY: the packed updates are complete, and all chunks only read them.
        let coefficients: &[[T::Real; RANK]] = cast_slice(unsafe { packed.col(step) });
        let first_row = (batch.first_row + step * batch.band) * components::<T>();
        for (s, stripe) in stripes.iter().enumerate() {
            let next = stripes.get(s + 1).unwrap_or(&stripes[0]);
            // SAFETY: the operation owns Z, and each stripe belongs to one chunk.
            let rows: &mut [Row<T::Real, S>] = cast_slice_mut(unsafe { stripe.col_mut(0) });
            let fetch = |update: usize| prefetch(next.at(first_row * row_len + update * fetched, 0), fetched);
            rank_updates::<T::Real, S>(simd, coefficients, real_rows, &mut rows[first_row..], fetch);
        }
    }
}
