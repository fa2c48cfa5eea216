//! The costs of the stages that solve the tridiagonal matrix and transform its vectors back.

use super::super::chase::Windows;
use super::super::plan::{Q1Layout, SecondStage, VectorMethod, VectorPlan};
use super::traffic::{Moves, Traffic, several};
use super::{Estimate, Model};
use crate::algorithms::qr::{splits_gram, unmqr_width};
use crate::layout::{Axis, Span};
use crate::tuning::messages::{MIN_SEGMENT_BYTES, RING_SEGMENT_DIVISOR};
use crate::tuning::model::{
    BISECTION_MULTIPLY_ADDS, GPU_SWEEP_FRACTION, HOST_SWEEP_FRACTION, MULTIPOLE_FRACTION, SECULAR_FRACTION,
    SECULAR_MULTIPLY_ADDS, WIDE_PRODUCT_FRACTION,
};

impl Model {
    pub(super) fn stebz(&self) -> Estimate {
        let n = self.n();
        self.estimate("stebz", BISECTION_MULTIPLY_ADDS * n * n, self.machine.host_flops, &self.gathered(n, 1.0))
    }

    pub(super) fn stedc(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let tree = plan.multipole.shape.tree;
        let levels = tree.depth as f64;
        // Every rank gets the leaves' pairs, and six doubles for each root.
        let traffic = self.gathered(n * (tree.order(tree.depth) as f64 + 1.0 + 6.0 * levels), 3.0 * levels + 2.0);
        self.estimate(
            "stedc",
            SECULAR_MULTIPLY_ADDS * 2.0 * n * n,
            SECULAR_FRACTION * self.machine.host_flops,
            &traffic,
        )
    }

    /// The traffic when every rank receives this many `doubles`, in this many `collectives`.
    fn gathered(&self, doubles: f64, collectives: f64) -> impl Fn(Moves) -> Traffic {
        let elements = doubles * self.double();
        move |moves| Traffic::even(elements * (1.0 - 1.0 / moves.ranks())) + moves.collectives(collectives)
    }

    pub(super) fn multipole(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let k = plan.cols.len as f64;
        let parts = self.precision.components() as f64;
        // Columns of Z_T are real, and move once. Rows of Q move to the rank that multiplies them, and back.
        let (real_rows, moved, sharers) = match plan.method {
            VectorMethod::ApplyQ => (k, n * k / parts, plan.rows.span),
            VectorMethod::FormQ => (parts * n, n * (n + k), plan.cols.span),
        };
        let traffic = |moves: Moves| Traffic::even(moved * (1.0 - 1.0 / moves.count(sharers)) / moves.ranks());
        self.overlapped(
            "multipole",
            real_rows * n * plan.multipole.work(),
            MULTIPOLE_FRACTION * self.machine.flops,
            &traffic,
        )
    }

    pub(super) fn back_transform(&self, plan: &VectorPlan) -> Vec<Estimate> {
        let is_formed = plan.method == VectorMethod::FormQ;
        let mut q1 = Product {
            rows: plan.rows,
            cols: plan.cols,
            columns: (plan.cols.len + plan.rest_of_q.len) as f64,
            passes: if plan.rest_of_q.len > 0 { 2.0 } else { 1.0 },
            is_identity: is_formed,
        };
        let Some(SecondStage { windows, q1: layout }) = plan.second_stage else {
            return vec![self.unmqr("unmtr", q1, 1.0)];
        };

        let on_windows = self.on_grid(windows.grid);
        let is_copy = windows.slide() || plan.rows.procs > 1;
        let copy = self
            .estimate("copy", 0.0, 1.0, &|moves| moves.redistributed() * (f64::from(is_copy) * self.n() * q1.columns));
        let with_copy = |stage: Estimate, copies: f64| stage.with(copy, copies);
        // A single window is copied from Z at the start, unless it is the identity. Sliding windows take Z row by row.
        let loads = f64::from(!is_formed && !windows.slide());
        let q2 = q1;
        q1.is_identity = false;
        match layout {
            Q1Layout::Z => {
                vec![
                    with_copy(on_windows.unmtr_hb2st(&windows, q2), loads + 1.0),
                    self.unmqr("unmtr_he2hb", q1, plan.cols.imbalance()),
                ]
            }
            Q1Layout::Windows => {
                let q1 = Product { rows: windows.rows, cols: windows.cols, passes: 1.0, ..q1 };
                vec![
                    with_copy(on_windows.unmtr_hb2st(&windows, Product { passes: 1.0, ..q2 }), loads),
                    with_copy(on_windows.unmqr("unmtr_he2hb", q1, windows.imbalance()), 1.0),
                ]
            }
        }
    }

    /// The traffic of sending all reflectors of the chase away from the ranks that made them.
    pub(super) fn leaving_makers(&self, moves: Moves) -> Traffic {
        let schedule = self.plan.schedule;
        let share = (schedule.largest_share() * moves.members.ranks).min(1.0);
        Traffic { waited: several(moves.ranks()) * share * self.n() * self.n() / 2.0, ..Traffic::default() }
    }

    /// The delay at the start of an all-gather of `len` elements along `span`.
    fn filling_ring(&self, moves: Moves, span: Span, len: f64) -> Traffic {
        let segment = MIN_SEGMENT_BYTES / RING_SEGMENT_DIVISOR / self.precision.size();
        Moves::filling_ring(moves.count(span), len, segment as f64)
    }

    /// The real multiply-adds of one back-transformation. Starting from the identity saves a third of them.
    fn multiply_adds(&self, product: Product) -> f64 {
        self.weight() * self.n() * self.n() * product.columns * if product.is_identity { 2.0 / 3.0 } else { 1.0 }
    }

    /// The cost of applying panels of reflectors, if the busiest rank has `imbalance` times the average work.
    fn unmqr(&self, stage: &'static str, product: Product, imbalance: f64) -> Estimate {
        let Product { rows, cols, columns, passes, is_identity } = product;
        let n = self.n();
        let rows_of_a = self.rows_of_a();
        let width = unmqr_width(self.place, self.tuning, rows, cols) as f64;
        let splits_gram = splits_gram(self.precision, self.machine, rows);
        let traffic = |moves: Moves| {
            let along_rows = moves.along_rows(width / rows_of_a.block as f64);
            let spread = match cols.span {
                Span::All => Traffic::even(1.0 - 1.0 / moves.ranks()),
                _ if rows.matches(&rows_of_a) => along_rows,
                _ => {
                    let senders = (rows_of_a.procs * (width as usize).div_ceil(rows_of_a.block)) as f64;
                    // A rank gets its rows from the other ranks of its process column, once for each panel.
                    let rounds = (moves.count(rows.span) - 1.0) / (width * n / 2.0);
                    Traffic { waited: along_rows.waited * imbalance, rounds, ..along_rows } + moves.through(senders)
                }
            };
            let gram = Moves::summed(moves.count(if splits_gram { Span::All } else { rows.span }));
            let filling = self.filling_ring(moves, cols.span, n * width / 2.0 / moves.count(rows.span)) * (n / width);
            let reflectors =
                spread * (n * (n + width) / 2.0) + filling + gram * (n * width) + moves.collectives(4.0 * n / width);
            // Vᴴ Z is summed down the process columns. In the identity, the average panel meets half of the columns.
            let met = if is_identity { columns / 2.0 } else { columns };
            reflectors * passes + Moves::summed(moves.count(rows.span)) * (n * met / moves.count(cols.span))
        };
        self.overlapped(
            stage,
            self.multiply_adds(product),
            WIDE_PRODUCT_FRACTION * self.product_rate() / imbalance,
            &traffic,
        )
    }

    /// The cost of the back-transformation through the band. The model must be on the grid of the `windows`.
    fn unmtr_hb2st(&self, windows: &Windows, product: Product) -> Estimate {
        let n = self.n();
        let Windows { rows, cols, schedule, .. } = *windows;
        // The ranks keep step, so every round takes as long as it does on the busiest.
        let slowness = windows.row_imbalance() * windows.delay();
        let rounds = windows.rounds().max(1) as f64;
        let each = windows.of(0).count() as f64;
        let traffic = |moves: Moves| {
            let takers = moves.count(rows.span);
            // A rank would have made 1 / P of its reflectors itself, if makers and windows were unrelated. But both
            // follow the order of the steps, so the share is larger. The factor is fitted to the message counters.
            let made_here = if takers > 1.0 { 1.0 + 1.0 / each } else { 1.0 } / moves.ranks();
            let gathered = n * (n + schedule.b as f64) / 2.0 / takers * (1.0 - made_here);
            let leaving = self.leaving_makers(moves).waited * (1.0 - 1.0 / takers);
            // A node that has all process rows takes all reflectors, in an even stream.
            let waited = if takers > 1.0 { gathered * slowness + leaving * windows.delay() } else { gathered };
            let reflectors = Traffic { mean: gathered, waited, ..moves.collectives(2.0 * rounds) }
                + self.filling_ring(moves, cols.span, gathered / rounds) * rounds;

            // Of a node's process rows, only the first gets its rows from another node.
            let cols_of_row = product.columns / moves.count(cols.span);
            let mean = windows.rows_taken(product.is_identity) * cols_of_row;
            let loaded = f64::from(windows.slide() && !product.is_identity) * several(moves.ranks()) * n * cols_of_row;
            let waited = (several(takers) * mean * slowness).max(loaded);
            // In each round, a rank passes rows for each of its windows, and gets reflectors from its process column.
            let exchanges = (several(takers) * each + takers - 1.0) * rounds;
            reflectors * product.passes + Traffic { mean, waited, rounds: exchanges }
        };
        let fraction = if self.machine.is_on_host() { HOST_SWEEP_FRACTION } else { GPU_SWEEP_FRACTION };
        let rate = fraction * self.machine.flops / (slowness * cols.imbalance());
        self.overlapped("unmtr_hb2st", self.multiply_adds(product), rate, &traffic)
    }
}

/// The matrix that a back-transformation multiplies.
#[derive(Clone, Copy)]
struct Product {
    rows: Axis,
    cols: Axis,
    /// The number of columns, including those of Q that do not fit in Z.
    columns: f64,
    /// The number of parts in which the columns are multiplied. Each part needs all reflectors.
    passes: f64,
    /// Whether the matrix starts as the identity.
    is_identity: bool,
}
