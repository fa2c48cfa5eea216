//! The costs of the stages that solve the tridiagonal matrix and transform its vectors back.

use super::super::plan::{VectorMethod, VectorPlan};
use super::traffic::{Moves, Traffic, several};
use super::{Estimate, Model};
use crate::algorithms::qr::unmqr_width;
use crate::layout::Span;
use crate::tuning::model::{
    BISECTION_MULTIPLY_ADDS, MULTIPOLE_FRACTION, SECULAR_FRACTION, SECULAR_MULTIPLY_ADDS, WIDE_PRODUCT_FRACTION,
};

impl Model {
    pub(super) fn stebz(&self) -> Estimate {
        let n = self.n();
        self.estimate("stebz", BISECTION_MULTIPLY_ADDS * n * n, self.machine.host_flops, self.gathered(n, 1.0))
    }

    pub(super) fn stedc(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let tree = plan.multipole.shape.tree;
        let levels = tree.depth as f64;
        // Every rank gets the leaves' pairs, and six doubles for each root.
        let traffic = self.gathered(n * (tree.order(tree.depth) as f64 + 1.0 + 6.0 * levels), 3.0 * levels + 2.0);
        self.estimate("stedc", SECULAR_MULTIPLY_ADDS * 2.0 * n * n, SECULAR_FRACTION * self.machine.host_flops, traffic)
    }

    /// The traffic when every rank receives this many `doubles`, in this many `collectives`.
    fn gathered(&self, doubles: f64, collectives: f64) -> Traffic {
        let moves = self.moves();
        Traffic::even(doubles * self.double() * (1.0 - 1.0 / moves.ranks())) + moves.collectives(collectives)
    }

    pub(super) fn multipole(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let k = plan.cols.len as f64;
        let parts = self.precision.components() as f64;
        // Columns of Z_T are real, and move once. Rows of Q move to the rank that multiplies them, and back.
        let (real_rows, moved, sharers) = match plan.method {
            VectorMethod::ApplyQ => (k, n * k / parts, plan.rows.procs),
            VectorMethod::FormQ => (parts * n, n * (n + k), plan.cols.procs),
        };
        let traffic = Traffic::even(moved * (1.0 - 1.0 / sharers as f64) / self.ranks() as f64);
        self.estimate(
            "multipole",
            real_rows * n * plan.multipole.work(),
            MULTIPOLE_FRACTION * self.machine.flops,
            traffic,
        )
    }

    pub(super) fn back_transform(&self, plan: &VectorPlan) -> Vec<Estimate> {
        let n = self.n();
        let moves = self.moves();
        let is_formed = plan.method == VectorMethod::FormQ;
        let columns = (plan.cols.len + plan.rest_of_q.len) as f64;
        let whole = self.weight() * n * n * columns;
        // The stage that starts from the identity does two thirds of the work, on half of the columns on average.
        let (first, met) = if is_formed { (whole * 2.0 / 3.0, 0.5) } else { (whole, 1.0) };
        let passes = if plan.rest_of_q.len > 0 { 2.0 } else { 1.0 };

        let rows_of_a = self.rows_of_a();
        let width = unmqr_width(self.place, self.tuning, plan.rows, plan.cols) as f64;
        let along_rows = moves.along_rows(width / rows_of_a.block as f64);
        let spread = match plan.cols.span {
            Span::All => Traffic::even(1.0 - 1.0 / moves.ranks()),
            _ if plan.rows.matches(&rows_of_a) => along_rows,
            _ => along_rows + moves.through(moves.p),
        };
        // Vᴴ V is summed over all ranks, and Vᴴ Z down the process columns.
        let panels = spread * (n * (n + width) / 2.0) + Moves::summed(moves.ranks()) * (n * width);
        let reflectors = (panels + moves.collectives(4.0 * n / width)) * passes;
        let projections = Moves::summed(plan.rows.procs as f64) * (n * columns / plan.cols.procs as f64);
        let in_panels = WIDE_PRODUCT_FRACTION * self.product_rate();
        let Some(slabs) = plan.slabs else {
            return vec![self.estimate("unmtr", first, in_panels, reflectors + projections * met)];
        };

        // Unless Z itself is the only slab, the slabs are copied to Z. If Q is not formed, they are also copied from Z.
        let copies = if plan.rows.procs == 1 { 0.0 } else { 2.0 - f64::from(is_formed) };
        // The reflectors first leave the ranks that made them, of which the first has about twice its share.
        let waited = slabs.received() * slabs.imbalance() + several(slabs.rows.procs as f64) * n * n / moves.ranks();
        let stream = Traffic { mean: slabs.received(), waited, ..moves.collectives(2.0 * slabs.duration() as f64) };
        let streamed = stream * passes + moves.redistributed() * (copies * n * columns);
        vec![
            self.estimate("unmtr_hb2st", first, slabs.rate(self.machine), streamed),
            self.estimate("unmtr_he2hb", whole, in_panels, reflectors + projections),
        ]
    }
}
