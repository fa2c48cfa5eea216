//! Tearing: writes a tridiagonal matrix as two independent halves plus a rank-one matrix.
//!
//! ```text
//!   | a  e |   | a - above            |   | above  e     |
//!   | e  b | = |            b - below | + | e      below |      with above below = e²
//! ```
//!
//! The usual choice, `above = below = |e|`, would swamp the smaller of a and b in a steeply graded matrix. Here `above`
//! and `below` are the same fraction of `|a|` and `|b|`, within the limits that `Tear::new` sets.

use super::Tridiagonal;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tear {
    pub above: f64,
    pub below: f64,
    /// The off-diagonal element e.
    pub coupling: f64,
}

impl Tear {
    /// Returns the tear between rows `row - 1` and `row` of an equilibrated matrix. A diagonal element smaller than
    /// `floor` counts as `floor`.
    pub fn new(t: &Tridiagonal, row: usize, floor: f64) -> Self {
        let coupling = t.off_diagonal[row - 1];
        let [a, b] = [row - 1, row].map(|i| t.diagonal[i].abs().max(floor));
        let (large, small) = if a > b { (a, b) } else { (b, a) };
        // The ratio is limited so that the larger part is at most `max(large, |e|)`. The norm then does not
        // grow.
        let ratio = (large / small).sqrt().min(large / coupling.abs()).max(1.0);
        let (of_large, of_small) = (coupling.abs() * ratio, coupling.abs() / ratio);
        if a > b {
            Self { above: of_large, below: of_small, coupling }
        } else {
            Self { above: of_small, below: of_large, coupling }
        }
    }

    /// Returns rho, where the rank-one matrix is `rho v vᵀ` for a unit vector v.
    pub fn rho(&self) -> f64 {
        self.above + self.below
    }

    /// Returns the two nonzero elements of the unit vector v, or zeros if the coupling is zero.
    pub fn vector(&self) -> [f64; 2] {
        if self.coupling == 0.0 {
            return [0.0; 2];
        }
        [(self.above / self.rho()).sqrt(), (self.below / self.rho()).sqrt().copysign(self.coupling)]
    }
}
