//! The layout of Z in *stripes*: three vectors wide, row after row, with a complex row as its real row and its imaginary row.
//!
//! A stripe takes the place of its columns, but starts on the next cache line: a caller's array seldom does, and then every
//! vector would lie on two. A last stripe that does not fit goes to the spare columns.

use pulp::Simd;

use super::kernel::VECTORS;
use crate::device::Opaque;
use crate::layout::{Block, share};
use crate::scalar::simd::{LINE, Lanes, dispatch, width};
use crate::scalar::{Scalar, components, real};
use crate::tasks::Team;

/// A matrix in stripes, with a complex element as two rows.
#[derive(Clone, Copy)]
pub(super) struct Stripes<R> {
    plain: Block<R>,
    spare: Block<R>,
    /// The columns of a stripe.
    pub width: usize,
    /// How far a stripe lies after its columns.
    shift: usize,
}

impl<R: Scalar> Stripes<R> {
    pub fn of<T: Scalar<Real = R>>(z: Opaque<T>) -> Self {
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

    /// The columns of stripe `s`, where they lie before and after.
    fn columns(&self, s: usize) -> Block<R> {
        self.plain.col_range(s * self.width..self.plain.cols().min((s + 1) * self.width))
    }

    /// How many stripes lie in the plain matrix: all, or all but the last.
    fn in_place(&self) -> usize {
        self.plain.len().saturating_sub(self.shift) / self.len()
    }

    /// The elements of a stripe.
    fn len(&self) -> usize {
        self.plain.rows() * self.width
    }

    /// Stripe `s` as one column.
    #[inline]
    pub fn stripe(&self, s: usize) -> Block<R> {
        let len = self.len();
        if s < self.in_place() { self.plain.carve(s * len + self.shift, len, 1) } else { self.spare.carve(0, len, 1) }
    }

    /// The end of a stripe reaches into the columns of the next. While threads work on both, it waits in the gap at the
    /// start of its own. This copies it from one stripe's gap to another's.
    fn move_end(&self, from: usize, to: usize) {
        let gap = |s: usize| self.plain.carve(s * self.len(), self.shift, 1);
        // SAFETY: see the folder's note.
        unsafe { gap(to).col_mut(0).copy_from_slice(gap(from).col(0)) };
    }

    /// Shows `visit` the index of each stripe, with room for a copy of it, on all threads.
    fn visit(self, team: &Team, scratch: Block<u8>, visit: impl Fn(usize, &mut [R]) + Send + Sync + 'static) {
        let scratch = scratch.cast::<R>();
        let len = self.len();
        let chunks = (scratch.len() / len).min(team.threads());
        team.submit(chunks, move |chunk| {
            // SAFETY: see the folder's note.
            let copy = unsafe { scratch.carve(chunk * len, len, 1).col_mut(0) };
            share(self.count(), chunk, chunks).for_each(|s| visit(s, copy));
        });
    }
}

pub(super) fn stripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    // SAFETY: see the folder's note.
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

pub(super) fn unstripe<R: Scalar>(team: &Team, z: Stripes<R>, scratch: Block<u8>) {
    team.submit(1, move |_| (0..z.in_place()).for_each(|s| z.move_end(s + 1, s)));
    // SAFETY: see the folder's note.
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

/// Lets `copy` go either way between each real of `plain`, and the same of the rows of `z` from `first` on.
pub(super) fn copy_rows<T: Scalar>(
    team: &Team,
    z: Opaque<T>,
    first: usize,
    plain: Block<T>,
    copy: impl Fn(&mut T::Real, &mut T::Real) + Send + Sync + 'static,
) {
    let stripes = Stripes::of(z);
    let columns = stripes.width;
    let plain = plain.reals();
    // SAFETY: see the folder's note.
    team.submit(stripes.count(), move |s| unsafe {
        let rows = stripes.stripe(s).col_mut(0)[first * components::<T>() * columns..].chunks_exact_mut(columns);
        for (i, row) in rows.take(plain.rows()).enumerate() {
            for (j, x) in (s * columns..).zip(row) {
                if j < plain.cols() { copy(x, &mut *plain.at(i, j)) } else { *x = real(0.0) }
            }
        }
    });
}
