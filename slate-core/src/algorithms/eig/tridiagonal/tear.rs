//! Splits a tridiagonal matrix in two, at the price of a change of rank one.
//!
//! ```text
//!   | a  e |   | a - above            |   | above  e     |
//!   | e  b | = |            b - below | + | e      below |      with above below = e²
//! ```
//!
//! The usual choice, `above = below = |e|`, would swamp the smaller of a and b in a steeply graded matrix. Here each gives up
//! the same share of itself.

use super::Tridiagonal;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tear {
    pub above: f64,
    pub below: f64,
    /// The element e.
    pub coupling: f64,
}

impl Tear {
    /// The one before `row` of an equilibrated matrix.
    pub fn new(t: &Tridiagonal, row: usize, floor: f64) -> Self {
        let coupling = t.off_diagonal[row - 1];
        let [a, b] = [row - 1, row].map(|i| t.diagonal[i].abs().max(floor));
        let (large, small) = if a > b { (a, b) } else { (b, a) };
        // The larger part stays within the elements around it, so the norm does not grow.
        let ratio = (large / small).sqrt().min(large / coupling.abs()).max(1.0);
        let (of_large, of_small) = (coupling.abs() * ratio, coupling.abs() / ratio);
        if a > b {
            Self { above: of_large, below: of_small, coupling }
        } else {
            Self { above: of_small, below: of_large, coupling }
        }
    }

    /// The change is `rho v vᵀ` for a unit vector v.
    pub fn rho(&self) -> f64 {
        self.above + self.below
    }

    /// The two elements of v.
    pub fn vector(&self) -> [f64; 2] {
        if self.coupling == 0.0 {
            return [0.0; 2];
        }
        [(self.above / self.rho()).sqrt(), (self.below / self.rho()).sqrt().copysign(self.coupling)]
    }
}
