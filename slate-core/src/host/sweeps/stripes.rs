//! The layout of Z in *stripes*. A stripe is a row-major block of columns that is three SIMD vectors wide. A complex
//! row is stored as its real part followed by its imaginary part.
//!
//! A stripe overwrites the memory of its own columns, but is shifted to start on the next cache line. A caller's array
//! is seldom aligned, and without the shift every vector would straddle two cache lines. If the last stripe does not
//! fit, it is stored in the spare columns.

use pulp::Simd;

use super::kernel::VECTORS;
use crate::device::PackedZ;
use crate::layout::{Block, share};
use crate::scalar::simd::{LINE, Lanes, dispatch, width};
use crate::scalar::{Scalar, components, real};
use crate::tasks::Team;

/// A matrix in the striped layout, where a complex row counts as two real rows.
#[derive(Clone, Copy)]
pub(super) struct Stripes<R> {
    plain: Block<R>,
    spare: Block<R>,
    /// The number of columns in a stripe.
    pub width: usize,
    /// The offset, in reals, from the start of a stripe's columns to the aligned start of the stripe.
    shift: usize,
}

impl<R: Scalar> Stripes<R> {
    pub fn of<T: Scalar<Real = R>>(z: PackedZ<T>) -> Self {
        fn lanes<R: Lanes, S: Simd>(_: S) -> usize {
            width::<R, S>()
        }
        let plain = z.plain.reals();
        let shift = plain.ptr().addr().wrapping_neg() % LINE / size_of::<R>();
        Self {
            plain,
            spare: z.spare.reals(),
            width: VECTORS * dispatch!(|simd| lanes::<R, _>(simd)),
            shift: if shift <= plain.rows() { shift } else { 0 },
        }
    }

    pub fn count(&self) -> usize {
        self.plain.cols().div_ceil(self.width)
    }

    /// Returns the columns of stripe `s` in the column-major layout, which Z has before striping and after unstriping.
    fn columns(&self, s: usize) -> Block<R> {
        self.plain.col_range(s * self.width..self.plain.cols().min((s + 1) * self.width))
    }

    /// Returns how many stripes are stored within the plain matrix: all of them, or all but the last.
    fn in_place(&self) -> usize {
        self.plain.len().saturating_sub(self.shift) / self.len()
    }

    /// Returns the number of reals in a stripe.
    fn len(&self) -> usize {
        self.plain.rows() * self.width
    }

    /// Returns the memory of stripe `s` as a single column.
    #[inline]
    pub fn stripe(&self, s: usize) -> Block<R> {
        let len = self.len();
        if s < self.in_place() { self.plain.carve(s * len + self.shift, len, 1) } else { self.spare.carve(0, len, 1) }
    }

    /// Copies the `shift` reals in the gap at the start of stripe `from`'s columns to the gap of stripe `to`.
    ///
    /// Because of the shift, the end of a stripe overlaps the columns of the next stripe. While threads convert both
    /// stripes, that end is kept in the gap at the start of the stripe's own columns.
    fn move_end(&self, from: usize, to: usize) {
        let gap = |s: usize| self.plain.carve(s * self.len(), self.shift, 1);
        // SAFETY: the operation owns Z, only one thread moves the ends, and the two gaps are disjoint.
        unsafe { gap(to).col_mut(0).copy_from_slice(gap(from).col(0)) };
    }

    /// Calls `visit` for each stripe, in parallel. Its arguments are the stripe's index and a buffer for one stripe.
    fn visit(self, team: &Team, scratch: Block<u8>, visit: impl Fn(usize, &mut [R]) + Send + Sync + 'static) {
        let scratch = scratch.cast::<R>();
        let len = self.len();
        let chunks = (scratch.len() / len).min(team.threads());
        team.submit(chunks, move |chunk| {
            // SAFETY: the operation owns `scratch`, and each chunk takes its own part of it.
            let copy = unsafe { scratch.carve(chunk * len, len, 1).col_mut(0) };
            share(self.count(), chunk, chunks).for_each(|s| visit(s, copy));
        });
    }
}

/// Converts `z` in place from the column-major layout to stripes.
pub(super) fn stripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    // SAFETY: the operation owns its blocks, and each chunk uses only the columns of its own stripes.
    z.visit(team, scratch, move |s, copy| unsafe {
        let columns = z.columns(s);
        let sources: Vec<&[R]> = (0..columns.cols()).map(|j| columns.col(j)).collect();
        for (i, row) in copy.chunks_exact_mut(z.width).enumerate() {
            row.iter_mut().zip(&sources).for_each(|(x, source)| *x = source[i]);
            row[sources.len()..].fill(R::zero());
        }
        if s < z.in_place() {
            let (start, end) = copy.split_at(z.len() - z.shift);
            let (gap, rest) = columns.elements().split_at_mut(z.shift);
            gap.copy_from_slice(end);
            rest.copy_from_slice(start);
        } else {
            z.stripe(s).col_mut(0).copy_from_slice(copy);
        }
    });
    team.submit(1, move |_| (0..z.in_place()).rev().for_each(|s| z.move_end(s, s + 1)));
}

/// Converts `z` in place from stripes back to the column-major layout.
pub(super) fn unstripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    team.submit(1, move |_| (0..z.in_place()).for_each(|s| z.move_end(s + 1, s)));
    // SAFETY: the operation owns its blocks, and each chunk uses only the columns of its own stripes.
    z.visit(team, scratch, move |s, copy| unsafe {
        let columns = z.columns(s);
        if s < z.in_place() {
            let (start, end) = copy.split_at_mut(z.len() - z.shift);
            let (gap, rest) = columns.elements().split_at(z.shift);
            end.copy_from_slice(gap);
            start.copy_from_slice(rest);
        } else {
            copy.copy_from_slice(z.stripe(s).col(0));
        }
        let mut targets: Vec<&mut [R]> = (0..columns.cols()).map(|j| columns.col_mut(j)).collect();
        for (i, row) in copy.chunks_exact(z.width).enumerate() {
            targets.iter_mut().zip(row).for_each(|(target, &x)| target[i] = x);
        }
    });
}

/// Calls `copy(striped, plain)` for each real of `plain` and the corresponding real in the rows of `z` from `first` on.
/// `copy` chooses the direction. The padding columns of those rows of `z` are set to zero.
pub(super) fn copy_rows<T: Scalar>(
    team: &Team,
    z: PackedZ<T>,
    first: usize,
    plain: Block<T>,
    copy: impl Fn(&mut T::Real, &mut T::Real) + Send + Sync + 'static,
) {
    let stripes = Stripes::of(z);
    let columns = stripes.width;
    let plain = plain.reals();
    // SAFETY: the operation owns its blocks, and each chunk uses only the columns of its own stripes.
    team.submit(stripes.count(), move |s| unsafe {
        let rows = stripes.stripe(s).col_mut(0)[first * components::<T>() * columns..].chunks_exact_mut(columns);
        for (i, row) in rows.take(plain.rows()).enumerate() {
            for (j, x) in (s * columns..).zip(row) {
                if j < plain.cols() { copy(x, &mut *plain.at(i, j)) } else { *x = real(0.0) }
            }
        }
    });
}
