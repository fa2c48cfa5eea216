//! Which ranks factor a panel of QR.

use crate::context::Machine;
use crate::device::Tuning;
use crate::layout::{Axis, Place, Span};
use crate::scalar::{Scalar, components};

/// The share of gemm's rate at which a slice is factored, and its Q formed.
const SHARE_OF_GEMM: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::algorithms) enum Slicing {
    /// So many ranks get an even slice each.
    Even(usize),
    /// The process column that has the panel factors it where it lies.
    InPlace,
}

impl Slicing {
    /// The faster way for a panel of these `rows` and `b` columns.
    pub fn choose<T: Scalar>(place: Place, tuning: Tuning, machine: Machine, rows: Axis, b: usize) -> Self {
        let even = Self::even_count(place, tuning, rows.len, b);
        let below = rows.sub(b.min(rows.len)..rows.len);
        if rows.procs == 1 || (0..rows.procs).any(|owner| below.before(below.len, owner) < b) {
            return Self::Even(even);
        }
        // For each element. TSQR does twice the work of a single slice.
        let [p, slices] = [rows.procs, even].map(|count| count as f64);
        let work = 2.0 * (b * components::<T>().pow(2)) as f64 / (SHARE_OF_GEMM * machine.flops);
        let moving = size_of::<T>() as f64 / machine.network * (1.0 / slices + 1.0 / slices.min(p));
        let saved = (slices.min(2.0) * work / slices + moving - 2.0 * work / p) * (rows.len * b) as f64;
        // Beside a single slice, it also takes four more transfers, and a second factorization.
        let waits = if even == 1 { 4.0 * machine.latency + machine.panel_delay() } else { 0.0 };
        if saved > waits { Self::InPlace } else { Self::Even(even) }
    }

    /// How many even slices a panel of `m` rows makes. The stack of their triangles is no taller than one of them.
    pub fn even_count(place: Place, tuning: Tuning, m: usize, b: usize) -> usize {
        let count = place.count(Span::All).min(m / tuning.tsqr_rows).min((m / b).isqrt());
        if count == 2 && m < tuning.tall_panel { 1 } else { count.max(1) }
    }
}
