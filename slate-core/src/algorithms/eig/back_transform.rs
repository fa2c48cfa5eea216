//! The back-transformation: multiplies a matrix in place by the Q of the reduction.
//!
//! After two stages `Q = Q₁ Q₂`, where Q₁ comes from he2hb and Q₂ from the bulge chase. So Q₂ is applied first. After
//! one stage, Q₁ comes from hetrd and there is no Q₂.
//!
//! Q₂ is applied in the layout of its [windows](Windows), which is often a copy on another process grid. The plan says
//! whether Q₁ is applied there too, or after the matrix has been copied back.

use super::chase::{ChaseReflectors, Input, UnmtrHb2st, Windows, array_for, result_in};
use super::plan::{Plan, Q1Layout, SecondStage};
use super::start::Start;
use crate::algorithms::qr::{Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged, Stages};
use crate::device::Accuracy;
use crate::dist::{Dist, OtherGrid};
use crate::layout::{Axis, Block, Place, Trans};
use crate::scalar::Scalar;

/// The Householder reflectors whose product is Q.
pub(super) struct ImplicitQ<T> {
    /// The matrix that was reduced. The reflectors of Q₁ have overwritten its lower triangle.
    a: Dist<T>,
    /// The scalar factors of the reflectors of Q₁.
    pub taus: Staged<T>,
    /// The subdiagonal on which the reflectors of Q₁ start: the bandwidth, or 1 after one stage.
    band: usize,
    /// The reflectors of Q₂. They are kept only if there are two stages and vectors are wanted.
    pub second_stage: Option<ChaseReflectors<T>>,
}

impl<T: Scalar> ImplicitQ<T> {
    pub fn reserve(arena: &mut Arena<'_>, plan: &Plan, a: Dist<T>) -> Self {
        let has_band = plan.stages == Stages::Two;
        let second_stage =
            (has_band && plan.vectors.is_some()).then(|| ChaseReflectors::reserve(arena, plan.schedule, plan.chase));
        Self { a, taus: arena.staged(1, a.rows.len), band: if has_band { plan.schedule.b } else { 1 }, second_stage }
    }

    /// The reflectors of Q₁. They act on the rows from `band` on.
    fn first_stage(&self) -> Reflectors<T> {
        let n = self.a.rows.len;
        Reflectors::new(self.a.sub(self.band.min(n)..n, 0..(n - 1) / self.band * self.band), self.taus.device)
    }
}

/// What Q multiplies. The product overwrites the matrices that are named here.
#[derive(Clone, Copy)]
pub(super) enum Multiplicand<T> {
    Matrix(Dist<T>),
    /// The identity, so that Q itself is formed. Its first columns go to `left`, and the others to `right`.
    Identity {
        left: Dist<T>,
        right: Dist<T>,
    },
}

impl<T> Multiplicand<T> {
    /// The matrices that have any columns, each with the value that it starts from.
    fn parts(self) -> impl Iterator<Item = (Dist<T>, Start)> {
        let parts = match self {
            Self::Matrix(z) => vec![(z, Start::Given)],
            Self::Identity { left, right } => {
                let first = left.cols.len;
                vec![(left, Start::Identity { first: 0 }), (right, Start::Identity { first })]
            }
        };
        parts.into_iter().filter(|(z, _)| z.cols.len > 0)
    }
}

pub(super) struct BackTransform<T> {
    /// `None` after one stage.
    through_band: Option<ThroughBand<T>>,
    unmqr: Unmqr<T>,
    /// The name of the stage that applies Q₁.
    pub q1_stage: &'static str,
}

/// The workspace for Q₂.
struct ThroughBand<T> {
    plan: SecondStage,
    /// The storage of the windows. `None` if the multiplicand itself can be the only window.
    array: Option<Block<T>>,
    unmtr_hb2st: UnmtrHb2st<T>,
}

impl<T: Scalar> BackTransform<T> {
    /// Reserves the buffers for `z`. They also suit matrices that have the rows of `z` and fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, second_stage: Option<SecondStage>, z: Dist<T>) -> Self {
        let q1_stage = if second_stage.is_some() { "unmtr_he2hb" } else { "unmtr" };
        let unmqr = |arena: &mut Arena<'_>, rows: Axis, cols: Axis| {
            arena.named(q1_stage, |arena| Unmqr::reserve(arena, rows, cols, Accuracy::Normwise))
        };
        let Some(plan @ SecondStage { windows, q1 }) = second_stage else {
            return Self { through_band: None, unmqr: unmqr(arena, z.rows, z.cols), q1_stage };
        };
        let in_z = (q1 == Q1Layout::Z).then(|| unmqr(arena, z.rows, z.cols));
        arena.stage(|arena| {
            let can_sweep_z = z.rows.procs == 1 && (arena.device.spare_columns() == 0 || z.local.is_packed());
            let array =
                (windows.slide() || q1 == Q1Layout::Windows || !can_sweep_z).then(|| array_for(arena, &windows));
            let unmtr_hb2st = arena.named("unmtr_hb2st", |arena| UnmtrHb2st::reserve(arena, &windows));
            let in_windows = |arena: &mut Arena<'_>| unmqr(arena, windows.rows, windows.cols);
            let unmqr = in_z.unwrap_or_else(|| arena.rearranged(windows.grid, in_windows));
            Self { through_band: Some(ThroughBand { plan, array, unmtr_hb2st }), unmqr, q1_stage }
        })
    }

    /// Multiplies the multiplicand by Q₂. The product may stay in the windows until Q₁ is applied. Collective.
    pub fn apply_q2(&self, ctx: &Context, q: &ImplicitQ<T>, multiplicand: Multiplicand<T>) {
        let (band, reflectors) = self.through_band.as_ref().zip(q.second_stage.as_ref()).expect("there are two stages");
        let grid = OtherGrid::new(ctx, band.plan.windows.grid);
        let multiply = |windows: &Windows, z: Dist<T>, start: Start| {
            let input = Input { start, z, places: grid.callers_places.as_deref() };
            band.unmtr_hb2st.run(&grid.ctx, windows, reflectors, input, band.array);
        };
        match band.plan.q1 {
            Q1Layout::Z => multiplicand.parts().for_each(|(z, start)| {
                let windows = band.plan.windows_for(z.rows, z.cols);
                multiply(&windows, z, start);
                band.array.inspect(|&array| grid.store(result_in(array, &windows), z).run(ctx));
            }),
            Q1Layout::Windows => multiplicand.parts().take(1).for_each(|(z, start)| {
                multiply(&band.windows_for_all(multiplicand), z, start);
            }),
        }
    }

    /// Multiplies the multiplicand by Q₁. If there is a Q₂, it must have been applied already. Collective.
    pub fn apply_q1(&self, ctx: &Context, q: &ImplicitQ<T>, multiplicand: Multiplicand<T>) {
        let Some(band) = &self.through_band else {
            return multiplicand.parts().for_each(|(z, start)| self.multiply_by_q1(ctx, q, None, z, start));
        };
        if band.plan.q1 == Q1Layout::Z {
            return multiplicand.parts().for_each(|(z, _)| self.multiply_by_q1(ctx, q, None, z, Start::Given));
        }
        let windows = band.windows_for_all(multiplicand);
        let grid = OtherGrid::new(ctx, windows.grid);
        let product = result_in(band.array.expect("the windows are a copy"), &windows);
        self.multiply_by_q1(&grid.ctx, q, grid.callers_places.as_deref(), product, Start::Given);
        let mut first = 0;
        for (z, _) in multiplicand.parts() {
            grid.store(product.col_range(first..first + z.cols.len), z).run(ctx);
            first += z.cols.len;
        }
    }

    /// Sets `z` to Q₁ times what it starts from. If `z` is not on the caller's grid, `places` gives each rank's place
    /// in that grid. Collective.
    fn multiply_by_q1(&self, ctx: &Context, q: &ImplicitQ<T>, places: Option<&[Place]>, z: Dist<T>, start: Start) {
        let count = z.cols.len;
        start.set(ctx, z, 0);
        self.unmqr.run_on_parts(ctx, q.first_stage(), places, Trans::No, |rows| {
            let rows = q.band + rows.start..q.band + rows.end;
            z.sub(rows.clone(), start.skipped(rows.start, count)..count)
        });
    }
}

impl<T> ThroughBand<T> {
    /// The windows for all parts of the multiplicand, side by side.
    fn windows_for_all(&self, multiplicand: Multiplicand<T>) -> Windows {
        let windows = self.plan.windows;
        Windows { cols: windows.cols.sub(0..multiplicand.parts().map(|(z, _)| z.cols.len).sum()), ..windows }
    }
}
