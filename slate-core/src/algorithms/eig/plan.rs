//! The choices and sizes of one eigensolve. The solver, the cost model and a forecast all take them from here. They are
//! the same on all ranks.

use super::chase::{Schedule, Windows};
use super::tridiagonal::MultipoleSizes;
use crate::comm::Arrangement;
use crate::context::{Arena, Stages, Target};
use crate::dist::is_balanced;
use crate::layout::{Axis, Place, Span};
use crate::scalar::Precision;
use crate::tuning::algorithms::{EVEN_COLUMNS_TOLERANCE, FEW_VECTORS_DIVISOR};

/// All that a plan needs to know of an eigenproblem: its precision, and the distributions of A and Z.
#[derive(Clone, Copy)]
pub(super) struct Shapes {
    pub precision: Precision,
    /// The distributions of A's rows and columns.
    pub a: [Axis; 2],
    /// `None` if only eigenvalues are wanted.
    pub z: Option<ZShape>,
}

#[derive(Clone, Copy)]
pub(super) struct ZShape {
    pub rows: Axis,
    pub cols: Axis,
    /// Whether Z is viewed as it is stored: neither transposed nor conjugated.
    pub is_plain: bool,
}

impl Shapes {
    /// The order of A.
    pub fn n(&self) -> usize {
        self.a[0].len
    }

    /// The shapes of the same matrix's problem if all vectors are wanted, in A's layout.
    pub fn with_all_vectors(&self) -> Self {
        let [rows, cols] = self.a;
        Self { z: Some(ZShape { rows, cols, is_plain: true }), ..*self }
    }

    /// The shapes of the problem's copy on a subgrid, in which each rank has one contiguous range of whole columns.
    pub fn in_subgrid(&self, place: Place, block: usize) -> Self {
        let rows = place.cyclic(Span::Rows, self.n(), block);
        let z = self.z.map(|z| ZShape { rows, cols: place.in_pieces(Span::Cols, z.cols.len), is_plain: true });
        Self { a: [rows, place.in_pieces(Span::Cols, self.n())], z, ..*self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub stages: Stages,
    /// The bandwidth, and how the bulge chase is shared among the ranks and threads.
    pub schedule: Schedule,
    /// The grid on which he2hb reduces a copy of A. With `None`, it works in A.
    pub band_grid: Option<Arrangement>,
    /// Where the bulge chase runs.
    pub chase: Target,
    /// `None` if only eigenvalues are wanted.
    pub vectors: Option<VectorPlan>,
}

/// How `Z = Q Z_T` is computed, where Q comes from the reduction and Z_T holds the tridiagonal matrix's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VectorMethod {
    /// The wanted columns of Z_T are written to Z, and Q is applied to them. This is LAPACK's method.
    ApplyQ,
    /// Q is formed in Z, and its rows are multiplied by Z_T. Forming Q takes a third less work than applying it to n
    /// columns, so this method is faster if nearly all vectors are wanted.
    FormQ,
}

/// The matrix in which the eigenvectors are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ZLayout {
    /// The caller's Z.
    InPlace,
    /// A copy whose rows are distributed over the process rows, and its columns over the process columns.
    BlockCyclicCopy,
    /// A copy in which each rank has whole columns. Every rank then needs all reflectors, but no sums between ranks.
    WholeColumnsCopy,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct VectorPlan {
    /// The method to use when every column of Z is filled.
    pub method: VectorMethod,
    pub layout: ZLayout,
    /// The distribution of the rows of the matrix that the `layout` names.
    pub rows: Axis,
    /// The distribution of that matrix's columns.
    pub cols: Axis,
    /// If Q is formed, the distribution of its columns that do not fit in Z.
    pub rest_of_q: Axis,
    /// `None` in one stage.
    pub second_stage: Option<SecondStage>,
    pub multipole: MultipoleSizes,
}

/// The layouts of the two back-transformations that follow two stages.
#[derive(Clone, Copy, Debug)]
pub(super) struct SecondStage {
    /// The layout in which Q₂ is applied.
    pub windows: Windows,
    pub q1: Q1Layout,
}

/// The layout in which Q₁ is applied after Q₂.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Q1Layout {
    /// The matrix that the [`ZLayout`] names.
    Z,
    /// The windows' copy. Its grid can have fewer process rows than the caller's, which shortens the sums. It also
    /// holds the columns of Q that do not fit in Z.
    Windows,
}

impl SecondStage {
    /// The windows for a matrix with these axes. If there is a single window, and each rank has whole columns of the
    /// matrix already, the window keeps the matrix's distribution.
    pub fn windows_for(&self, rows: Axis, cols: Axis) -> Windows {
        let stay = !self.windows.slide() && rows.procs == 1;
        Windows { cols: if stay { cols } else { Axis { len: cols.len, ..self.windows.cols } }, ..self.windows }
    }
}

impl Plan {
    /// The plan for one stage, or for two with the simplest choices: all ranks chase, and Z is a single window.
    pub fn new(arena: &Arena<'_>, shapes: &Shapes, stages: Stages, chase: Target) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let n = shapes.n();
        let schedule =
            Schedule::new(n, tuning.band_for(place, n), place.count(Span::All), machine.threads, tuning.chase_sweeps);
        let vectors = shapes.z.map(|z| {
            let simplest =
                SecondStage { windows: Windows::single(place, tuning, schedule, z.cols.len), q1: Q1Layout::Z };
            VectorPlan::new(arena, shapes.precision, z, (stages == Stages::Two).then_some(simplest))
        });
        Self { stages, schedule, band_grid: None, chase, vectors }
    }
}

impl VectorPlan {
    pub fn new(arena: &Arena<'_>, precision: Precision, z: ZShape, second_stage: Option<SecondStage>) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let n = z.rows.len;
        let k = z.cols.len;
        let is_nearly_all = 4 * k >= 3 * n + 4 * tuning.margin_to_form_q;
        let method = if is_nearly_all { VectorMethod::FormQ } else { VectorMethod::ApplyQ };

        let layout = ZLayout::choose(arena, z, second_stage);
        let [rows, cols] = match layout {
            ZLayout::InPlace => [z.rows, z.cols],
            ZLayout::BlockCyclicCopy => [place.cyclic(Span::Rows, n, tuning.block), place.cyclic(Span::Cols, k, 1)],
            ZLayout::WholeColumnsCopy => [Axis::whole(n), place.cyclic(Span::All, k, 1)],
        };

        // The number of real vectors of length n that a rank multiplies by Z_T.
        let share = match method {
            VectorMethod::ApplyQ => cols.longest().div_ceil(rows.procs),
            VectorMethod::FormQ => rows.longest().div_ceil(cols.procs) * precision.components(),
        };
        let rest_of_q = place.cyclic(cols.span, if is_nearly_all { n - k } else { 0 }, 1);
        let with_columns = |stage @ SecondStage { windows, q1 }: SecondStage| match q1 {
            Q1Layout::Z => SecondStage { windows: stage.windows_for(rows, cols), q1 },
            Q1Layout::Windows => SecondStage {
                windows: Windows { cols: Axis { len: k + rest_of_q.len, ..windows.cols }, ..windows },
                q1,
            },
        };
        Self {
            method,
            layout,
            rows,
            cols,
            rest_of_q,
            second_stage: second_stage.map(with_columns),
            multipole: MultipoleSizes::new(precision, tuning, machine.threads, n, share),
        }
    }

    /// The method for `count` vectors. An interval may hold fewer vectors than Z has columns. Z's other columns must
    /// then stay untouched, so Q cannot be formed in Z.
    pub fn method_for(&self, count: usize) -> VectorMethod {
        if count == self.cols.len { self.method } else { VectorMethod::ApplyQ }
    }
}

impl ZLayout {
    fn choose(arena: &Arena<'_>, z: ZShape, second_stage: Option<SecondStage>) -> Self {
        // If the windows are a copy in a layout of their own, the other stages keep to the caller's grid.
        if second_stage.is_some_and(|stage| stage.windows.slide() || stage.q1 == Q1Layout::Windows) {
            return if z.is_plain { Self::InPlace } else { Self::BlockCyclicCopy };
        }
        let can_work_in_z = z.is_plain && is_balanced([z.rows, z.cols], arena.tuning.block);
        if can_work_in_z && !whole_columns_repay_a_copy(arena, z) { Self::InPlace } else { Self::WholeColumnsCopy }
    }
}

/// Whether it is worth copying Z to get an equal number of whole columns on each rank.
fn whole_columns_repay_a_copy(&Arena { place, tuning, .. }: &Arena<'_>, ZShape { rows, cols, .. }: ZShape) -> bool {
    // With many vectors, the copy would take too much memory.
    if FEW_VECTORS_DIVISOR * cols.len > rows.len {
        return false;
    }
    if rows.procs == 1 {
        // The columns are whole already, so a copy can only even out their numbers.
        return cols.longest() * cols.procs > cols.len + cols.len / EVEN_COLUMNS_TOLERANCE;
    }
    // Every rank will receive all reflectors, which costs too much on many ranks.
    place.count(Span::All) <= tuning.whole_columns_ranks
}
