//! Checks an operation before it is queued, in every build.
//!
//! The kernels index their blocks without bounds checks. So a fault in an algorithm must end the job here, before it
//! can corrupt memory. The checks cost a few comparisons for each block, and one for each run of indices.

use super::Sizing;
use super::access::{Access, Visitor};
use super::cauchy::{Array, Cauchy, Effect, Group};
use super::chase::{Chase, Kept};
use super::op::{AnyOp, Gemm, Hemv, IndexedCopy, Masked, Op};
use super::sweeps::{PackedZ, Sweeping, Sweeps};
use crate::layout::{Block, Mask, Runs};
use crate::scalar::{Scalar, components};

impl<T: Scalar> Op<T> {
    /// This operation, ready to be submitted to `target`.
    ///
    /// # Panics
    /// If a block is not in the target's memory, the blocks' shapes do not fit each other, or an index is outside them.
    pub fn checked_for(mut self, target: &dyn Sizing) -> AnyOp {
        let mut memory = MemoryCheck { is_host: target.is_host(), holds: true };
        self.visit_blocks(&mut memory);
        assert!(memory.holds, "{}: a block is not in the target's memory", self.name());
        assert!(self.shapes_fit(), "{}: the shapes or indices of the operation do not fit", self.name());
        AnyOp::of(self)
    }

    fn shapes_fit(&self) -> bool {
        match self {
            Self::Gemm(Gemm { a, b, c, masked, .. }) => {
                let mask_fits = match masked {
                    Masked::No => true,
                    Masked::A(mask) => describes(mask, shape(a)),
                    Masked::C(mask) => describes(mask, shape(c)),
                };
                mask_fits && a.cols() == b.rows() && is_plain(c, (a.rows(), b.cols()))
            }
            Self::Hemv(Hemv { a, mask, x, y, partial, .. }) => {
                let vector = (a.rows() + a.cols(), 1);
                let has_partial_sums = partial.rows() >= a.rows() && partial.cols() > 0;
                is_stored(a) && describes(mask, shape(a)) && holds(x, vector) && holds(y, vector) && has_partial_sums
            }
            Self::Copy(IndexedCopy { from, to, rows, cols, mask, masks_source, .. }) => {
                is_stored(to)
                    && maps_within(rows, from.rows(), to.rows())
                    && maps_within(cols, from.cols(), to.cols())
                    && describes(mask, shape(if *masks_source { from } else { to }))
            }
            Self::Map { a, mask, .. } => is_stored(a) && describes(mask, shape(a)),
            Self::ScaleColumns { a, factors } => holds(factors, (a.cols(), 1)),
            Self::ScaleElements { a, factors } => is_stored(a) && is_plain(factors, shape(a)),
            Self::Measure { a, mask, out, .. } => describes(mask, shape(a)) && holds(out, (a.cols(), 1)),
            Self::PanelQr { v, r, t, .. } => {
                let square = (v.cols(), v.cols());
                is_stored(v) && v.rows() >= v.cols() && is_plain(r, square) && is_plain(t, square)
            }
            Self::Reconstruct { q, u_inverse, r, t } => {
                [q, u_inverse, r, t].into_iter().all(|block| is_plain(block, (q.cols(), q.cols())))
            }
            Self::TriangularFactor { gram, taus, t } => {
                let square = (t.cols(), t.cols());
                is_plain(t, square) && shape(gram) == square && taus.rows() > 0 && taus.cols() >= t.cols()
            }
            Self::Trsm { a, b } => is_stored(b) && shape(&a.block) == (b.cols(), b.cols()),
            Self::Cholesky { a, failure, .. } => is_plain(a, (a.rows(), a.rows())) && !failure.is_empty(),
            Self::Eliminate { a, cols, pivots } => {
                holds(a, (cols.end, cols.end)) && holds(pivots, (2, cols.end)) && pivots.rows() == 2
            }
            Self::Rotate { a, rotations } => {
                is_stored(a) && rotations.iter().all(|pair| pair.x != pair.y && pair.x.max(pair.y) < a.cols())
            }
            Self::Cauchy(product) => !T::IS_COMPLEX && cauchy_fits(product),
            Self::Convert { a, single, mask, .. } => {
                is_stored(a) && describes(mask, shape(a)) && holds(single, (components::<T>() * a.rows(), a.cols()))
            }
            Self::Widen { from, to } => is_stored(to) && is_plain(from, shape(to)),
            Self::Chase(chase) => chase_fits(chase),
            Self::Sweeping(step) => sweeping_fits(step),
        }
    }
}

/// Finds out whether all blocks of an operation lie on the side that the target works on.
struct MemoryCheck {
    is_host: bool,
    holds: bool,
}

impl Visitor for MemoryCheck {
    fn visit<U>(&mut self, block: &mut Block<U>, _: Access) {
        self.holds &= block.is_on_host() == self.is_host;
    }
}

fn shape<T>(block: &Block<T>) -> (usize, usize) {
    (block.rows(), block.cols())
}

/// Whether a block is viewed as it is stored: neither transposed nor conjugated.
fn is_stored<T>(block: &Block<T>) -> bool {
    !block.is_transposed() && !block.is_conjugated()
}

/// Whether a block is viewed as it is stored, and has exactly this shape.
fn is_plain<T>(block: &Block<T>, expected: (usize, usize)) -> bool {
    is_stored(block) && shape(block) == expected
}

/// Whether a block is viewed as it is stored, and has at least this shape.
fn holds<T>(block: &Block<T>, (rows, cols): (usize, usize)) -> bool {
    is_stored(block) && block.rows() >= rows && block.cols() >= cols
}

/// Whether a mask belongs to a block of this shape. A mask that keeps everything suits any block.
fn describes(mask: &Mask, shape: (usize, usize)) -> bool {
    mask.is_all() || (mask.rows.local_len(), mask.cols.local_len()) == shape
}

/// Whether a map takes indices below `sources` to indices below `destinations`.
fn maps_within(map: &Runs, sources: usize, destinations: usize) -> bool {
    map.as_slice().iter().all(|run| run.from + run.len <= sources && run.to + run.len <= destinations)
}

fn cauchy_fits<R>(Cauchy { terms, points, sources, targets, expansions }: &Cauchy<R>) -> bool {
    let is_within = |group: Group| {
        let array = match group.array {
            Array::Sources => sources,
            Array::Targets => targets,
            Array::Expansions => expansions,
        };
        holds(array, (sources.rows(), group.column + group.len)) && holds(points, (group.point + group.len, 3))
    };
    let columns = |group: Group| (group.array, group.column, group.len);
    sources.rows().is_multiple_of(Cauchy::<R>::ROWS)
        && terms.first().is_none_or(|term| term.effect == Effect::Sets)
        && terms.windows(2).all(|pair| pair[1].effect == Effect::Sets || columns(pair[0].to) == columns(pair[1].to))
        && terms.iter().all(|term| is_within(term.from) && is_within(term.to) && term.to.array != Array::Sources)
}

/// The columns that [`Kept::shares`] name are in the target's memory, so they cannot be checked here.
fn chase_fits<T>(chase @ Chase { band, work, carried, kept }: &Chase<T>) -> bool {
    let b = carried.rows();
    let sweeps = chase.schedule().sweeps();
    let keeps = |Kept { reflectors, shares }: &Kept<T>| {
        reflectors.rows() == b && reflectors.is_packed() && holds(shares, (sweeps, 1))
    };
    is_plain(band, (2 * b, band.cols()))
        && is_plain(work, shape(band))
        && holds(carried, (b, sweeps))
        && kept.as_ref().is_none_or(keeps)
}

fn sweeping_fits<T>(step: &Sweeping<T>) -> bool {
    let is_whole = |z: &PackedZ<T>| is_stored(&z.plain) && z.spare.rows() == z.rows();
    match step {
        Sweeping::Start { z, .. } | Sweeping::Finish { z, .. } => is_whole(z),
        Sweeping::Apply(Sweeps { reflectors, band, first_row, first_col, z, .. }) => {
            let last_step_starts_in_z = first_row + reflectors.rows() < z.rows() + band;
            is_whole(z)
                && is_stored(reflectors)
                && reflectors.rows().is_multiple_of(*band)
                && last_step_starts_in_z
                && *first_col < z.cols()
        }
        Sweeping::GetRows { z, first, to: rows } | Sweeping::SetRows { from: rows, z, first } => {
            is_whole(z) && is_stored(rows) && rows.cols() == z.cols() && first + rows.rows() <= z.rows()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Conversion, Map, Measure, PanelMethod, Part, Rotation, Triangle};
    use crate::layout::{Band, HostBlock};

    fn block<T>(rows: usize, cols: usize) -> Block<T> {
        // SAFETY: only the shape is used.
        unsafe { HostBlock::from_raw(std::ptr::dangling_mut(), rows, cols, rows) }.for_host_target()
    }

    /// Operations that fit if `off` is 0. Otherwise one of their sizes or indices is wrong by one.
    fn operations(off: usize) -> Vec<Op<f64>> {
        let a = block(5, 3);
        let square = block(3, 3);
        let lower = |rows, cols| Mask { band: Band::LOWER, ..Mask::everything(block::<f64>(rows, cols)) };
        let product = Gemm::new(1.0, a, square, 0.0, a);
        let hemv = Hemv { a, mask: lower(5, 3), x: block(8, 1), y: block(8, 1), partial: a, backward: false };
        let copy = IndexedCopy::whole(a, a);
        let z = PackedZ { plain: a, spare: block(5, 0) };
        let sweeps = Sweeps { reflectors: block(4, 1), band: 2, first_row: 2, first_col: 0, z, scratch: block(0, 0) };
        vec![
            Op::Gemm(Gemm { b: block(3 + off, 3), ..product }),
            Op::Gemm(Gemm { c: block(5 - off, 3), ..product }),
            Op::Gemm(Gemm { masked: Masked::C(lower(5 + off, 3)), ..product }),
            Op::Hemv(Hemv { y: block(8 - off, 1), ..hemv }),
            Op::Hemv(Hemv { partial: block(5 - off, 1), ..hemv }),
            Op::Copy(IndexedCopy { rows: Runs::placing(&[0, 4 + off]), ..copy.clone() }),
            Op::Copy(IndexedCopy { cols: Runs::picking(&[2 + off]), ..copy }),
            Op::Map { a, mask: lower(5, 3 - off), map: Map::RealPart },
            Op::ScaleColumns { a: a.t(), factors: block(5 - off, 1) },
            Op::ScaleElements { a, factors: block(5, 3 - off) },
            Op::Measure { a, mask: lower(5, 3), part: Part::Whole, measure: Measure::Max, out: block(3 - off, 1) },
            Op::PanelQr { v: block(3 - off, 3), r: square, t: square, method: PanelMethod::Fastest },
            Op::Reconstruct { q: square, u_inverse: square, r: square, t: block(3, 3 - off) },
            Op::TriangularFactor { gram: square, taus: block(1, 3 - off), t: square },
            Op::Trsm { a: Triangle::lower(square), b: block(5, 3 - off) },
            Op::Cholesky { a: square, first: 0, failure: block(1 - off, 1) },
            Op::Eliminate { a, cols: 0..3 + off, pivots: block(2, 4) },
            Op::Rotate { a, rotations: vec![Rotation { x: 0, y: 2 + off, c: 1.0, s: 0.0 }] },
            Op::Convert {
                a,
                single: block(5 - off, 3),
                mask: lower(5, 3),
                factor: 1.0,
                conversion: Conversion::ToSingle,
            },
            Op::Widen { from: block(5, 3 - off), to: a },
            Op::Chase(Chase { band: block(4, 6), work: block(4, 6 - off), carried: block(2, 6), kept: None }),
            Op::Sweeping(Sweeping::Apply(Sweeps { first_row: 2 + off, ..sweeps })),
            Op::Sweeping(Sweeping::GetRows { z, first: 2 + off, to: square }),
        ]
    }

    #[test]
    fn an_operation_is_refused_if_a_size_or_an_index_is_wrong_by_one() {
        for (index, (right, wrong)) in operations(0).iter().zip(operations(1)).enumerate() {
            assert!(right.shapes_fit() && !wrong.shapes_fit(), "operation {index}: {}", right.name());
        }
    }
}
