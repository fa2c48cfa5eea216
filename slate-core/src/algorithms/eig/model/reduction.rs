//! The costs of the way to a tridiagonal matrix.

use super::super::chase::Hb2st;
use super::traffic::{Moves, Traffic, several};
use super::{Estimate, Model, NARROW_PRODUCTS, TRIANGLE};
use crate::algorithms::qr::Slicing;
use crate::context::Target;
use crate::scalar::{Scalar, components};

/// The chase's share of gemm's rate, for each component of an element: a real step has too little work for its fixed costs.
const CHASE: f64 = 0.14;

/// A GPU's chase cannot use the matrix units, so it is taken to reach only this part of that.
const GPU_CHASE: f64 = 1.0 / 3.0;

/// The seconds that a round of a GPU's chase takes, apart from its work.
const CHASE_ROUND: f64 = 5e-6;

/// Bytes that are read from the last cache, in the time of one of gemm's operations.
const CACHED_BYTES: f64 = 0.5;

/// The share of a square of order `b` that moves with its triangle. A small one goes whole.
fn triangle_share(b: f64) -> f64 {
    (0.5 + 4.0 / b).clamp(TRIANGLE, 1.0)
}

impl<T: Scalar> Model<T> {
    pub(super) fn hetrd(&self) -> Estimate {
        let Self { machine, place, .. } = *self;
        let n = self.n();
        let triangle = n * n / 2.0;
        let width = self.tuning.reflectors_for(place, self.plan.schedule.n) as f64;
        let (long, short) = (place.p.max(place.q), place.p.min(place.q));
        let moves @ Moves { p, q } = Moves::new(long, short);
        // The panel is spread. v, `A v` and W each move within the process rows, and are turned.
        let load = moves.along_rows(1.0) + moves.dealt_anew() * f64::from(place.p < place.q);
        let vectors = (load + (moves.within_rows() + moves.turned()) * 3.0) * triangle;
        let numbers = Traffic { mean: several(p) + q - 1.0, waited: p.log2() + q - 1.0, rounds: 0.0 };
        let partners = (1..long).find(|count| (count * short).is_multiple_of(long)).unwrap_or(long) as f64;
        let turns = Traffic::rounds(several(p) * (1.0 + partners));
        let column =
            numbers * (2.0 * width) + moves.broadcast() * (6.0 * Self::double()) + moves.collectives(2.0) + turns;
        let rate = NARROW_PRODUCTS * self.product_rate();
        let her2k = self.estimate("hetrd", Self::weight() * n * n * n / 3.0, rate, vectors + column * n);

        // The triangle shrinks, and a pass finds as much of it in the cache as fits there.
        let bytes = triangle * size_of::<T>() as f64 / moves.ranks();
        let fitting = if machine.is_on_host() { (machine.host_cache / bytes).min(1.0) } else { 0.0 };
        let cached = 3.0 * fitting - 2.0 * fitting.powf(1.5);
        let hemv = n * bytes / 3.0 * ((1.0 - cached) / machine.memory + cached / (CACHED_BYTES * machine.flops));
        // One thread makes three passes over the panel, and a GPU's result must come back for each column.
        let thread_rate = CACHED_BYTES * machine.host_flops / machine.threads as f64;
        let waits = 3.0 * bytes * width / thread_rate + n * machine.round_trip;
        Estimate { flops: 2.0 * her2k.flops, seconds: her2k.seconds + hemv + waits, ..her2k }
    }

    pub(super) fn he2hb(&self) -> Estimate {
        let n = self.n();
        let b = self.plan.schedule.b as f64;
        let moves = self.moves();
        // Half of the panels' elements lie in those that are taller than this.
        let rows = self.rows_of_a().sub(0..self.plan.schedule.n * 7 / 10);
        let (slices, to_rows) =
            match Slicing::choose::<T>(self.place, self.tuning, self.machine, rows, self.plan.schedule.b) {
                Slicing::InPlace => {
                    // What lies beyond its first block is in another process column.
                    let beyond = several(moves.q) * ((b - 1.0) / (2.0 * rows.block as f64)).min(0.75);
                    (moves.p, moves.through(moves.p) * beyond + moves.along_rows(1.0))
                }
                Slicing::Even(count) => {
                    let slices = count as f64;
                    (slices, moves.through(slices.min(moves.p)) + moves.through(slices) + moves.within_rows())
                }
            };
        // V, two sets of terms and W move within the process rows, and are turned.
        let panels = to_rows + moves.within_rows() * 2.0 + moves.turned() * 3.0;
        // Every rank gets the triangle D, R, T and Vᴴ A V. In TSQR the root trades a square with each slice.
        let tsqr = moves.through(1.0) * (2.0 * (slices - 1.0));
        let squares = moves.broadcast() * (2.0 + triangle_share(b)) + Moves::summed(moves.ranks()) + tsqr;
        let waits = Traffic::rounds(12.0 * several(moves.ranks())) + moves.collectives(8.0);
        let traffic = panels * (n * (n - b) / 2.0) + squares * (n * b) + waits * (n / b);
        let rate = NARROW_PRODUCTS * self.product_rate();
        let products = self.estimate("he2hb", 2.0 * Self::weight() * n * n * n / 3.0, rate, traffic);
        // A panel waits for the ranks that factor it.
        let work = Self::weight() * 2.0 * b * n * n / slices / self.machine.flops;
        let factoring = (work + self.machine.panel_delay() * n / b) * (1.0 + several(slices));
        Estimate { seconds: products.seconds + factoring, ..products }
    }

    pub(super) fn hb2st(&self) -> Estimate {
        let n = self.n();
        let schedule = self.plan.schedule;
        let b = schedule.b as f64;
        let ranks = self.ranks() as f64;
        let multiply_adds = Self::weight() * 3.0 * b * n * n;
        let share_of_gemm = CHASE * components::<T>() as f64;
        let result = self.moves().broadcast() * (2.0 * n * Self::double());
        if self.plan.chase == Target::Devices {
            // Every rank does it all.
            let rate = GPU_CHASE * share_of_gemm * self.machine.flops;
            let work = self.estimate("hb2st", ranks * multiply_adds, rate, result);
            return Estimate { seconds: work.seconds + 2.0 * n * CHASE_ROUND, ..work };
        }
        let threads = ranks * self.machine.threads as f64;
        let rate = share_of_gemm * self.machine.host_flops * (n / (4.0 * b)).clamp(1.0, threads) / threads;
        // Each group of sweeps waits for columns to cross a border and to come back, and for its reflectors.
        let handovers = Traffic::rounds(3.0 * several(ranks) * schedule.groups() as f64);
        self.estimate(
            "hb2st",
            multiply_adds,
            rate,
            Traffic::even(Hb2st::<T>::traffic(&schedule) / ranks) + handovers + result,
        )
    }
}
