//! The costs of what follows from the tridiagonal matrix.

use super::super::plan::{VectorPlan, Way};
use super::super::tridiagonal::SECULAR_WORK;
use super::traffic::{Moves, Traffic, several};
use super::{Estimate, Model, WIDE_PRODUCTS};
use crate::algorithms::qr::unmqr_width;
use crate::layout::Span;
use crate::scalar::{Scalar, components};

/// The share of gemm's rate that each kind of work reaches, as measured on the host.
const SECULAR: f64 = 0.05;
const MULTIPOLE: f64 = 0.55;

/// Multiply-adds that take as long as the divisions for one row and one eigenvalue in bisection.
const BISECTION: f64 = 375.0;

impl<T: Scalar> Model<T> {
    pub(super) fn stebz(&self) -> Estimate {
        let n = self.n();
        self.estimate("stebz", BISECTION * n * n, self.machine.host_flops, self.gathered(n, 1.0))
    }

    pub(super) fn stedc(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let tree = plan.basis.shape.tree;
        let levels = tree.depth as f64;
        // Every rank gets the leaves' pairs, and six doubles for each root.
        let traffic = self.gathered(n * (tree.order(tree.depth) as f64 + 1.0 + 6.0 * levels), 3.0 * levels + 2.0);
        self.estimate("stedc", SECULAR_WORK * 2.0 * n * n, SECULAR * self.machine.host_flops, traffic)
    }

    /// Every rank gets so many `doubles`, in some `collectives`.
    fn gathered(&self, doubles: f64, collectives: f64) -> Traffic {
        let moves = self.moves();
        Traffic::even(doubles * Self::double() * (1.0 - 1.0 / moves.ranks())) + moves.collectives(collectives)
    }

    pub(super) fn multipole(&self, plan: &VectorPlan) -> Estimate {
        let n = self.n();
        let k = plan.cols.len as f64;
        let parts = components::<T>() as f64;
        // Columns are real when they leave the rank that found them. Rows go there, and come back.
        let (real_rows, moved, sharers) = match plan.way {
            Way::Columns => (k, n * k / parts, plan.rows.procs),
            Way::Rows => (parts * n, n * (n + k), plan.cols.procs),
        };
        let traffic = Traffic::even(moved * (1.0 - 1.0 / sharers as f64) / self.ranks() as f64);
        self.estimate("multipole", real_rows * n * plan.basis.work(), MULTIPOLE * self.machine.flops, traffic)
    }

    pub(super) fn way_back(&self, plan: &VectorPlan) -> Vec<Estimate> {
        let n = self.n();
        let moves = self.moves();
        let is_formed = plan.way == Way::Rows;
        let columns = (plan.cols.len + plan.rest.len) as f64;
        let whole = Self::weight() * n * n * columns;
        // The stage that starts from the identity does two thirds of the work, on half of the columns on average.
        let (first, met) = if is_formed { (whole * 2.0 / 3.0, 0.5) } else { (whole, 1.0) };
        let passes = if plan.rest.len > 0 { 2.0 } else { 1.0 };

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
        let in_panels = WIDE_PRODUCTS * self.product_rate();
        let Some(slabs) = plan.slabs else {
            return vec![self.estimate("unmtr", first, in_panels, reflectors + projections * met)];
        };

        // Unless Z is the one slab, the slabs go to it, and if it is given they also come from it.
        let copies = if plan.rows.procs == 1 { 0.0 } else { 2.0 - f64::from(is_formed) };
        // The reflectors first leave the ranks that made them, of which the first has about twice its share.
        let waited = slabs.received() * slabs.imbalance() + several(slabs.rows.procs as f64) * n * n / moves.ranks();
        let stream = Traffic { mean: slabs.received(), waited, ..moves.collectives(2.0 * slabs.duration() as f64) };
        let streamed = stream * passes + moves.dealt_anew() * (copies * n * columns);
        vec![
            self.estimate("unmtr_hb2st", first, slabs.rate(self.machine), streamed),
            self.estimate("unmtr_he2hb", whole, in_panels, reflectors + projections),
        ]
    }
}
