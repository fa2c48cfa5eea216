//! How long messages are split and paced, to suit the network's speed.

use crate::tuning::messages::{MAX_SEGMENT_BYTES, MIN_SEGMENT_BYTES, POLLING_INTERVAL, SEGMENT_LATENCIES};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// The length of the segments into which a long message is split.
    pub(super) segment_bytes: usize,
    /// How far a rank may send ahead of what it has received. The link stays busy with this much while the rank
    /// computes.
    pub(super) ahead_bytes: usize,
}

impl Pace {
    /// The pace for a network of unknown speed, which suits the slowest.
    pub(super) const CAUTIOUS: Self = Self { segment_bytes: MIN_SEGMENT_BYTES, ahead_bytes: MIN_SEGMENT_BYTES };

    /// The pace for a link with this `bandwidth` in bytes a second, and this `latency` in seconds.
    pub fn for_link(bandwidth: f64, latency: f64) -> Self {
        let segment_bytes =
            ((SEGMENT_LATENCIES * latency * bandwidth) as usize).clamp(MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES);
        Self { segment_bytes, ahead_bytes: ((POLLING_INTERVAL * bandwidth) as usize).max(segment_bytes) }
    }
}
