//! What each stage costs a rank, by formula. It chooses between one stage and two, and forecasts large runs.
//!
//! Its inputs are the same on all ranks. It assumes that divide and conquer deflates nothing.
//!
//! Traffic is what all ranks receive, divided by their number. On a p x q grid of P ranks, an element arrives:
//!
//! | From | To | Times |
//! |---|---|---|
//! | one rank | any one rank | 1 - 1/P |
//! | one rank | its own process row, or the reverse for a sum | q - 1 |
//! | one rank | any process row, or the reverse for a sum | q - 1/p |
//! | a process row | a process column | p - 1 |

use super::chase::Hb2st;
use super::plan::{Plan, VectorPlan, Way};
use super::problem::Problem;
use super::tridiagonal::SECULAR_WORK;
use crate::context::{Arena, Machine, Stages, Target};
use crate::device::Tuning;
use crate::dist::{Dist, is_balanced};
use crate::layout::{Place, Span};
use crate::scalar::{Scalar, components};

/// The share of gemm's rate that each kind of work reaches, as measured on the host.
const WIDE_PRODUCTS: f64 = 0.9;
const NARROW_PRODUCTS: f64 = 0.65;
const SWEEPS: f64 = 0.8;
/// A GPU's dense blocks take twice the useful work.
const DENSE_SWEEPS: f64 = 0.4;
const SECULAR: f64 = 0.05;
const MULTIPOLE: f64 = 0.55;
/// For each component of an element: a real step has too little work for its fixed costs.
const CHASE: f64 = 0.14;

/// The seconds that a round of a GPU's chase takes, apart from its work.
const CHASE_ROUND: f64 = 5e-6;

/// Bytes that are read from the last cache, in the time of one of gemm's operations.
const CACHED_BYTES: f64 = 0.5;

/// Multiply-adds that take as long as the divisions for one row and one eigenvalue in bisection.
const BISECTION: f64 = 375.0;

/// What a stage costs a rank, on average.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The stage's name.
    pub stage: &'static str,
    /// Its real operations.
    pub flops: f64,
    /// The bytes that MPI brings.
    pub received: f64,
    /// Its time, if nothing overlaps.
    pub seconds: f64,
}

pub(super) struct Model<T> {
    pub plan: Plan,
    place: Place,
    tuning: Tuning,
    machine: Machine,
    a: Dist<T>,
}

/// The sizes of a problem and its grid, and how often an element arrives.
struct Terms {
    n: f64,
    triangle: f64,
    ranks: f64,
    /// The real multiply-adds in one of the problem's type, and the elements in a double.
    weight: f64,
    double: f64,
    /// 1 unless the rank is alone, when it counts no collective.
    shared: f64,
    elsewhere: f64,
    own_row: f64,
    any_row: f64,
    any_column: f64,
    turned: f64,
}

/// What all ranks together do in a stage, and what each receives.
#[derive(Default)]
struct Load {
    multiply_adds: f64,
    elements: f64,
    collectives: f64,
}

impl<T: Scalar> Model<T> {
    /// That of the plan that takes the least time, among those that the user's choices leave.
    pub fn cheapest(arena: &Arena<'_>, problem: &Problem<T>) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let with = |stages: Stages, chase: Target| Self {
            plan: Plan::new(arena, problem, stages, chase),
            place,
            tuning,
            machine,
            a: problem.a,
        };
        let seconds = |model: &Self| model.estimates().iter().map(|stage| stage.seconds).sum::<f64>();
        let faster = |x: Self, y: Self| std::cmp::min_by(x, y, |x, y| seconds(x).total_cmp(&seconds(y)));
        let in_one_stage = || with(Stages::One, Target::Host);
        let in_two_stages = || match machine.chase {
            _ if tuning.band > tuning.chased_band => with(Stages::Two, Target::Host),
            Some(chase) => with(Stages::Two, chase),
            None => faster(with(Stages::Two, Target::Host), with(Stages::Two, Target::Devices)),
        };
        match machine.stages {
            Some(Stages::One) => in_one_stage(),
            Some(Stages::Two) => in_two_stages(),
            None => faster(in_one_stage(), in_two_stages()),
        }
    }

    /// The stages in order.
    pub fn estimates(&self) -> Vec<Estimate> {
        let terms = &self.terms();
        let Terms { n, ranks, elsewhere, .. } = *terms;
        // A message is a rectangle, even if only a triangle is wanted.
        let copied = if is_balanced(&self.a, self.tuning.block) { 0.0 } else { n * n * elsewhere / ranks };
        let scale = self.estimate("scale", 1.0, Load { elements: copied, ..Load::default() });
        let reduction = match self.plan.stages {
            Stages::One => vec![self.hetrd(terms)],
            Stages::Two => vec![self.he2hb(terms), self.hb2st(terms)],
        };
        let rest = match &self.plan.vectors {
            None => vec![self.stebz(terms)],
            Some(plan) => {
                let way_back = self.way_back(terms, plan);
                let tridiagonal = vec![self.stedc(terms, plan), self.multipole(terms, plan)];
                if plan.way == Way::Rows { [way_back, tridiagonal] } else { [tridiagonal, way_back] }.concat()
            }
        };
        [vec![scale], reduction, rest].concat()
    }

    fn terms(&self) -> Terms {
        let [n, p, q] = [self.plan.schedule.n, self.place.p, self.place.q].map(|count| count as f64);
        Terms {
            n,
            triangle: n * n / 2.0,
            ranks: p * q,
            weight: components::<T>().pow(2) as f64,
            double: 8.0 / size_of::<T>() as f64,
            shared: f64::from(p * q > 1.0),
            elsewhere: 1.0 - 1.0 / (p * q),
            own_row: q - 1.0,
            any_row: q - 1.0 / p,
            any_column: p - 1.0 / q,
            turned: p - 1.0,
        }
    }

    /// For work that runs at `rate` flops a second.
    fn estimate(&self, stage: &'static str, rate: f64, load: Load) -> Estimate {
        let ranks = self.place.count(Span::All) as f64;
        let flops = 2.0 * load.multiply_adds / ranks;
        let received = load.elements * size_of::<T>() as f64;
        let latency = load.collectives * ranks.log2().ceil() * self.machine.latency;
        Estimate { stage, flops, received, seconds: flops / rate + received / self.machine.network + latency }
    }

    /// The rate of a large product that need be accurate in norm only. The host makes a complex one from three real ones.
    fn product_rate(&self) -> f64 {
        self.machine.flops * if T::IS_COMPLEX && self.machine.is_on_host() { 4.0 / 3.0 } else { 1.0 }
    }

    fn hetrd(
        &self,
        &Terms { n, triangle, ranks, weight, double, shared, elsewhere, any_row, turned, .. }: &Terms,
    ) -> Estimate {
        let machine = self.machine;
        let width = self.tuning.reflectors as f64;
        // A panel goes to all ranks and back, and V and W are spread. Each column is gathered, and its product summed.
        let panels = triangle * 2.0 * (elsewhere + any_row + turned) / ranks;
        let columns = triangle * (elsewhere + shared) + 2.0 * n * (width * shared + double * elsewhere);
        let load = Load { multiply_adds: weight * n * n * n / 3.0, elements: panels + columns, collectives: 2.0 * n };
        let her2k = self.estimate("hetrd", NARROW_PRODUCTS * self.product_rate(), load);

        // The triangle shrinks, and a pass finds as much of it in the cache as fits there.
        let bytes = triangle * size_of::<T>() as f64 / ranks;
        let fitting = if machine.is_on_host() { (machine.host_cache / bytes).min(1.0) } else { 0.0 };
        let cached = 3.0 * fitting - 2.0 * fitting.powf(1.5);
        let hemv = n * bytes / 3.0 * ((1.0 - cached) / machine.memory + cached / (CACHED_BYTES * machine.flops));
        // One thread makes three passes over the panel, and a GPU's result must come back for each column.
        let thread_rate = CACHED_BYTES * machine.host_flops / machine.threads as f64;
        let waits = 3.0 * bytes * width / thread_rate + n * machine.round_trip;
        Estimate { flops: 2.0 * her2k.flops, seconds: her2k.seconds + hemv + waits, ..her2k }
    }

    fn he2hb(&self, terms: &Terms) -> Estimate {
        let Terms { n, ranks, weight, shared, elsewhere, own_row, any_row, any_column, turned, .. } = *terms;
        let b = self.plan.schedule.b as f64;
        let tsqr_rows = self.tuning.tsqr_rows as f64;
        // A panel is gathered, V is spread, two sets of terms are summed, and W is spread.
        let arrivals = elsewhere + (any_row + turned) + (own_row + any_column) + (own_row + turned);
        // Every rank gets D, R, T and Vᴴ A V, and one more square from TSQR.
        let squares = n * (3.0 * elsewhere + shared) + (n - 3.0 * tsqr_rows).max(0.0) * elsewhere;
        let elements = n * (n - b) / 2.0 * arrivals / ranks + squares * b;
        let load = Load { multiply_adds: 2.0 * weight * n * n * n / 3.0, elements, collectives: 10.0 * n / b };
        let products = self.estimate("he2hb", NARROW_PRODUCTS * self.product_rate(), load);
        // A short panel waits for the one rank that factors it.
        Estimate {
            seconds: products.seconds + weight * 2.0 * b * n * n.min(tsqr_rows) / self.machine.flops,
            ..products
        }
    }

    fn hb2st(&self, &Terms { n, ranks, weight, double, elsewhere, .. }: &Terms) -> Estimate {
        let b = self.plan.schedule.b as f64;
        let multiply_adds = weight * 3.0 * b * n * n;
        let share_of_gemm = CHASE * components::<T>() as f64;
        if self.plan.chase == Target::Devices {
            // Every rank does it all.
            let load =
                Load { multiply_adds: ranks * multiply_adds, elements: 2.0 * n * double * elsewhere, collectives: 0.0 };
            let work = self.estimate("hb2st", share_of_gemm * self.machine.flops, load);
            return Estimate { seconds: work.seconds + 2.0 * n * CHASE_ROUND, ..work };
        }
        let threads = ranks * self.machine.threads as f64;
        let rate = share_of_gemm * self.machine.host_flops * (n / (4.0 * b)).clamp(1.0, threads) / threads;
        let elements = Hb2st::<T>::traffic(&self.plan.schedule) / ranks + 2.0 * n * double * elsewhere;
        self.estimate("hb2st", rate, Load { multiply_adds, elements, collectives: 0.0 })
    }

    fn stebz(&self, &Terms { n, double, elsewhere, .. }: &Terms) -> Estimate {
        let load = Load { multiply_adds: BISECTION * n * n, elements: n * double * elsewhere, collectives: 1.0 };
        self.estimate("stebz", self.machine.host_flops, load)
    }

    fn stedc(&self, &Terms { n, double, elsewhere, .. }: &Terms, plan: &VectorPlan) -> Estimate {
        let tree = plan.basis.shape.tree;
        let levels = tree.depth as f64;
        // Every rank gets the leaves' pairs, and six doubles for each root.
        let elements = n * (tree.order(tree.depth) as f64 + 1.0 + 6.0 * levels) * double * elsewhere;
        let load = Load { multiply_adds: SECULAR_WORK * 2.0 * n * n, elements, collectives: 3.0 * levels + 2.0 };
        self.estimate("stedc", SECULAR * self.machine.host_flops, load)
    }

    fn multipole(&self, &Terms { n, ranks, .. }: &Terms, plan: &VectorPlan) -> Estimate {
        let k = plan.cols.len as f64;
        let parts = components::<T>() as f64;
        // Columns are real when they leave the rank that found them. Rows go there, and come back.
        let (real_rows, moved, sharers) = match plan.way {
            Way::Columns => (k, n * k / parts, plan.rows.procs),
            Way::Rows => (parts * n, n * (n + k), plan.cols.procs),
        };
        let elements = moved * (1.0 - 1.0 / sharers as f64) / ranks;
        let load = Load { multiply_adds: real_rows * n * plan.basis.work(), elements, collectives: 0.0 };
        self.estimate("multipole", MULTIPOLE * self.machine.flops, load)
    }

    fn way_back(&self, terms: &Terms, plan: &VectorPlan) -> Vec<Estimate> {
        let Terms { n, triangle, ranks, weight, shared, elsewhere, own_row, any_row, .. } = *terms;
        let is_formed = plan.way == Way::Rows;
        let columns = (plan.cols.len + plan.rest.len) as f64;
        let whole = weight * n * n * columns;
        // The stage that starts from the identity does two thirds of the work, on half of the columns on average.
        let (first, met) = if is_formed { (whole * 2.0 / 3.0, 0.5) } else { (whole, 1.0) };
        let passes = if plan.rest.len > 0 { 2.0 } else { 1.0 };

        let stays = is_balanced(&self.a, self.tuning.block);
        let rows_of_a =
            if stays { self.a.rows } else { self.place.cyclic(Span::Rows, self.a.rows.len, self.tuning.block) };
        let arrivals = match plan.cols.span {
            Span::All => ranks - 1.0,
            _ if plan.rows.matches(&rows_of_a) => own_row,
            _ => any_row,
        };
        // Vᴴ Z is summed down the process columns, and Vᴴ V over all ranks. A panel has about half the usual width.
        let projections = if plan.rows.procs > 1 { n * columns / plan.cols.procs as f64 } else { 0.0 };
        let width = self.tuning.panel as f64 / 2.0;
        let reflectors = passes * ((triangle + n * width / 2.0) * arrivals / ranks + n * width * shared);
        let stage = |name: &'static str, rate: f64, multiply_adds: f64, elements: f64| {
            self.estimate(name, rate, Load { multiply_adds, elements, collectives: 0.0 })
        };
        let in_panels = WIDE_PRODUCTS * self.product_rate();
        let Some(slabs) = plan.slabs else {
            return vec![stage("unmtr", in_panels, first, reflectors + met * projections)];
        };

        // Unless Z is the one slab, the slabs go to it, and if it is given they also come from it.
        let copies = if plan.rows.procs == 1 { 0.0 } else { 2.0 - f64::from(is_formed) };
        let streamed = passes * slabs.received() + copies * n * columns * elsewhere / ranks;
        let share_of_gemm = if self.machine.is_on_host() { SWEEPS } else { DENSE_SWEEPS };
        vec![
            stage("unmtr_hb2st", share_of_gemm * self.machine.flops, first, streamed),
            stage("unmtr_he2hb", in_panels, whole, reflectors + projections),
        ]
    }
}
