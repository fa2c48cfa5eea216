//! The choices and sizes of a solve. They are made here once, for the solver, the cost model and a forecast, and are the same on
//! all ranks.

use super::chase::{Schedule, Slabs};
use super::problem::Problem;
use super::tridiagonal::BasisSizes;
use crate::context::{Arena, Stages, Target};
use crate::dist::{Dist, is_balanced};
use crate::layout::{Axis, Span};
use crate::scalar::{Scalar, components};

/// With at most one vector in this many, a copy of Z is small beside A.
const FEW: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub stages: Stages,
    pub schedule: Schedule,
    /// Where the bulges are chased.
    pub chase: Target,
    /// Absent if only values are wanted.
    pub vectors: Option<VectorPlan>,
}

/// How `Z = Q Z_T` is computed, for the reduction's Q and the tridiagonal matrix's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// The wanted columns of Z_T are written out, and Q multiplies them.
    Columns,
    /// Q is formed from the identity, which takes a third less than a product with it, and Z_T multiplies its rows.
    Rows,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct VectorPlan {
    /// That for as many vectors as Z has room for.
    pub way: Way,
    /// Whether the work is done in the caller's Z, or in a copy.
    pub in_place: bool,
    /// The axes of the matrix that it is done in.
    pub rows: Axis,
    pub cols: Axis,
    /// The columns of a formed Q that Z has no room for.
    pub rest: Axis,
    /// Present in two stages.
    pub slabs: Option<Slabs>,
    pub basis: BasisSizes,
}

impl Plan {
    pub fn new<T: Scalar>(arena: &Arena<'_>, problem: &Problem<T>, stages: Stages, chase: Target) -> Self {
        let n = problem.a.rows.len;
        let band = arena.tuning.band_for(arena.place, n);
        let schedule =
            Schedule::new(n, band, arena.place.count(Span::All), arena.machine.threads, arena.tuning.chase_sweeps);
        Self { stages, schedule, chase, vectors: problem.z.map(|z| VectorPlan::new(arena, stages, schedule, z)) }
    }
}

impl VectorPlan {
    fn new<T: Scalar>(arena: &Arena<'_>, stages: Stages, schedule: Schedule, z: Dist<T>) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let (n, k) = z.shape();
        let ranks = place.count(Span::All);
        let way = if 4 * k >= 3 * n + 4 * tuning.margin_to_form { Way::Rows } else { Way::Columns };
        let slabs = (stages == Stages::Two).then(|| Slabs::choose::<T>(arena, schedule, k));

        // With whole columns, every rank needs all reflectors, but none sums with another.
        let needs_rows = slabs.is_some_and(|slabs| slabs.rows.procs > 1);
        let is_even = z.rows.procs == 1 && z.cols.longest() * z.cols.procs <= k + k / 32;
        let gains = is_even || FEW * k > n || (ranks > tuning.few_ranks && z.rows.procs > 1);
        let is_plain = !z.local.is_transposed() && !z.local.is_conjugated();
        let in_place = is_plain && (needs_rows || (gains && is_balanced(&z, tuning.block)));
        let [rows, cols] = match in_place {
            true => [z.rows, z.cols],
            false if needs_rows => [place.cyclic(Span::Rows, n, tuning.block), place.cyclic(Span::Cols, k, 1)],
            false => [Axis::whole(n), place.cyclic(Span::All, k, 1)],
        };

        let share = match way {
            Way::Columns => cols.longest().div_ceil(rows.procs),
            Way::Rows => rows.longest().div_ceil(cols.procs) * components::<T>(),
        };
        Self {
            way,
            in_place,
            rows,
            cols,
            rest: place.cyclic(cols.span, if way == Way::Rows { n - k } else { 0 }, 1),
            slabs: slabs.map(|slabs| slabs.over(rows, cols)),
            basis: BasisSizes::new::<T>(tuning, machine.threads, n, share),
        }
    }

    /// The way for `k` vectors. An interval may hold fewer than Z has room for, and then no other column may be touched.
    pub fn way_for(&self, k: usize) -> Way {
        if k == self.cols.len { self.way } else { Way::Columns }
    }
}
