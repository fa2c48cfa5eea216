//! The costs of the stages that a generalized problem has around the standard one.

use super::traffic::Traffic;
use super::{Estimate, Model, NARROW_PRODUCTS, TRIANGLE, WIDE_PRODUCTS};
use crate::scalar::Scalar;

impl<T: Scalar> Model<T> {
    /// The `standard` problem's stages among those of `A x = λ B x`, for so many `vectors`.
    pub fn generalized(&self, standard: Vec<Estimate>, vectors: usize) -> Vec<Estimate> {
        let n = self.n();
        let k = vectors as f64;
        let moves = self.moves();
        let width = self.tuning.factored_panel(self.place, self.plan.schedule.n).min(self.plan.schedule.n) as f64;
        let triangle = n * (n - width) / 2.0;
        let from_panel = moves.along_rows((width / self.rows_of_a().block as f64).ceil());
        let each_step = |collectives: f64, blocks: f64| {
            (moves.collectives(collectives) + moves.broadcast() * (blocks * TRIANGLE * width * width)) * (n / width)
        };
        let stage = |name: &'static str, columns: f64, share: f64, traffic: Traffic| {
            self.estimate(name, Self::weight() * n * n * columns / 2.0, share * self.product_rate(), traffic)
        };

        // L21 is shared out, solved, gathered along the process rows and turned.
        let potrf = (moves.dealt_anew() + moves.within_rows() + moves.turned()) * triangle + each_step(4.0, 1.0);
        // L21 and W go to the process rows and columns, and A10 to the columns.
        let shared_out = (moves.dealt_anew() + moves.within_rows()) * 2.0;
        let hegst = (from_panel + shared_out + moves.turned() * 2.0) * triangle + each_step(8.0, 2.0);
        let trsm = (from_panel + moves.dealt_anew()) * triangle
            + (moves.dealt_anew() + moves.turned()) * (n * k)
            + each_step(4.0, 1.0);
        let before = [stage("potrf", n / 3.0, NARROW_PRODUCTS, potrf), stage("hegst", n, NARROW_PRODUCTS, hegst)];
        let after = (vectors > 0).then(|| stage("trsm", k, WIDE_PRODUCTS, trsm));
        before.into_iter().chain(standard).chain(after).collect()
    }
}
