//! The eigensolver's cost model: a formula for the time of each stage. It chooses the method and the ranks, and
//! forecasts large runs.
//!
//! The model's inputs are the same on all ranks, so all ranks choose alike. It assumes that divide and conquer deflates
//! nothing.

mod choices;
mod pencil;
mod reduction;
mod traffic;
mod vectors;

use super::plan::{Plan, Shapes, VectorMethod};
use crate::comm::{Arrangement, NodeShape};
use crate::context::{Arena, Machine, Stages, Target};
use crate::dist::is_balanced;
use crate::layout::{Axis, Place, Span};
use crate::scalar::Precision;
use crate::tuning::Tuning;
use crate::tuning::algorithms::LARGEST_SUBGRID;
use crate::tuning::model::{HIDDEN_SHARE, SUBGRID_PENALTY, TRIANGLE_SHARE};
use choices::{choose, fastest};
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
    /// The time of the stage's critical path.
    pub seconds: f64,
}

impl Estimate {
    /// This stage with a number of `copies` of a matrix added, each of which has the cost `copy`.
    fn with(self, copy: Self, copies: f64) -> Self {
        Self { received: self.received + copies * copy.received, seconds: self.seconds + copies * copy.seconds, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Model {
    pub plan: Plan,
    place: Place,
    node_shape: NodeShape,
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
        let &Arena { place, node_shape, tuning, machine, .. } = arena;
        let with = |stages: Stages, chase: Target| Self {
            plan: Plan::new(arena, shapes, stages, chase),
            place,
            node_shape,
            tuning,
            machine,
            precision: shapes.precision,
            a: shapes.a,
            fetched: 0.0,
        };
        let in_one_stage = || with(Stages::One, Target::Host);
        let chasing_on = |chase: Target| with(Stages::Two, chase).with_best_schedule();
        let in_two_stages = || {
            let reduction = match machine.chase {
                _ if tuning.band > tuning.max_chased_band => chasing_on(Target::Host),
                Some(chase) => chasing_on(chase),
                None => fastest([Target::Host, Target::Devices].map(chasing_on), Self::chase_seconds),
            };
            reduction.with_best_windows(arena, shapes).with_best_band_grid()
        };
        match machine.stages {
            Some(Stages::One) => in_one_stage(),
            Some(Stages::Two) => in_two_stages(),
            None => choose(vec![in_one_stage(), in_two_stages()], Self::seconds),
        }
    }

    /// Like [`Model::cheapest`], but uses only the first ranks if the others would cost more in messages than they
    /// save. The size of such a subgrid is a power of two, so that a grid needs few communicators for its subgrids.
    ///
    /// If the user has set the stages, calls for different parts of the spectrum must reduce the matrix alike. The
    /// ranks are then chosen as if all vectors were wanted.
    pub fn on_best_ranks(arena: &mut Arena<'_>, shapes: &Shapes) -> Self {
        let size = 1 << (shapes.n() / arena.tuning.subgrid_columns).max(1).ilog2();
        if 2 * size > arena.place.count(Span::All) || size > LARGEST_SUBGRID {
            return Self::cheapest(arena, shapes);
        }
        let penalty = if arena.node_shape.are_several_in(arena.place) { SUBGRID_PENALTY } else { 1.0 };
        let has_set_stages = arena.machine.stages.is_some();
        let mut candidates = |shapes: &Shapes| [Self::on_subgrid(arena, shapes, size), Self::cheapest(arena, shapes)];
        let [on_few, on_all] = candidates(shapes);
        let deciding = if has_set_stages { candidates(&shapes.with_all_vectors()) } else { [on_few, on_all] };
        let [few_seconds, all_seconds] = deciding.map(|model| model.seconds());
        if penalty * few_seconds < all_seconds { on_few } else { on_all }
    }

    /// The model of the fastest plan on the first `size` ranks.
    fn on_subgrid(arena: &mut Arena<'_>, shapes: &Shapes, size: usize) -> Self {
        let n = shapes.n();
        let model = arena.in_subgrid(Place { p: 1, q: size, row: 0, col: 0 }, |arena| {
            Self::cheapest(arena, &shapes.in_subgrid(arena.place, arena.tuning.block))
        });
        let vectors = shapes.z.map_or(0, |z| z.cols.len) as f64;
        Self { fetched: (TRIANGLE_SHARE * n as f64 + vectors) * (n / size) as f64, ..model }
    }

    /// How many ranks take part.
    pub fn ranks(&self) -> usize {
        self.place.count(Span::All)
    }

    /// The stages in order.
    pub fn estimates(&self) -> Vec<Estimate> {
        let copied = if is_balanced(self.a, self.tuning.block) { 0.0 } else { TRIANGLE_SHARE * self.n() * self.n() };
        let loading = |moves: Moves| moves.redistributed() * copied;
        let scale = self.estimate("scale", 0.0, 1.0, &loading);
        let fetching = self.fetched * self.precision.size() as f64 / self.machine.network.bandwidth;
        let scale = Estimate { seconds: scale.seconds + fetching, ..scale };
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

    fn seconds(&self) -> f64 {
        self.estimates().iter().map(|stage| stage.seconds).sum()
    }

    /// The cost of a stage. `multiply_adds` counts real ones on all ranks together, and `rate` is a rank's flops a
    /// second. `traffic` gives the stage's messages between the ranks, or between the nodes.
    fn estimate(
        &self,
        stage: &'static str,
        multiply_adds: f64,
        rate: f64,
        traffic: &dyn Fn(Moves) -> Traffic,
    ) -> Estimate {
        let Machine { network, in_node, on_node, .. } = self.machine;
        let flops = 2.0 * multiply_adds / self.ranks() as f64;
        let bytes = self.precision.size() as f64;
        let of_ranks = traffic(Moves::new(self.place, NodeShape::SINGLE));
        let of_nodes = traffic(Moves::new(self.place, self.node_shape));

        // The slower of the two kinds of link sets the pace, and only the rounds between nodes cross the network.
        let at_rank = of_ranks.waited / in_node.bandwidth.max(network.bandwidth);
        let at_node = of_nodes.waited / (network.bandwidth * on_node as f64);
        let crossing = of_nodes.rounds.min(of_ranks.rounds);
        let waiting = crossing * network.latency + (of_ranks.rounds - crossing) * in_node.latency;
        let seconds = flops / rate + at_rank.max(at_node) * bytes + waiting;
        Estimate { stage, flops, received: of_ranks.mean * bytes, seconds }
    }

    /// Like [`Model::estimate`], for a stage that overlaps its messages with its arithmetic. Within one node, the
    /// host's cores copy the messages themselves, and nothing is hidden.
    fn overlapped(
        &self,
        stage: &'static str,
        multiply_adds: f64,
        rate: f64,
        traffic: &dyn Fn(Moves) -> Traffic,
    ) -> Estimate {
        let both = self.estimate(stage, multiply_adds, rate, traffic);
        let arithmetic = both.flops / rate;
        let share = if self.machine.hides_messages(self.place, self.node_shape) { HIDDEN_SHARE } else { 0.0 };
        Estimate { seconds: both.seconds - share * arithmetic.min(both.seconds - arithmetic), ..both }
    }

    /// The time that some `traffic` takes.
    fn message_seconds(&self, traffic: &dyn Fn(Moves) -> Traffic) -> f64 {
        self.estimate("messages", 0.0, 1.0, traffic).seconds
    }

    fn n(&self) -> f64 {
        self.plan.schedule.n as f64
    }

    /// The distribution of the rows of the matrix that is reduced, which is A or a copy with smaller blocks.
    fn rows_of_a(&self) -> Axis {
        let copied = self.place.cyclic(Span::Rows, self.a[0].len, self.tuning.block);
        if is_balanced(self.a, self.tuning.block) { self.a[0] } else { copied }
    }

    /// This model for a stage that runs on another `grid`, if there is one.
    fn on_grid(&self, grid: Option<Arrangement>) -> Self {
        grid.map_or(*self, |grid| Self {
            place: grid.place_of(0),
            node_shape: grid.node_shape(self.node_shape.ranks),
            ..*self
        })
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
