//! Chooses the ranks that factor a QR panel.

use crate::context::Machine;
use crate::layout::{Axis, Place, Span};
use crate::scalar::Precision;
use crate::tuning::Tuning;
use crate::tuning::model::TSQR_FRACTION;

/// How the rows of a panel are divided among ranks for its factorization.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::algorithms) enum Slicing {
    /// The panel is redistributed to this many ranks, in slices of equal height.
    Even(usize),
    /// The process column that owns the panel factors it without redistribution.
    InPlace,
}

impl Slicing {
    /// Returns the slicing that is estimated to be faster, for a panel with these `rows` and `b` columns.
    pub fn choose(precision: Precision, place: Place, tuning: Tuning, machine: Machine, rows: Axis, b: usize) -> Self {
        let even = Self::even_count(place, tuning, rows.len, b);
        let below = rows.sub(b.min(rows.len)..rows.len);
        if rows.procs == 1 || (0..rows.procs).any(|owner| below.before(below.len, owner) < b) {
            return Self::Even(even);
        }
        // `work` and `moving` are seconds per element. TSQR does twice the arithmetic of a factorization on a single
        // rank.
        let [p, slices] = [rows.procs, even].map(|count| count as f64);
        let work = 2.0 * (b * precision.components().pow(2)) as f64 / (TSQR_FRACTION * machine.flops);
        let moving = precision.size() as f64 / machine.network.bandwidth * (1.0 / slices + 1.0 / slices.min(p));
        let saved = (slices.min(2.0) * work / slices + moving - 2.0 * work / p) * (rows.len * b) as f64;
        // Compared with a single slice, TSQR in place also needs four more transfers and a second factorization.
        let waits = if even == 1 { 4.0 * machine.network.latency + machine.panel_delay() } else { 0.0 };
        if saved > waits { Self::InPlace } else { Self::Even(even) }
    }

    /// Returns the number of equal slices for a panel of `m` rows and `b` columns. The count is limited so that the
    /// stack of the slices' R factors is no taller than one slice.
    pub fn even_count(place: Place, tuning: Tuning, m: usize, b: usize) -> usize {
        let count = place.count(Span::All).min(m / tuning.tsqr_rows).min((m / b).isqrt());
        if count == 2 && m < tuning.tall_panel { 1 } else { count.max(1) }
    }
}
