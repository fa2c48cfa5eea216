//! What each stage costs a rank, by formula. It chooses between one stage and two, and forecasts large runs.
//!
//! Its inputs are the same on all ranks. It assumes that divide and conquer deflates nothing, and that inverse iteration
//! succeeds.
//!
//! Traffic is what all ranks receive, divided by their number. On a p x q grid of P ranks, an element arrives:
//!
//! | From | To | Times |
//! |---|---|---|
//! | one rank | any one rank | 1 - 1/P |
//! | one rank | its own process row, or the reverse for a sum | q - 1 |
//! | one rank | any process row, or the reverse for a sum | q - 1/p |
//! | a process row | a process column | p - 1 |

use super::chase::{Hb2st, Schedule};
use super::problem::Problem;
use super::stages::{WayBack, schedule};
use super::tridiagonal::most_of_few;
use crate::context::{Arena, Machine, Stages};
use crate::device::Tuning;
use crate::dist::{Dist, is_balanced};
use crate::layout::{Axis, Place, Span};
use crate::scalar::{Scalar, components};

/// The share of gemm's rate that each kind of work reaches, as measured on the host.
const NARROW_PRODUCTS: f64 = 0.85;
const SWEEPS: f64 = 0.7;
const CHASE: f64 = 0.35;

/// Bytes a second in the passes over a panel of hetrd, as measured on a Xeon.
const PANEL_RATE: f64 = 22e9;

/// Multiply-adds that take as long as all the divisions for one pole and one root of a secular equation.
const SECULAR: f64 = 300.0;

/// The same for one row and one eigenvalue in bisection, and in inverse iteration.
const BISECTION: f64 = 375.0;
const ITERATION: f64 = 600.0;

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
    place: Place,
    tuning: Tuning,
    machine: Machine,
    schedule: Schedule,
    a: Dist<T>,
    z: Option<Dist<T>>,
}

impl<T: Scalar> Model<T> {
    pub fn new(arena: &Arena<'_>, problem: &Problem<T>) -> Self {
        let &Arena { place, tuning, machine, .. } = arena;
        let &Problem { a, z, .. } = problem;
        Self { place, tuning, machine, schedule: schedule(arena, a.rows.len), a, z }
    }

    pub fn choice(&self) -> Stages {
        let seconds = |stages: Stages| self.estimates(stages).iter().map(|stage| stage.seconds).sum::<f64>();
        self.machine
            .stages
            .unwrap_or_else(|| if seconds(Stages::One) <= seconds(Stages::Two) { Stages::One } else { Stages::Two })
    }

    pub fn estimates(&self, stages: Stages) -> Vec<Estimate> {
        let Self { place, tuning, machine, schedule, .. } = self;
        let [n, b, p, q, ranks] =
            [schedule.n, schedule.b, place.p, place.q, place.count(Span::All)].map(|count| count as f64);
        let triangle = n * n / 2.0;
        let elsewhere = 1.0 - 1.0 / ranks;
        let weight = components::<T>().pow(2) as f64;
        let stage = |stage: &'static str, multiply_adds: f64, rate: f64, elements: f64, collectives: f64| {
            let flops = 2.0 * multiply_adds / ranks;
            let received = elements * size_of::<T>() as f64;
            let latency = collectives * ranks.log2().ceil() * machine.latency;
            Estimate { stage, flops, received, seconds: flops / rate + received / machine.network + latency }
        };

        // Ranks share their results of order n as doubles, and a lone rank counts no collective.
        let doubles = 8.0 / size_of::<T>() as f64;
        let shared = f64::from(ranks > 1.0);
        let own_row = q - 1.0;
        let any_row = q - 1.0 / p;
        let any_column = p - 1.0 / q;
        let turned = p - 1.0;
        let tridiagonal = 2.0 * n * doubles * elsewhere;

        // A message is a rectangle, even if only a triangle is wanted.
        let stays = is_balanced(&self.a, tuning.block);
        let copied = if stays { 0.0 } else { n * n * elsewhere / ranks };
        let mut all = vec![stage("scale", 0.0, 1.0, copied, 0.0)];
        let third = weight * n * n * n / 3.0;
        if stages == Stages::One {
            // A panel goes to all ranks and back, and V and W are spread. Each column is gathered, and its product summed.
            let panels = triangle * 2.0 * (elsewhere + any_row + turned) / ranks;
            let columns = triangle * (elsewhere + shared) + 2.0 * n * tuning.reflectors as f64 * shared + tridiagonal;
            let mut hetrd = stage("hetrd", third, NARROW_PRODUCTS * machine.flops, panels + columns, 2.0 * n);
            hetrd.seconds += (n * triangle / 3.0 * size_of::<T>() as f64 / ranks / machine.memory)
                .max(hetrd.flops / machine.flops / SWEEPS);
            if machine.round_trip > 0.0 {
                // A GPU waits while one thread makes three passes over the panel.
                let bytes = 3.0 * triangle * (tuning.reflectors * size_of::<T>()) as f64 / ranks;
                hetrd.seconds += n * machine.round_trip + bytes / PANEL_RATE;
            }
            all.push(Estimate { flops: 2.0 * hetrd.flops, ..hetrd });
        } else {
            // A panel is gathered, V is spread, two sets of terms are summed, and W is spread.
            let arrivals = elsewhere + (any_row + turned) + (own_row + any_column) + (own_row + turned);
            // Every rank gets D, R, T and Vᴴ A V, and one more square from TSQR.
            let squares = n * (3.0 * elsewhere + shared) + (n - 3.0 * tuning.tsqr_rows as f64).max(0.0) * elsewhere;
            let panels = n * (n - b) / 2.0 * arrivals / ranks + squares * b;
            let mut he2hb = stage("he2hb", 2.0 * third, NARROW_PRODUCTS * machine.flops, panels, 10.0 * n / b);
            // A short panel waits for the one rank that factors it.
            he2hb.seconds += weight * 2.0 * b * n * n.min(tuning.tsqr_rows as f64) / machine.flops;
            let threads = ranks * machine.threads as f64;
            let rate = CHASE * machine.host_flops * (n / (4.0 * b)).clamp(1.0, threads) / threads;
            all.extend([
                he2hb,
                stage(
                    "hb2st",
                    weight * 3.0 * b * n * n,
                    rate,
                    Hb2st::<T>::traffic(schedule) / ranks + tridiagonal,
                    0.0,
                ),
            ]);
        }

        let Some(z) = self.z else {
            all.push(stage("stebz", BISECTION * n * n, machine.host_flops, n * doubles * elsewhere, 1.0));
            return all;
        };
        let k = z.cols.len as f64;
        let route = WayBack::new(*place, *tuning, *schedule, stages, z);
        let reals = 1.0 / components::<T>() as f64;
        // The vectors are dealt out, and go along the process rows for each of two products.
        let moved = n * k * (elsewhere + 2.0 * own_row) + k * k * (any_column + turned);
        let mut stein =
            stage("stein", 2.0 * n * k * k, machine.flops, reals * moved / ranks + k * doubles * elsewhere, 8.0);
        stein.seconds += 2.0 * (BISECTION + ITERATION) * n * k / ranks / machine.host_flops;
        // A merge of order s brings two squares of order s/2 to their process rows, and shares z and four doubles a column.
        let levels = (n / (n / ranks).min(tuning.subtree as f64).max(tuning.leaf as f64)).log2().ceil().max(0.0);
        let subtree = n / levels.exp2();
        let moved = reals * n * ((n - subtree) * own_row + subtree * elsewhere) / ranks
            + n * (levels * (reals + 4.0 * doubles) * elsewhere + doubles * shared);
        let mut stedc =
            stage("stedc", n * n * (n / 6.0 + k / 2.0), machine.flops, moved, 4.0 * n / tuning.panel as f64);
        stedc.seconds += 4.0 * SECULAR * n * n / ranks / machine.host_flops;
        // An interval may hold as many values as Z has columns.
        all.push(if z.cols.len <= most_of_few(schedule.n) { stein } else { stedc });

        let rearranged = n * k * elsewhere / ranks;
        let back = weight * n * n * k;
        let balanced = place.cyclic(Span::Rows, schedule.n, tuning.block);
        let has_rows_of = |rows: Axis| route.in_place && z.rows.matches(&rows);
        let arrivals = match route.in_place {
            true if has_rows_of(if stays { self.a.rows } else { balanced }) => own_row,
            true => any_row,
            false => ranks - 1.0,
        };
        // Vᴴ Z is summed down the process columns, and Vᴴ V over all ranks. A panel has about half the usual width.
        let projections = if route.in_place && p > 1.0 { n * k / q } else { 0.0 };
        let width = tuning.panel as f64 / 2.0;
        let reflectors = (triangle + n * width / 2.0) * arrivals / ranks + projections + n * width * shared;
        // Sorting the vectors moves them between process columns at least.
        let sorted = reals * if has_rows_of(balanced) { n * k * (1.0 - 1.0 / q) / ranks } else { rearranged };
        match route.slabs {
            None => all.push(stage(
                "unmtr",
                back,
                machine.flops,
                reflectors + sorted + rearranged * f64::from(!route.in_place),
                0.0,
            )),
            Some(slabs) => all.extend([
                stage("unmtr_hb2st", back, SWEEPS * machine.flops, slabs.received() + reals * rearranged, 0.0),
                stage("unmtr_he2hb", back, machine.flops, reflectors + rearranged, 0.0),
            ]),
        }
        all
    }
}
