//! A rank's terms of `A x`, for a vector that every rank has on the host.

use crate::context::{Arena, Context, Staged};
use crate::device::{Hemv, Op};
use crate::dist::Dist;
use crate::layout::{Band, Block};
use crate::scalar::Scalar;

pub(super) struct Multiplier<T> {
    x: Staged<T>,
    y: Staged<T>,
    partial: Block<T>,
}

impl<T: Scalar> Multiplier<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let [x, y] = [(); 2].map(|()| arena.staged(a.local.rows() + a.local.cols(), 1));
        let lanes = arena.device.lanes();
        Self { x, y, partial: arena.block(a.local.stored().rows(), lanes) }
    }

    /// Adds the terms of this rank's part of the lower triangle `a` to `y`. While a GPU works, it runs `meanwhile`.
    pub fn run(&self, ctx: &Context, a: Dist<T>, x: &[T], y: &mut [T], meanwhile: &mut dyn FnMut()) {
        let (a, band) = if a.local.is_transposed() { (a.h(), Band::UPPER) } else { (a, Band::LOWER) };
        if a.local.is_empty() {
            return meanwhile();
        }
        let [own_x, own_y] = [self.x, self.y].map(|vector| vector.carve(0, a.local.rows() + a.local.cols(), 1));
        let stretches = || a.rows.stretches().chain(a.cols.stretches());
        ctx.write(own_x, |mut own| {
            for stretch in stretches() {
                own.split_off_mut(..stretch.len()).expect("the stretches add up").copy_from_slice(&x[stretch]);
            }
        });
        // Each pass starts where the last one ended, in what is still in the cache.
        let mask = a.mask(band);
        let backward = x.len().is_multiple_of(2);
        ctx.submit(Op::Hemv(Hemv {
            a: a.local,
            mask,
            x: own_x.device,
            y: own_y.device,
            partial: self.partial,
            backward,
        }));
        meanwhile();
        ctx.read(own_y, |mut own| {
            for stretch in stretches() {
                let terms = own.split_off(..stretch.len()).expect("the stretches add up");
                y[stretch].iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
            }
        });
    }
}
