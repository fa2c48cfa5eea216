//! The choices within the two-stage method: the ranks and the groups of the bulge chase, and the grids of the
//! reduction and the back-transformations. Each is made by trying a few candidates in the model.

use super::super::chase::{Schedule, Windows};
use super::super::plan::{Plan, Q1Layout, SecondStage, Shapes, VectorPlan, ZLayout};
use super::{Estimate, Model};
use crate::comm::Arrangement;
use crate::context::{Arena, Machine, Target};
use crate::tuning::algorithms::{
    EXTRA_REFLECTORS_PER_COLUMN, EXTRA_REFLECTORS_SHARE, FEW_VECTORS_DIVISOR, MAX_WINDOW_IMBALANCE, WINDOWS_PER_ROW,
};
use crate::tuning::model::{NEW_GRID_PENALTY, VOLUME_PENALTY};

/// The first of the `candidates` that take the fewest `seconds`.
pub(super) fn fastest(candidates: impl IntoIterator<Item = Model>, seconds: impl Fn(&Model) -> f64) -> Model {
    let timed = candidates.into_iter().map(|model| (seconds(&model), model));
    timed.min_by(|x, y| x.0.total_cmp(&y.0)).expect("there is a candidate").1
}

/// The [fastest] of the `candidates`. Most of the unit tests take another, so that they reach every kind of candidate.
pub(super) fn choose(candidates: Vec<Model>, seconds: impl Fn(&Model) -> f64) -> Model {
    #[cfg(test)]
    if let Some(index) = crate::testing::forced_candidate() {
        return candidates[index % candidates.len()];
    }
    fastest(candidates, seconds)
}

impl Model {
    /// This model with the fastest schedule for a chase on the host. On a network, fewer ranks have fewer borders to
    /// wait at. Larger groups of sweeps take fewer messages, but more columns cross each border.
    ///
    /// The choice does not depend on the wanted vectors, so calls for different parts of the spectrum reduce alike.
    pub(super) fn with_best_schedule(self) -> Self {
        let Schedule { n, b, .. } = self.plan.schedule;
        let all = self.ranks();
        if self.plan.chase == Target::Devices || all == 1 {
            return self;
        }
        // A rank keeps the reflectors that it makes, so memory limits how few ranks may chase.
        let reflectors = self.n() * self.n() / 2.0;
        let allowed = reflectors / all as f64 * (1.0 + EXTRA_REFLECTORS_SHARE) + EXTRA_REFLECTORS_PER_COLUMN * self.n();
        let is_one_node = !self.node_shape.are_several_in(self.place);
        let fewest = if is_one_node { all } else { ((reflectors / allowed).ceil() as usize).clamp(1, all) };
        let counts = std::iter::successors(Some(all), |&ranks| (ranks > fewest).then(|| (ranks / 2).max(fewest)));
        let schedules = counts.flat_map(|ranks| {
            let largest = Schedule::new(n, b, ranks, self.machine.threads, self.tuning.chase_sweeps).group;
            (1..=largest).rev().map(move |group| Schedule::with_group(n, b, ranks, group))
        });
        let with = |schedule: Schedule| {
            let mut plan = Plan { schedule, ..self.plan };
            if let Some(stage) = plan.vectors.as_mut().and_then(|vectors| vectors.second_stage.as_mut()) {
                stage.windows.schedule = schedule;
            }
            Self { plan, ..self }
        };
        choose(schedules.map(with).collect(), Self::chase_seconds)
    }

    /// This model with the fastest layouts for the two back-transformations.
    pub(super) fn with_best_windows(self, arena: &Arena<'_>, shapes: &Shapes) -> Self {
        let Some((z, simplest)) = shapes.z.zip(self.plan.vectors) else { return self };
        let count = z.cols.len;
        // On one process row, sliding windows are usually one more copy of Z, which must be small.
        let adds_copy = self.place.p == 1 && (simplest.layout == ZLayout::InPlace || !z.is_plain);
        if self.ranks() == 1 || (adds_copy && 2 * FEW_VECTORS_DIVISOR * count > z.rows.len) {
            return self;
        }

        let Self { tuning, plan: Plan { schedule, .. }, .. } = self;
        let grids = Arrangement::all(self.ranks(), self.node_shape.ranks);
        let grids = grids.filter(|grid| (2..=schedule.steps(0)).contains(&grid.p));
        let sliding = grids.flat_map(|grid| {
            WINDOWS_PER_ROW.map(|each| Windows::on_grid(grid, arena.seat, each, tuning, schedule, count))
        });
        let mut sliding = Vec::from_iter(sliding.filter(|windows| windows.row_imbalance() <= MAX_WINDOW_IMBALANCE));
        let memory = |windows: &Windows| windows.workspace_len(arena.device, shapes.precision) as f64;
        let whole_columns = Windows::single(self.place, tuning, schedule, count);
        let allowed = sliding.iter().map(memory).fold(memory(&whole_columns), f64::min)
            + tuning.spare_elements(self.place, schedule.n, count);
        sliding.retain(|windows| memory(windows) <= allowed);
        let single = (self.place.p > 1).then_some(SecondStage { windows: whole_columns, q1: Q1Layout::Windows });
        let with_each_q1 = |windows: Windows| [Q1Layout::Z, Q1Layout::Windows].map(|q1| SecondStage { windows, q1 });
        let layouts = single.into_iter().chain(sliding.into_iter().flat_map(with_each_q1));
        let with = |stage: SecondStage| {
            let vectors = VectorPlan::new(arena, shapes.precision, z, Some(stage));
            Self { plan: Plan { vectors: Some(vectors), ..self.plan }, ..self }
        };
        choose([self].into_iter().chain(layouts.map(with)).collect(), Self::back_transform_cost)
    }

    /// This model with the fastest grid for he2hb. Another grid than the caller's needs a copy of A. So it is used only
    /// if the back-transformation through the band will need a copy of all of Z, whose memory it can share.
    ///
    /// If the user has set the stages, the reduction must not depend on the wanted vectors, so the grid stays.
    pub(super) fn with_best_band_grid(self) -> Self {
        let copies_all_of_z = self.plan.vectors.is_some_and(|vectors| {
            let is_copied = |stage: SecondStage| stage.windows.slide() || vectors.rows.procs > 1;
            vectors.cols.len == self.plan.schedule.n && vectors.second_stage.is_some_and(is_copied)
        });
        // The band and the panels are in memory beside the copy of A, but not beside that of Z.
        let Schedule { n, b, .. } = self.plan.schedule;
        let beside = (b * n) as f64 * (3.0 + 8.0 / (self.ranks() as f64).sqrt());
        let growth = beside.min(self.n() * self.n() / self.ranks() as f64);
        if !copies_all_of_z || growth > self.tuning.spare_elements(self.place, n, n) || self.machine.stages.is_some() {
            return self;
        }
        let with = |grid: Arrangement| Self { plan: Plan { band_grid: Some(grid), ..self.plan }, ..self };
        let others = Arrangement::all(self.ranks(), self.node_shape.ranks).map(with);
        choose([self].into_iter().chain(others).collect(), |model| {
            model.he2hb().seconds * if model.plan.band_grid.is_some() { NEW_GRID_PENALTY } else { 1.0 }
        })
    }

    /// The time of the chase, and of sending its reflectors away from the ranks that made them.
    pub(super) fn chase_seconds(&self) -> f64 {
        self.hb2st().seconds + self.message_seconds(&|moves| self.leaving_makers(moves))
    }

    /// The time of the back-transformations, with a penalty for the volume of their messages.
    fn back_transform_cost(&self) -> f64 {
        let Machine { network, in_node, on_node, .. } = self.machine;
        let bandwidth = in_node.bandwidth.min(network.bandwidth * on_node as f64);
        let cost = |stage: Estimate| stage.seconds + VOLUME_PENALTY * stage.received / bandwidth;
        self.plan.vectors.iter().flat_map(|plan| self.back_transform(plan)).map(cost).sum()
    }
}
