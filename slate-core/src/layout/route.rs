//! Index maps between two distributions of one dimension: what each rank sends, receives and keeps.

use std::ops::Range;

use super::{Axis, intersect};

/// `len` consecutive indices that move from `from` on to `to` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first index in the source.
    pub from: usize,
    /// The first index in the destination.
    pub to: usize,
    /// How many indices.
    pub len: usize,
}

/// The side of a map between a rank's storage and a message that the storage is on.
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

/// An index map, as runs.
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

    /// The map back.
    pub(crate) fn reversed(&self) -> Self {
        Self { runs: self.runs.iter().map(|run| Run { from: run.to, to: run.from, ..*run }).collect(), len: self.len }
    }

    /// The map for a `range` of its message, as a message of its own.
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

    /// From the first to the last index on one `side`, where they ascend.
    pub(crate) fn extent(&self, side: Side) -> Range<usize> {
        self.runs.first().zip(self.runs.last()).map_or(0..0, |(first, last)| first.on(side).start..last.on(side).end)
    }

    /// How many indices on one `side` are under `end`.
    pub(crate) fn count_before(&self, end: usize, side: Side) -> usize {
        self.runs.iter().map(|run| intersect(&run.on(side), &(0..end)).len()).sum()
    }

    /// How many indices are mapped.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no index is.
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

    /// The owner of the `k`th index, where it stores it, and how many follow it there.
    fn locate(&self, k: usize) -> (usize, usize, usize) {
        let (i, run) = self.picks.map_or_else(|| (k, self.axis.run(k)), |picks| (picks[k], 1));
        let owner = self.axis.owner(i);
        (owner, self.axis.before(i, owner), run)
    }
}

/// This rank's part in moving one stretch of a dimension.
pub(crate) struct Route {
    /// For each owner of the destination: from our storage to the message for it.
    pub sent: Vec<Runs>,
    /// For each owner of the source: from its message to our storage.
    pub received: Vec<Runs>,
    /// From our storage to our storage.
    pub kept: Runs,
    /// The most indices that any owner has.
    pub longest: Ends,
}

/// A count for each end of a transfer.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub source: usize,
    pub destination: usize,
}

/// Cuts a dimension into stretches in which no owner has more than `limits` indices of the source and
/// of the destination. All ranks cut alike.
pub(crate) fn routes(from: Line<'_>, to: Line<'_>, limits: Ends) -> Vec<Route> {
    assert_eq!(from.len(), to.len(), "a transfer keeps the shape");
    let mut all = Vec::new();
    let mut k = 0;
    while k < from.len() {
        let mut sent = vec![Runs::default(); to.axis.procs];
        let mut received = vec![Runs::default(); from.axis.procs];
        let mut kept = Runs::default();
        let mut given = vec![0; from.axis.procs];
        let mut taken = vec![0; to.axis.procs];
        while k < from.len() {
            let (giver, at_giver, giver_run) = from.locate(k);
            let (taker, at_taker, taker_run) = to.locate(k);
            let room = (limits.source - given[giver]).min(limits.destination - taken[taker]);
            let len = giver_run.min(taker_run).min(room);
            if len == 0 {
                break;
            }
            if giver == from.axis.me {
                let packed = sent[taker].len();
                sent[taker].push(at_giver, packed, len);
            }
            if taker == to.axis.me {
                let packed = received[giver].len();
                received[giver].push(packed, at_taker, len);
            }
            if giver == from.axis.me && taker == to.axis.me {
                kept.push(at_giver, at_taker, len);
            }
            given[giver] += len;
            taken[taker] += len;
            k += len;
        }
        let [source, destination] = [given, taken].map(|counts| counts.into_iter().max().unwrap_or(0));
        all.push(Route { sent, received, kept, longest: Ends { source, destination } });
    }
    all
}
