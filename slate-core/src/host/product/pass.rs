//! Multiplies one packed block of A by the slivers of B, and adds the result to the kept elements of C.

use std::ops::Range;

use pulp::Simd;

use super::kernel::{Shape, Sliver, Tiles, UNROLLED};
use super::method::Method;
use super::pack::Packed;
use super::prefetch::Prefetcher;
use crate::layout::{Block, intersect};
use crate::scalar::{Scalar, components, real};

/// The product of one block of A with one block of B. It updates the given `rows` of `c`, and in each column only the
/// `kept` range.
pub(super) struct Pass<'a, T: Scalar> {
    pub method: Method,
    pub alpha: T,
    pub left: Packed<T::Real>,
    /// The packed block of B, if it is packed. `b` is the same block in its original storage.
    pub right: Option<Packed<T::Real>>,
    pub b: Block<T>,
    pub beta: T,
    pub c: Block<T>,
    pub rows: Range<usize>,
    pub kept: &'a [Range<usize>],
    /// The next block of A, which is prefetched during this pass.
    pub next: Block<T>,
    /// The buffer for the real products that cannot go straight to C.
    pub strip: *mut T::Real,
}

impl<T: Scalar> Pass<'_, T> {
    /// # Safety
    /// The operands are packed, and these rows of `c` belong to the calling thread.
    #[inline(always)]
    pub unsafe fn run<S: Simd>(&self, simd: S) {
        let Self { left, b, c, ref rows, .. } = *self;
        let method = if T::IS_COMPLEX { self.method } else { Method::Real };
        let tile = Shape::of::<T::Real, S>();
        // Tiles are counted in the rows of a real product.
        let height = (method.expansion() * rows.len()).next_multiple_of(tile.rows);
        let depth = method.expansion() * b.rows();
        let steps = depth / UNROLLED;
        let [(alpha, alpha_im), (beta, beta_im)] = [self.alpha, self.beta].map(T::reals);
        let allows_direct = method.products() == 1 && [alpha_im, beta_im] == [real(0.0); 2];
        let reached = self.kept.partition_point(|kept| kept.end <= rows.start) / tile.cols
            ..self.kept.partition_point(|kept| kept.start < rows.end).div_ceil(tile.cols);
        let mut prefetcher = Prefetcher::new(self.next, method.products() * height / tile.rows * reached.len(), steps);
        for sliver in reached {
            let cols = sliver * tile.cols..c.cols().min((sliver + 1) * tile.cols);
            let kept = &self.kept[cols.clone()];
            let within = |kept: Range<usize>| {
                let kept = intersect(rows, &kept);
                method.expansion() * (kept.start - rows.start)..method.expansion() * (kept.end - rows.start)
            };
            let some = within(kept[0].start..kept[kept.len() - 1].end);
            let every = within(kept[kept.len() - 1].start..kept[0].end);
            if self.right.is_none() {
                prefetcher = Prefetcher::new(b.col_range(cols.end..b.cols().min(cols.end + tile.cols)), 0, steps);
            }

            // A tile that lies wholly inside the mask goes straight to C, if it can. Others are stored in the strip.
            let all = some.start / tile.rows..some.end.div_ceil(tile.rows);
            let direct = every.start.div_ceil(tile.rows)..every.end / tile.rows;
            let is_direct = allows_direct && cols.len() == tile.cols && !direct.is_empty();
            let direct = if is_direct { direct } else { all.start..all.start };
            let stored = [all.start..direct.start, direct.end..all.end];
            let top = c.at(rows.start, cols.start).cast::<T::Real>();
            let ld = c.ld() * components::<T>();
            let next_sliver = top.wrapping_add(tile.cols * ld).cast_const();
            for index in 0..method.products() {
                let to_strip = |tiles: &Range<usize>| Tiles {
                    count: tiles.len(),
                    depth,
                    alpha: real(1.0),
                    a: (left.sliver(tiles.start, index), left.sliver_len()),
                    b: match self.right {
                        Some(right) => Sliver::Packed(right.sliver(sliver, index)),
                        None => Sliver::InPlace {
                            first: b.at(0, cols.start).cast(),
                            ld: b.ld() * components::<T>(),
                            cols: cols.len(),
                        },
                    },
                    beta: real(0.0),
                    out: (self.strip.wrapping_add(index * tile.cols * height + tiles.start * tile.rows), height),
                    // With three products, a column of C is as long as two of theirs.
                    upcoming: (next_sliver.wrapping_add(index % 2 * height + tiles.start * tile.rows), ld),
                };
                // SAFETY: the packed slivers are padded to full width, and the tiles lie within C or within the strip.
                unsafe {
                    if is_direct {
                        let out = (top.add(direct.start * tile.rows), ld);
                        Tiles { alpha, beta, out, ..to_strip(&direct) }.run(simd, &mut prefetcher);
                    }
                    for tiles in stored.iter().filter(|tiles| !tiles.is_empty()) {
                        to_strip(tiles).run(simd, &mut prefetcher);
                    }
                }
            }
            for tiles in stored.iter().filter(|tiles| !tiles.is_empty()) {
                for (j, kept) in kept.iter().enumerate() {
                    let kept = intersect(&(tiles.start * tile.rows..tiles.end * tile.rows), &within(kept.clone()));
                    let own = kept.start / method.expansion()..kept.end / method.expansion();
                    // SAFETY: these rows of `c` belong to the calling thread, and the strip holds their products.
                    unsafe {
                        let column =
                            std::slice::from_raw_parts_mut(top.cast::<T>().add(own.start + j * c.ld()), own.len());
                        self.combine_products(self.strip.add(j * height + kept.start), tile.cols * height, column);
                    }
                }
            }
        }
    }

    /// Combines the real products in the strip, and updates one column of C with the result. The products start at
    /// `first` and lie `stride` apart.
    #[inline(always)]
    unsafe fn combine_products(&self, first: *const T::Real, stride: usize, column: &mut [T]) {
        // SAFETY: each product is as long as the column.
        let term = |product: usize, i: usize| unsafe { *first.add(product * stride + i) };
        let Self { alpha, beta, .. } = *self;
        if T::IS_COMPLEX && self.method == Method::ThreeProducts {
            update(alpha, beta, column, |i| {
                T::from_reals(term(0, i) - term(1, i), term(2, i) - term(0, i) - term(1, i))
            });
        } else {
            // SAFETY: the one product holds an element for each of the column's.
            update(alpha, beta, column, |i| unsafe { *first.cast::<T>().add(i) });
        }
    }
}

/// `column[i] = alpha value(i) + beta column[i]`.
#[inline(always)]
fn update<T: Scalar>(alpha: T, beta: T, column: &mut [T], value: impl Fn(usize) -> T) {
    let elements = column.iter_mut().enumerate();
    let (factor, imaginary) = alpha.reals();
    if beta.is_zero() {
        elements.for_each(|(i, x)| *x = alpha * value(i));
    } else if beta.is_one() && imaginary == real(0.0) {
        elements.for_each(|(i, x)| *x += T::from_reals(factor * value(i).reals().0, factor * value(i).reals().1));
    } else {
        elements.for_each(|(i, x)| *x = alpha * value(i) + beta * *x);
    }
}
