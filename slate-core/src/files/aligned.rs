//! Writes the ranks' adjacent stretches of a file so that no two ranks write within one page.
//!
//! An NFS client may widen a write to the whole page, and would then put stale bytes over a neighbour's. So each unit of the file is
//! written by the rank that has its first byte, and the ranks after that one send it their parts.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::comm::{Comm, Pending};
use crate::layout::{intersect, panels};

/// The bytes of a unit: a multiple of any page, and of the largest group of pages that Linux caches as one.
const UNIT: usize = 2 << 20;

/// Writes this rank's `stretch` of the `file`. `bytes` gives any part of it. The stretches that are not empty follow each other without
/// a gap, from the file's start. Collective.
pub(super) fn write(
    all: &Comm,
    file: &File,
    stretch: Range<usize>,
    bytes: impl Fn(Range<usize>) -> Vec<u8>,
) -> io::Result<()> {
    let stretches = Vec::from_iter(all.collect(&[stretch.start, stretch.end]).chunks(2).map(|ends| ends[0]..ends[1]));
    let written = |stretch: &Range<usize>| stretch.start.next_multiple_of(UNIT)..stretch.end.next_multiple_of(UNIT);
    let parts = |part_of: &dyn Fn(&Range<usize>) -> Range<usize>| {
        let others =
            stretches.iter().map(part_of).enumerate().filter(|(rank, part)| *rank != all.rank() && !part.is_empty());
        Vec::from_iter(others)
    };
    let given = Vec::from_iter(
        parts(&|other| intersect(&stretch, &written(other))).into_iter().map(|(rank, part)| (rank, bytes(part))),
    );
    let mut taken = Vec::from_iter(
        parts(&|other| intersect(other, &written(&stretch)))
            .into_iter()
            .map(|(rank, part)| (rank, vec![0; part.len()])),
    );
    let receives = taken.iter_mut().map(|(rank, part)| all.receive(part, *rank));
    Pending::from_iter(receives.chain(given.iter().map(|(rank, part)| all.send(part, *rank)))).wait();

    for unit in panels(intersect(&stretch, &written(&stretch)), UNIT) {
        let mut whole = bytes(unit.clone());
        if unit.end == stretch.end {
            whole.extend(taken.iter().flat_map(|(_, part)| part));
        }
        file.write_all_at(&whole, unit.start as u64)?;
    }
    Ok(())
}
