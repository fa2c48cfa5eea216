//! Checks that the two sides of an overlap do not race: neither writes what the other uses.

use std::ops::Range;

use crate::device::Access;
use crate::layout::Block;

/// A set of addresses, stored as ranges.
#[derive(Default)]
struct Addresses(Vec<Range<usize>>);

impl Addresses {
    /// Sorts and merges the ranges, as [`Addresses::meets`] requires.
    fn join(&mut self) {
        self.0.sort_by_key(|range| range.start);
        self.0.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
    }

    fn meets(&self, range: &Range<usize>) -> bool {
        self.0.get(self.0.partition_point(|own| own.end <= range.start)).is_some_and(|own| own.start < range.end)
    }
}

/// The addresses that the bulk of an overlap has read and written.
#[derive(Default)]
pub(super) struct Overlap {
    read: Addresses,
    written: Addresses,
    has_bulk_ended: bool,
}

impl Overlap {
    pub fn is_in_bulk(&self) -> bool {
        !self.has_bulk_ended
    }

    pub fn end_bulk(&mut self) {
        self.read.join();
        self.written.join();
        self.has_bulk_ended = true;
    }

    /// Records an access by the bulk, or checks an access by the critical path. Masks are ignored, so the whole
    /// rectangles must be disjoint.
    pub fn touch(&mut self, block: Block<u8>, access: Access) {
        let mut columns =
            (0..block.cols()).map(|j| block.col_range(j..j + 1).extent()).filter(|column| !column.is_empty());
        if self.is_in_bulk() {
            return if access == Access::Read { &mut self.read } else { &mut self.written }.0.extend(columns);
        }
        let races =
            columns.any(|column| self.written.meets(&column) || (access != Access::Read && self.read.meets(&column)));
        assert!(!races, "the two sides of an overlap use the same elements, and one writes them");
    }
}
