//! The eigensolver's cost model: a formula for the time of each stage. It chooses the method and the ranks, and
//! forecasts large runs.
//!
//! The model's inputs are the same on all ranks, so all ranks choose alike. It assumes that divide and conquer deflates
//! nothing.

mod pencil;
mod reduction;
mod traffic;
mod vectors;

use super::plan::{Plan, Shapes, VectorMethod};
use crate::context::{Arena, Machine, Stages, Target};
use crate::dist::is_balanced;
use crate::layout::{Axis, Place, Span};
use crate::scalar::Precision;
use crate::tuning::Tuning;
use crate::tuning::algorithms::LARGEST_SUBGRID;
use crate::tuning::model::TRIANGLE_SHARE;
use traffic::{Moves, Traffic};

/// What a stage costs.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The stage's name.
    pub stage: &'static str,
    /// A rank's real operations, on average.
    pub flops: f64,
    /// The bytes that a rank receives, on average.
    pub received: f64,
    /// The time of the stage's critical path, if no message overlaps the arithmetic.
    pub seconds: f64,
}

pub(super) struct Model {
    pub plan: Plan,
    place: Place,
    tuning: Tuning,
    machine: Machine,
    precision: Precision,
    /// The distributions of A's rows and columns.
    a: [Axis; 2],
    /// On a subgrid, the number of elements that a rank gets from the whole grid and returns to it.
    fetched: f64,
}

impl Model {
    /// The model of the fastest plan that uses all ranks, among the plans that the user's settings allow.
    pub fn cheapest(arena: &Arena<'_>, shapes: &Shapes) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let with = |stages: Stages, chase: Target| Self {
            plan: Plan::new(arena, shapes, stages, chase),
            place,
            tuning,
            machine,
            precision: shapes.precision,
            a: shapes.a,
            fetched: 0.0,
        };
        let in_one_stage = || with(Stages::One, Target::Host);
        let in_two_stages = || match machine.chase {
            _ if tuning.band > tuning.max_chased_band => with(Stages::Two, Target::Host),
            Some(chase) => with(Stages::Two, chase),
            None => with(Stages::Two, Target::Host).or_faster(with(Stages::Two, Target::Devices)),
        };
        match machine.stages {
            Some(Stages::One) => in_one_stage(),
            Some(Stages::Two) => in_two_stages(),
            None => in_one_stage().or_faster(in_two_stages()),
        }
    }

    /// Like [`Model::cheapest`], but uses only the first ranks if the others would cost more in messages than they
    /// save. The size of such a subgrid is a power of two, so that a grid needs few communicators for its subgrids.
    pub fn on_best_ranks(arena: &mut Arena<'_>, shapes: &Shapes) -> Self {
        let on_all = Self::cheapest(arena, shapes);
        let n = shapes.n();
        let size = 1 << (n / arena.tuning.subgrid_columns).max(1).ilog2();
        if 2 * size > on_all.ranks() || size > LARGEST_SUBGRID {
            return on_all;
        }
        let on_first = arena.at(Place { p: 1, q: size, row: 0, col: 0 }, |arena| {
            Self::cheapest(arena, &shapes.in_subgrid(arena.place, arena.tuning.block))
        });
        on_all.or_faster(Self {
            fetched: (TRIANGLE_SHARE * n as f64 + shapes.z.map_or(0, |z| z.cols.len) as f64) * (n / size) as f64,
            ..on_first
        })
    }

    /// How many ranks take part.
    pub fn ranks(&self) -> usize {
        self.place.count(Span::All)
    }

    /// The stages in order.
    pub fn estimates(&self) -> Vec<Estimate> {
        let moves = self.moves();
        let copied = if is_balanced(self.a, self.tuning.block) { 0.0 } else { TRIANGLE_SHARE * self.n() * self.n() };
        let loading = moves.redistributed() * copied + Traffic { waited: self.fetched, ..Traffic::default() };
        let scale = self.estimate("scale", 0.0, 1.0, loading);
        let reduction = match self.plan.stages {
            Stages::One => vec![self.hetrd()],
            Stages::Two => vec![self.he2hb(), self.hb2st()],
        };
        let rest = match &self.plan.vectors {
            None => vec![self.stebz()],
            Some(plan) => {
                let back_transform = self.back_transform(plan);
                let tridiagonal = vec![self.stedc(plan), self.multipole(plan)];
                if plan.method == VectorMethod::FormQ {
                    [back_transform, tridiagonal]
                } else {
                    [tridiagonal, back_transform]
                }
                .concat()
            }
        };
        [vec![scale], reduction, rest].concat()
    }

    fn or_faster(self, other: Self) -> Self {
        let seconds = |model: &Self| model.estimates().iter().map(|stage| stage.seconds).sum::<f64>();
        std::cmp::min_by(self, other, |x, y| seconds(x).total_cmp(&seconds(y)))
    }

    /// The cost of a stage. `multiply_adds` counts real ones on all ranks together, and `rate` is a rank's flops a
    /// second.
    fn estimate(&self, stage: &'static str, multiply_adds: f64, rate: f64, traffic: Traffic) -> Estimate {
        let flops = 2.0 * multiply_adds / self.ranks() as f64;
        let bytes = self.precision.size() as f64;
        let messages = traffic.waited * bytes / self.machine.network + traffic.rounds * self.machine.latency;
        Estimate { stage, flops, received: traffic.mean * bytes, seconds: flops / rate + messages }
    }

    fn n(&self) -> f64 {
        self.plan.schedule.n as f64
    }

    /// The distribution of the rows of the matrix that is reduced, which is A or a copy with smaller blocks.
    fn rows_of_a(&self) -> Axis {
        let copied = self.place.cyclic(Span::Rows, self.a[0].len, self.tuning.block);
        if is_balanced(self.a, self.tuning.block) { self.a[0] } else { copied }
    }

    fn moves(&self) -> Moves {
        Moves::new(self.place.p, self.place.q)
    }

    /// The number of real multiply-adds in one multiply-add of the problem's type.
    fn weight(&self) -> f64 {
        self.precision.components().pow(2) as f64
    }

    /// The size of an `f64`, in elements of the problem's type.
    fn double(&self) -> f64 {
        8.0 / self.precision.size() as f64
    }

    /// The rate of a large product that need be accurate in norm only. The host computes a complex product
    /// from three real ones.
    fn product_rate(&self) -> f64 {
        self.machine.flops * if self.precision.components() == 2 && self.machine.is_on_host() { 4.0 / 3.0 } else { 1.0 }
    }
}
