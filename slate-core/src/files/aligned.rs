//! Writes the ranks' adjacent byte ranges of a file, in such a way that no two ranks write to the same page.
//!
//! An NFS client may widen a write to the whole page, and would then overwrite a neighbour's bytes with stale ones. So
//! the file is divided into aligned units. The rank that has a unit's first byte writes all of it, and the following
//! ranks send that rank their parts.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::comm::Comm;
use crate::layout::{intersect, panels};

/// The size of a unit in bytes. It is a multiple of every page size, and of the largest group of pages that Linux
/// caches as one.
const UNIT: usize = 2 << 20;

/// Writes this rank's `byte_range` of `file`. `bytes` must return the contents of any part of that range. The ranks'
/// nonempty ranges must follow each other without gaps, from the start of the file. Collective.
pub(super) fn write(
    all: &Comm,
    file: &File,
    byte_range: Range<usize>,
    bytes: impl Fn(Range<usize>) -> Vec<u8>,
) -> io::Result<()> {
    let byte_ranges =
        Vec::from_iter(all.collect(&[byte_range.start, byte_range.end]).chunks(2).map(|ends| ends[0]..ends[1]));
    let written =
        |byte_range: &Range<usize>| byte_range.start.next_multiple_of(UNIT)..byte_range.end.next_multiple_of(UNIT);
    let parts = |part_of: &dyn Fn(&Range<usize>) -> Range<usize>| {
        let others =
            byte_ranges.iter().map(part_of).enumerate().filter(|(rank, part)| *rank != all.rank() && !part.is_empty());
        Vec::from_iter(others)
    };
    let outgoing = Vec::from_iter(
        parts(&|other| intersect(&byte_range, &written(other))).into_iter().map(|(rank, part)| (rank, bytes(part))),
    );
    let mut incoming = Vec::from_iter(
        parts(&|other| intersect(other, &written(&byte_range)))
            .into_iter()
            .map(|(rank, part)| (rank, vec![0; part.len()])),
    );
    all.send_and_receive(
        outgoing.iter().map(|(rank, part)| (*rank, &part[..])),
        incoming.iter_mut().map(|(rank, part)| (*rank, &mut part[..])),
    );

    for unit in panels(intersect(&byte_range, &written(&byte_range)), UNIT) {
        let mut whole = bytes(unit.clone());
        if unit.end == byte_range.end {
            whole.extend(incoming.iter().flat_map(|(_, part)| part));
        }
        file.write_all_at(&whole, unit.start as u64)?;
    }
    Ok(())
}
