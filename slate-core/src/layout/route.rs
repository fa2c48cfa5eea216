//! Index maps between two distributions of one dimension: what each rank sends, receives and keeps.

use std::ops::Range;

use super::{Axis, intersect};

/// A run of an index map: it maps `from..from + len` to `to..to + len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first index in the source.
    pub from: usize,
    /// The first index in the destination.
    pub to: usize,
    /// The number of indices.
    pub len: usize,
}

/// One side of an index map. For a map between a rank's storage and a message, it says which side is the storage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    From,
    To,
}

impl Run {
    fn on(&self, side: Side) -> Range<usize> {
        let start = if side == Side::From { self.from } else { self.to };
        start..start + self.len
    }
}

/// An index map, stored as runs of consecutive indices.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    runs: Vec<Run>,
    len: usize,
}

impl Runs {
    /// Maps each of `0..len` to itself.
    pub fn identity(len: usize) -> Self {
        Self { runs: vec![Run { from: 0, to: 0, len }], len }
    }

    /// Maps `picks[k]` to k.
    pub(crate) fn picking(picks: &[usize]) -> Self {
        let mut runs = Self::default();
        picks.iter().enumerate().for_each(|(k, &pick)| runs.push(pick, k, 1));
        runs
    }

    /// Maps k to `places[k]`.
    pub(crate) fn placing(places: &[usize]) -> Self {
        let mut runs = Self::default();
        places.iter().enumerate().for_each(|(k, &place)| runs.push(k, place, 1));
        runs
    }

    /// Maps each index in the `ranges` to itself.
    pub(crate) fn keeping(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut runs = Self::default();
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            runs.push(range.start, range.start, range.len());
        }
        runs
    }

    /// Returns the inverse map.
    pub(crate) fn reversed(&self) -> Self {
        Self { runs: self.runs.iter().map(|run| Run { from: run.to, to: run.from, ..*run }).collect(), len: self.len }
    }

    /// Restricts the map to a `range` of positions in its message, and renumbers those positions from 0. `storage` says
    /// which side of the map is the rank's storage.
    pub(crate) fn part(&self, range: Range<usize>, storage: Side) -> Self {
        let mut part = Self::default();
        let mut start = 0;
        for run in &self.runs {
            let within = intersect(&(start..start + run.len), &range);
            let stored = run.on(storage).start + within.start - start;
            start += run.len;
            match storage {
                _ if within.is_empty() => {}
                Side::From => part.push(stored, part.len, within.len()),
                Side::To => part.push(part.len, stored, within.len()),
            }
        }
        part
    }

    /// Returns the range from the first to the last index on one `side`. The indices on that side must ascend.
    pub(crate) fn extent(&self, side: Side) -> Range<usize> {
        self.runs.first().zip(self.runs.last()).map_or(0..0, |(first, last)| first.on(side).start..last.on(side).end)
    }

    /// Returns how many indices on one `side` are less than `end`.
    pub(crate) fn count_before(&self, end: usize, side: Side) -> usize {
        self.runs.iter().map(|run| intersect(&run.on(side), &(0..end)).len()).sum()
    }

    /// How many indices are mapped.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the map is empty.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The runs.
    pub fn as_slice(&self) -> &[Run] {
        &self.runs
    }

    /// Each mapped index, as (from, to).
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.runs.iter().flat_map(|run| (run.from..run.from + run.len).zip(run.to..))
    }

    fn push(&mut self, from: usize, to: usize, len: usize) {
        self.len += len;
        match self.runs.last_mut() {
            Some(last) if last.from + last.len == from && last.to + last.len == to => last.len += len,
            _ => self.runs.push(Run { from, to, len }),
        }
    }
}

/// The indices of an axis that take part in a transfer: all of them, or those of a list.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub axis: Axis,
    pub picks: Option<&'a [usize]>,
}

impl Line<'_> {
    pub fn len(&self) -> usize {
        self.picks.map_or(self.axis.len, <[usize]>::len)
    }

    /// Returns the owner of the `k`th index, its local index on that owner, and the length of the contiguous run that
    /// starts there.
    fn locate(&self, k: usize) -> (usize, usize, usize) {
        let (i, run) = self.picks.map_or_else(|| (k, self.axis.run(k)), |picks| (picks[k], 1));
        let owner = self.axis.owner(i);
        (owner, self.axis.before(i, owner), run)
    }
}

/// This rank's index maps for moving one segment of a dimension.
pub(crate) struct Route {
    /// For each owner of the destination, the map from our storage to the message for that owner.
    pub sent: Vec<Runs>,
    /// For each owner of the source, the map from that owner's message to our storage.
    pub received: Vec<Runs>,
    /// The map from our source storage to our destination storage, for the indices that stay on this rank.
    pub kept: Runs,
    /// The largest number of this segment's indices that any owner has, in the source and in the destination.
    pub longest: Ends,
}

/// A pair of counts, for the source and the destination of a transfer.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub source: usize,
    pub destination: usize,
}

/// Splits a dimension into segments, and returns this rank's route for each. In a segment, no owner has more indices of
/// the source or of the destination than `limits` allows. All ranks compute the same segments.
pub(crate) fn routes(from: Line<'_>, to: Line<'_>, limits: Ends) -> Vec<Route> {
    assert_eq!(from.len(), to.len(), "a transfer keeps the shape");
    let mut all = Vec::new();
    let mut k = 0;
    while k < from.len() {
        let mut sent = vec![Runs::default(); to.axis.procs];
        let mut received = vec![Runs::default(); from.axis.procs];
        let mut kept = Runs::default();
        let mut source_counts = vec![0; from.axis.procs];
        let mut destination_counts = vec![0; to.axis.procs];
        while k < from.len() {
            let (sender, at_sender, sender_run) = from.locate(k);
            let (receiver, at_receiver, receiver_run) = to.locate(k);
            let capacity =
                (limits.source - source_counts[sender]).min(limits.destination - destination_counts[receiver]);
            let len = sender_run.min(receiver_run).min(capacity);
            if len == 0 {
                break;
            }
            if sender == from.axis.me {
                let packed = sent[receiver].len();
                sent[receiver].push(at_sender, packed, len);
            }
            if receiver == to.axis.me {
                let packed = received[sender].len();
                received[sender].push(packed, at_receiver, len);
            }
            if sender == from.axis.me && receiver == to.axis.me {
                kept.push(at_sender, at_receiver, len);
            }
            source_counts[sender] += len;
            destination_counts[receiver] += len;
            k += len;
        }
        let [source, destination] =
            [source_counts, destination_counts].map(|counts| counts.into_iter().max().unwrap_or(0));
        all.push(Route { sent, received, kept, longest: Ends { source, destination } });
    }
    all
}
