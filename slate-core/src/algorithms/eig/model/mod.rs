//! What each stage costs, by formula. It chooses the method and the ranks, and forecasts large runs.
//!
//! Its inputs are the same on all ranks. It assumes that divide and conquer deflates nothing.

mod pencil;
mod reduction;
mod traffic;
mod vectors;

use super::plan::{Plan, Way};
use super::problem::Problem;
use crate::context::{Arena, Machine, Stages, Target};
use crate::device::Tuning;
use crate::dist::{Dist, is_balanced};
use crate::layout::{Axis, Place, Span};
use crate::scalar::{Scalar, components};
use traffic::{Moves, Traffic};

/// The share of gemm's rate that products reach. It is about the same on the host and on an H200.
const WIDE_PRODUCTS: f64 = 0.9;
const NARROW_PRODUCTS: f64 = 0.65;

/// The share of a square that moves with its triangle.
const TRIANGLE: f64 = 0.55;

/// A subgrid is one process row, which suits no more ranks than this.
const LARGEST_SUBGRID: usize = 16;

/// What a stage costs.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The stage's name.
    pub stage: &'static str,
    /// A rank's real operations, on average.
    pub flops: f64,
    /// The bytes that MPI brings it, on average.
    pub received: f64,
    /// The time of its critical path, if no message overlaps the arithmetic.
    pub seconds: f64,
}

pub(super) struct Model<T> {
    pub plan: Plan,
    place: Place,
    tuning: Tuning,
    machine: Machine,
    a: Dist<T>,
    /// The elements that a rank of a subgrid gets from the others, and returns to them.
    fetched: f64,
}

impl<T: Scalar> Model<T> {
    /// That of the plan that takes the least time on all ranks, among those that the user's choices leave.
    pub fn cheapest(arena: &Arena<'_>, problem: &Problem<T>) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let with = |stages: Stages, chase: Target| Self {
            plan: Plan::new(arena, problem, stages, chase),
            place,
            tuning,
            machine,
            a: problem.a,
            fetched: 0.0,
        };
        let in_one_stage = || with(Stages::One, Target::Host);
        let in_two_stages = || match machine.chase {
            _ if tuning.band > tuning.chased_band => with(Stages::Two, Target::Host),
            Some(chase) => with(Stages::Two, chase),
            None => with(Stages::Two, Target::Host).or_faster(with(Stages::Two, Target::Devices)),
        };
        match machine.stages {
            Some(Stages::One) => in_one_stage(),
            Some(Stages::Two) => in_two_stages(),
            None => in_one_stage().or_faster(in_two_stages()),
        }
    }

    /// The same, or that on the first ranks alone if the others would cost more in messages than they save. Those are a power of two,
    /// so that a grid needs few communicators for its subgrids.
    pub fn on_best_ranks(arena: &mut Arena<'_>, problem: &Problem<T>) -> Self {
        let on_all = Self::cheapest(arena, problem);
        let n = problem.a.rows.len;
        let size = 1 << (n / arena.tuning.subgrid_columns).max(1).ilog2();
        if 2 * size > on_all.ranks() || size > LARGEST_SUBGRID {
            return on_all;
        }
        let on_first = arena.at(Place { p: 1, q: size, row: 0, col: 0 }, |arena| {
            let shape = problem.a.local.stored().sub(0..0, 0..0);
            Self::cheapest(arena, &problem.in_subgrid(arena.place, arena.tuning.block, [shape; 2]))
        });
        on_all.or_faster(Self {
            fetched: (TRIANGLE * n as f64 + problem.most_vectors() as f64) * (n / size) as f64,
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
        let copied = if is_balanced(&self.a, self.tuning.block) { 0.0 } else { TRIANGLE * self.n() * self.n() };
        let loading = moves.dealt_anew() * copied + Traffic { waited: self.fetched, ..Traffic::default() };
        let scale = self.estimate("scale", 0.0, 1.0, loading);
        let reduction = match self.plan.stages {
            Stages::One => vec![self.hetrd()],
            Stages::Two => vec![self.he2hb(), self.hb2st()],
        };
        let rest = match &self.plan.vectors {
            None => vec![self.stebz()],
            Some(plan) => {
                let way_back = self.way_back(plan);
                let tridiagonal = vec![self.stedc(plan), self.multipole(plan)];
                if plan.way == Way::Rows { [way_back, tridiagonal] } else { [tridiagonal, way_back] }.concat()
            }
        };
        [vec![scale], reduction, rest].concat()
    }

    fn or_faster(self, other: Self) -> Self {
        let seconds = |model: &Self| model.estimates().iter().map(|stage| stage.seconds).sum::<f64>();
        std::cmp::min_by(self, other, |x, y| seconds(x).total_cmp(&seconds(y)))
    }

    /// For so many real `multiply_adds` of all ranks together, which run at `rate` flops a second on each.
    fn estimate(&self, stage: &'static str, multiply_adds: f64, rate: f64, traffic: Traffic) -> Estimate {
        let flops = 2.0 * multiply_adds / self.ranks() as f64;
        let bytes = size_of::<T>() as f64;
        let messages = traffic.waited * bytes / self.machine.network + traffic.rounds * self.machine.latency;
        Estimate { stage, flops, received: traffic.mean * bytes, seconds: flops / rate + messages }
    }

    fn n(&self) -> f64 {
        self.plan.schedule.n as f64
    }

    /// Those of the matrix that is reduced.
    fn rows_of_a(&self) -> Axis {
        let copied = self.place.cyclic(Span::Rows, self.a.rows.len, self.tuning.block);
        if is_balanced(&self.a, self.tuning.block) { self.a.rows } else { copied }
    }

    fn moves(&self) -> Moves {
        Moves::new(self.place.p, self.place.q)
    }

    /// The real multiply-adds in one of the problem's type.
    fn weight() -> f64 {
        components::<T>().pow(2) as f64
    }

    /// The elements in a double.
    fn double() -> f64 {
        8.0 / size_of::<T>() as f64
    }

    /// The rate of a large product that need be accurate in norm only. The host makes a complex one from three real ones.
    fn product_rate(&self) -> f64 {
        self.machine.flops * if T::IS_COMPLEX && self.machine.is_on_host() { 4.0 / 3.0 } else { 1.0 }
    }
}
