//! What each stage costs a rank, by formula. It chooses between one stage and two, and forecasts large runs.
//!
//! Its inputs are the same on all ranks. It assumes that divide and conquer deflates nothing.

use super::chase::Schedule;
use super::problem::Problem;
use super::stages::{Route, schedule};
use crate::context::{Arena, Machine, Stages};
use crate::device::Tuning;
use crate::dist::{Dist, is_balanced};
use crate::layout::{Place, Span};
use crate::scalar::{Scalar, components};

/// The share of gemm's rate that each kind of work reaches, as measured on the host.
const NARROW_PRODUCTS: f64 = 0.85;
const SWEEPS: f64 = 0.7;
const CHASE: f64 = 0.35;

/// Multiply-adds that take as long as all the divisions for one pole and one root of a secular equation.
const SECULAR: f64 = 300.0;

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
    a: Dist<T>,
    z: Option<Dist<T>>,
}

impl<T: Scalar> Model<T> {
    pub fn new(arena: &Arena<'_>, problem: &Problem<T>) -> Self {
        Self { place: arena.place, tuning: arena.tuning, machine: arena.machine, a: problem.a, z: problem.z }
    }

    pub fn choice(&self) -> Stages {
        let seconds = |stages: Stages| self.estimates(stages).iter().map(|stage| stage.seconds).sum::<f64>();
        self.machine
            .stages
            .unwrap_or_else(|| if seconds(Stages::One) <= seconds(Stages::Two) { Stages::One } else { Stages::Two })
    }

    pub fn estimates(&self, stages: Stages) -> Vec<Estimate> {
        let (Self { place, tuning, machine, .. }, schedule) =
            (self, schedule(self.place, self.tuning, self.a.rows.len));
        let [n, b, p, q, ranks] =
            [schedule.n, schedule.b, place.p, place.q, place.count(Span::All)].map(|count| count as f64);
        let (triangle, elsewhere, weight) = (n * n / 2.0, 1.0 - 1.0 / ranks, components::<T>().pow(2) as f64);
        let stage = |stage: &'static str, multiply_adds: f64, rate: f64, elements: f64, collectives: f64| {
            let (flops, received) = (2.0 * multiply_adds / ranks, elements * size_of::<T>() as f64);
            let latency = collectives * ranks.log2().ceil() * machine.latency;
            Estimate { stage, flops, received, seconds: flops / rate + received / machine.network + latency }
        };

        let copied = if is_balanced(&self.a, tuning.block) { 0.0 } else { triangle * elsewhere / ranks };
        let mut all = vec![stage("scale", 0.0, 1.0, copied, 0.0)];
        let third = weight * n * n * n / 3.0;
        if stages == Stages::One {
            let panels = triangle * (2.0 * elsewhere + 2.0 * q * elsewhere + 2.0 * (p - 1.0)) / ranks;
            let columns =
                if ranks > 1.0 { triangle * (1.0 + elsewhere) + 2.0 * n * tuning.reflectors as f64 } else { 0.0 };
            let mut hetrd = stage("hetrd", third, NARROW_PRODUCTS * machine.flops, panels + columns, 2.0 * n);
            hetrd.seconds += (n * triangle / 3.0 * size_of::<T>() as f64 / ranks / machine.memory)
                .max(hetrd.flops / machine.flops / SWEEPS);
            hetrd.seconds += n * machine.round_trip;
            all.push(Estimate { flops: 2.0 * hetrd.flops, ..hetrd });
        } else {
            let below = (n - b) * (n - b) / 2.0;
            let panels = below * ((1.0 + q + p) * elsewhere + 2.0 * (p + q - 2.0)) / ranks + 4.0 * n * b * elsewhere;
            let mut he2hb = stage("he2hb", 2.0 * third, NARROW_PRODUCTS * machine.flops, panels, 10.0 * n / b);
            // A short panel waits for the one rank that factors it.
            he2hb.seconds += weight * 2.0 * b * n * n.min(tuning.tsqr_rows as f64) / machine.flops;
            let chasers = (n / (4.0 * b)).clamp(1.0, ranks);
            let rate = CHASE * machine.host_flops * chasers / ranks;
            all.extend([
                he2hb,
                stage("hb2st", weight * 3.0 * b * n * n, rate, handed_over::<T>(schedule, *place), 0.0),
            ]);
        }

        let Some(z) = self.z else {
            all.push(stage("stebz", 10.0 * SECULAR * n * n / 8.0, machine.host_flops, 0.0, 1.0));
            return all;
        };
        let (k, route, reals) =
            (z.cols.len as f64, Route::new(*place, *tuning, stages, z), 1.0 / components::<T>() as f64);
        let merged = 1.0 - (tuning.subtree as f64 / n).min(1.0 / ranks);
        let moved =
            reals * (n * n * merged * (q - 1.0) + n * (tuning.subtree as f64).min(n / ranks) * elsewhere) / ranks;
        let mut stedc =
            stage("stedc", n * n * (n / 6.0 + k / 2.0), machine.flops, moved, 4.0 * n / tuning.panel as f64);
        stedc.seconds += 4.0 * SECULAR * n * n / ranks / machine.host_flops;
        all.push(stedc);

        let (rearranged, back) = (n * k * elsewhere / ranks, weight * n * n * k);
        let (rows, cols) = if route.in_place { (p, q) } else { (1.0, ranks) };
        let sums = (if rows > 1.0 { n * k / cols } else { 0.0 })
            + if ranks > 1.0 { n * tuning.panel as f64 / 2.0 } else { 0.0 };
        let reflectors = triangle / rows * elsewhere + sums;
        match route.slabs {
            None => all.push(stage(
                "unmtr",
                back,
                machine.flops,
                reflectors + rearranged * (reals + f64::from(!route.in_place)),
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

/// The elements that a rank receives in the bulge chase, on average, from a sample of its borders and groups.
fn handed_over<T>(schedule: Schedule, place: Place) -> f64 {
    const SAMPLES: usize = 16;
    let ranks = place.count(Span::All);
    let sample = |len: usize| (0..SAMPLES).map(move |index| (2 * index + 1) * len / (2 * SAMPLES));
    let pairs = sample(ranks - 1).flat_map(|border| sample(schedule.groups()).map(move |group| (group, border + 1)));
    let elements = pairs
        .filter(|&(group, rank)| rank < ranks && group < schedule.groups())
        .map(|(group, rank)| schedule.traffic::<T>(group, rank));
    elements.sum::<usize>() as f64 / (SAMPLES * SAMPLES) as f64 * (schedule.groups() * (ranks - 1)) as f64
        / ranks as f64
}
