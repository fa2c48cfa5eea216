//! The costs of the stages that a generalized problem has around the standard one.

use super::traffic::{Moves, Traffic};
use super::{Estimate, Model};
use crate::tuning::model::{NARROW_PRODUCT_FRACTION, TRIANGLE_SHARE, WIDE_PRODUCT_FRACTION};

impl Model {
    /// The stages of `A x = λ B x` with this many `vectors`, given the stages of the `standard` problem within it.
    pub fn generalized(&self, standard: Vec<Estimate>, vectors: usize) -> Vec<Estimate> {
        let n = self.n();
        let k = vectors as f64;
        let width =
            self.tuning.factorization_panel_for(self.place, self.plan.schedule.n).min(self.plan.schedule.n) as f64;
        let triangle = n * (n - width) / 2.0;
        let from_panel = |moves: Moves| moves.along_rows((width / self.rows_of_a().block as f64).ceil());
        let each_step = |moves: Moves, collectives: f64, blocks: f64| {
            (moves.collectives(collectives) + moves.broadcast() * (blocks * TRIANGLE_SHARE * width * width))
                * (n / width)
        };
        let stage = |name: &'static str, columns: f64, share: f64, traffic: &dyn Fn(Moves) -> Traffic| {
            self.estimate(name, self.weight() * n * n * columns / 2.0, share * self.product_rate(), traffic)
        };

        // L21 is distributed over all ranks, solved, gathered along the process rows, and sent to the process columns.
        let potrf = |moves: Moves| {
            (moves.redistributed() + moves.within_rows() + moves.transposed()) * triangle + each_step(moves, 4.0, 1.0)
        };
        // L21 and W go to the process rows and columns, and A10 to the columns.
        let hegst = |moves: Moves| {
            let shared_out = (moves.redistributed() + moves.within_rows()) * 2.0;
            (from_panel(moves) + shared_out + moves.transposed() * 2.0) * triangle + each_step(moves, 8.0, 2.0)
        };
        let trsm = |moves: Moves| {
            (from_panel(moves) + moves.redistributed()) * triangle
                + (moves.redistributed() + moves.transposed()) * (n * k)
                + each_step(moves, 4.0, 1.0)
        };
        let before = [
            stage("potrf", n / 3.0, NARROW_PRODUCT_FRACTION, &potrf),
            stage("hegst", n, NARROW_PRODUCT_FRACTION, &hegst),
        ];
        let after = (vectors > 0).then(|| stage("trsm", k, WIDE_PRODUCT_FRACTION, &trsm));
        before.into_iter().chain(standard).chain(after).collect()
    }
}
