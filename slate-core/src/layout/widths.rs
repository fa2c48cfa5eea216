//! The widths of panels, and the spare memory. They shrink when many ranks share a small matrix.

use super::{Place, Span};
use crate::tuning::Tuning;
use crate::tuning::algorithms::SPARE_ELEMENTS;

impl Tuning {
    /// The width of a panel of this many `rows` in LU, QR and hegst. These send every rank at least twice as many
    /// square blocks as a Cholesky factorization does, so their panels shrink sooner.
    pub(crate) fn factorization_panel_for(&self, place: Place, rows: usize) -> usize {
        place.panel_width(self.proportionate_panel(rows).min(self.factorization_panel), rows / 2)
    }

    /// The width at which a panel's own work stays a small share of factoring a matrix with this many `rows`.
    fn proportionate_panel(&self, rows: usize) -> usize {
        let unit = self.factorization_panel.div_ceil(4);
        (rows / self.rows_per_panel_column).next_multiple_of(unit).max(2 * unit).min(self.panel)
    }

    /// The width of a panel in the Cholesky factorization of order `n`. Only the triangle of a diagonal block is
    /// broadcast, so the grid allows a panel as wide as for a matrix of order 2n.
    pub(crate) fn cholesky_panel_for(&self, place: Place, n: usize) -> usize {
        place.panel_width(self.proportionate_panel(n), 2 * n)
    }

    /// The width of a panel in the one-stage reduction of order `n`. Each column sends the rows of two panels several
    /// times.
    pub(crate) fn hetrd_panel_for(&self, place: Place, n: usize) -> usize {
        place.panel_width(self.hetrd_panel, n / 4)
    }

    /// The elements of memory that a rank may spend on a faster variant of an eigensolver's stage. The matrices that
    /// they are compared with are A, of order `n`, and two copies of `count` vectors.
    pub(crate) fn spare_elements(&self, place: Place, n: usize, count: usize) -> f64 {
        let matrices = n as f64 * (n + 2 * count) as f64 / place.count(Span::All) as f64;
        matrices * self.spare_memory_percent as f64 / 100.0 + SPARE_ELEMENTS
    }

    /// The number of panels of width `b` that he2hb groups, while its trailing matrix has this many `rows`.
    pub(crate) fn delayed_panels_for(&self, place: Place, rows: usize, b: usize) -> usize {
        let for_one_panel = self.rows_per_delayed_column * (place.p + place.q) * b;
        (rows / for_one_panel.max(1)).clamp(1, self.delayed_panels)
    }

    /// The bandwidth for a matrix of order `n`. Each panel sends a dozen square blocks, mostly through one rank.
    pub(crate) fn band_for(&self, place: Place, n: usize) -> usize {
        place.panel_width(self.band, n / 2).min(n.saturating_sub(1)).max(1)
    }
}
