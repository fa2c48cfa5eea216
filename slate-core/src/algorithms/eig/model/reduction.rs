//! The costs of the stages that reduce a matrix to a tridiagonal one.

use super::super::direct::transposes_grid;
use super::traffic::{Moves, Traffic, several};
use super::{Estimate, Model};
use crate::algorithms::qr::Slicing;
use crate::context::Target;
use crate::context::host_work::BandForm;
use crate::dist::adds_within_nodes;
use crate::layout::{Axis, Schedule, Span};
use crate::tuning::model::{
    CACHED_BYTES_PER_FLOP, CHASE_FRACTION, CHASE_RELOADING, GPU_CHASE_FACTOR, GPU_CHASE_ROUND_SECONDS,
    NARROW_PRODUCT_FRACTION, TRIANGLE_SHARE,
};

/// The fraction of a square of order `b` that is sent when its triangle is. A small square is sent whole.
fn triangle_share(b: f64) -> f64 {
    (0.5 + 4.0 / b).clamp(TRIANGLE_SHARE, 1.0)
}

impl Model {
    pub(super) fn hetrd(&self) -> Estimate {
        let Self { machine, place, .. } = *self;
        let n = self.n();
        let triangle = n * n / 2.0;
        let width = self.tuning.hetrd_panel_for(place, self.plan.schedule.n) as f64;
        let (long, short) = (place.p.max(place.q), place.p.min(place.q));
        let axes = [Span::Rows, Span::Cols].map(|span| place.cyclic(span, 1, 1));
        let is_transposed = transposes_grid(axes, self.node_shape);
        let partners = (1..long).find(|count| (count * short).is_multiple_of(long)).unwrap_or(long) as f64;
        let traffic = |moves: Moves| {
            let moves @ Moves { p, q, .. } = if is_transposed { moves.with_rows_and_columns_swapped() } else { moves };
            // Each rank gets its own copy of a vector from its partners, even if its node has another.
            let copies = moves.members.in_column;
            let repeated = Traffic::even((1.0 - 1.0 / moves.ranks()) * copies / q);
            let transposed = if copies > 1.0 { repeated } else { moves.transposed() };
            // The panel is broadcast. v, `A v` and W each move within the process rows, and then to the process
            // columns.
            let load = moves.along_rows(1.0) + moves.redistributed() * f64::from(is_transposed);
            let vectors = (load + moves.within_rows() * 3.0 + transposed * 2.0 + moves.transposed()) * triangle;
            let numbers = Traffic { mean: several(p) + q - 1.0, waited: p.log2() + q - 1.0, rounds: 0.0 };
            let to_partners = Traffic::rounds(several(p) * (1.0 + partners));
            let norms = moves.broadcast() * (6.0 * self.double());
            vectors + (numbers * (2.0 * width) + norms + moves.collectives(2.0) + to_partners) * n
        };
        let rate = NARROW_PRODUCT_FRACTION * self.product_rate();
        let her2k = self.estimate("hetrd", self.weight() * n * n * n / 3.0, rate, &traffic);

        // The triangle shrinks, and a pass finds as much of it in the cache as fits there.
        let bytes = triangle * self.precision.size() as f64 / self.ranks() as f64;
        let fitting = if machine.is_on_host() { (machine.host_cache / bytes).min(1.0) } else { 0.0 };
        let cached = 3.0 * fitting - 2.0 * fitting.powf(1.5);
        let hemv =
            n * bytes / 3.0 * ((1.0 - cached) / machine.memory + cached / (CACHED_BYTES_PER_FLOP * machine.flops));
        // One thread makes three passes over the panel, and a GPU's result must come back for each column.
        let thread_rate = CACHED_BYTES_PER_FLOP * machine.host_flops / machine.threads as f64;
        let waits = 3.0 * bytes * width / thread_rate + n * machine.round_trip();
        Estimate { flops: 2.0 * her2k.flops, seconds: her2k.seconds + hemv + waits, ..her2k }
    }

    pub(super) fn he2hb(&self) -> Estimate {
        let Some(grid) = self.plan.band_grid else { return self.he2hb_in(self.rows_of_a()) };
        let on_grid = self.on_grid(Some(grid));
        let Schedule { n, b, .. } = self.plan.schedule;
        let reduction = on_grid.he2hb_in(on_grid.place.cyclic(Span::Rows, n, b));
        // The triangle moves to the grid, and the reflectors move back.
        let elements = 2.0 * TRIANGLE_SHARE * self.n() * self.n();
        reduction.with(self.estimate("copy", 0.0, 1.0, &|moves| moves.redistributed() * elements), 1.0)
    }

    /// The cost of he2hb on this model's grid, for a matrix with these `rows`.
    fn he2hb_in(&self, rows: Axis) -> Estimate {
        let n = self.n();
        let b = self.plan.schedule.b as f64;
        // A typical panel: half of all the panels' elements lie in taller ones.
        let rows = rows.sub(0..self.plan.schedule.n * 7 / 10);
        let slicing =
            Slicing::choose(self.precision, self.place, self.tuning, self.machine, rows, self.plan.schedule.b);
        let slices = match slicing {
            Slicing::InPlace => self.place.p as f64,
            Slicing::Even(count) => count as f64,
        };
        let traffic = |moves: Moves| {
            let to_rows = match slicing {
                Slicing::InPlace => {
                    // The columns beyond the panel's first block are in another process column.
                    let beyond = several(moves.q) * ((b - 1.0) / (2.0 * rows.block as f64)).min(0.75);
                    moves.through(moves.p) * beyond + moves.along_rows(1.0)
                }
                Slicing::Even(_) => moves.through(slices.min(moves.p)) + moves.through(slices) + moves.within_rows(),
            };
            // V and W move within the process rows, and then to the process columns.
            let spread = to_rows + moves.within_rows() + moves.transposed() * 2.0;
            // Unless the ranks of a node add their terms of the two partial sums first, each sends its own.
            let senders = |terms: Span| {
                let are_added = adds_within_nodes(self.machine, self.place, self.node_shape, terms);
                if are_added { 1.0 } else { moves.members.along(terms) }
            };
            let sums = moves.within_rows() * senders(Span::Cols) + moves.transposed() * senders(Span::Rows);
            // For each panel, every rank gets the lower triangle of the diagonal block, two squares that hold R and T,
            // and the sum Vᴴ A V. In TSQR, the root exchanges a square with each slice.
            let tsqr = moves.through(1.0) * (2.0 * (slices - 1.0));
            let squares = moves.broadcast() * (2.0 + triangle_share(b)) + Moves::summed(moves.ranks()) + tsqr;
            let waits = Traffic::rounds(12.0 * several(moves.ranks())) + moves.collectives(8.0);
            (spread + sums) * (n * (n - b) / 2.0) + squares * (n * b) + waits * (n / b)
        };
        let rate = NARROW_PRODUCT_FRACTION * self.product_rate();
        let products = self.overlapped("he2hb", 2.0 * self.weight() * n * n * n / 3.0, rate, &traffic);
        // A panel waits for the ranks that factor it.
        let work = self.weight() * 2.0 * b * n * n / slices / self.machine.flops;
        let factoring = (work + self.machine.panel_delay() * n / b) * (1.0 + several(slices));
        Estimate { seconds: products.seconds + factoring, ..products }
    }

    pub(super) fn hb2st(&self) -> Estimate {
        let n = self.n();
        let schedule = self.plan.schedule;
        let b = schedule.b as f64;
        let ranks = self.ranks() as f64;
        let multiply_adds = self.weight() * 3.0 * b * n * n;
        let share_of_gemm = CHASE_FRACTION * self.precision.components() as f64;
        let result = |moves: Moves| moves.broadcast() * (2.0 * n * self.double());
        if self.plan.chase == Target::Devices {
            // Every rank runs the whole chase on its own GPU.
            let rate = GPU_CHASE_FACTOR * share_of_gemm * self.machine.flops;
            let work = self.estimate("hb2st", ranks * multiply_adds, rate, &result);
            // Each of the n²/(2b) steps reads and writes one and a half squares of order b.
            let in_memory = 1.5 * b * n * n * self.precision.size() as f64 / self.machine.memory;
            return Estimate { seconds: work.seconds.max(in_memory) + 2.0 * n * GPU_CHASE_ROUND_SECONDS, ..work };
        }
        let threads = self.machine.threads as f64;
        let busy_threads = (n / (4.0 * b)).clamp(1.0, schedule.ranks as f64 * threads);
        let reloading = (1.0 + CHASE_RELOADING / schedule.group as f64) / (1.0 + CHASE_RELOADING / 4.0);
        let rate = share_of_gemm * self.machine.host_flops * busy_threads / (ranks * threads) / reloading;

        // The columns that cross a border hold up both of its ranks.
        let column_len = BandForm::Hermitian.stored_rows(self.precision, schedule.b);
        let positions = |moves: Moves| (schedule.ranks as f64 / moves.members.ranks).max(1.0);
        let work = self.estimate("hb2st", multiply_adds, rate, &|moves| {
            let waited = several(positions(moves)) * schedule.traffic_at(1, column_len);
            result(moves) + Traffic { mean: schedule.traffic(column_len) / ranks, waited, rounds: 0.0 }
        });
        // Each group of sweeps takes a round trip at a border: columns go to the next rank with the reflectors, and
        // come back. The ranks advance in step, so all wait for the slowest border, but they compute in the meantime.
        let rounds = |moves: Moves| {
            let slowest = several(positions(moves)) + positions(moves).log2() / 4.0;
            Traffic::rounds(2.0 * slowest * schedule.groups() as f64)
        };
        Estimate { seconds: work.seconds.max(self.message_seconds(&rounds)), ..work }
    }
}
