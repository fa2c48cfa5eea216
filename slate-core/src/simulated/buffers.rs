//! Which buffers of the device are live.
//!
//! The upper bits of an address name the allocation or the workspace's buffer that it was derived from, so no processor accepts
//! it. A buffer dies when another that shares its memory is written, and lives again once it is overwritten itself.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::device::Access;
use crate::layout::{Block, intersect};

const ADDRESS_BITS: u32 = 48;
const MOST_NAMES: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// An allocation, whose buffers have names of their own.
    Allocation,
    /// Neither it nor its memory has been written.
    Fresh,
    Live,
    Dead,
}

struct Buffer {
    addresses: Range<usize>,
    state: State,
}

#[derive(Default)]
pub(super) struct Buffers {
    named: BTreeMap<usize, Buffer>,
    latest: usize,
}

fn unnamed<T>(ptr: *mut T) -> *mut T {
    ptr.map_addr(|address| address % (1 << ADDRESS_BITS))
}

impl Buffers {
    pub fn allocated(&mut self, start: *mut u8, bytes: usize) -> *mut u8 {
        self.add(start, bytes, State::Allocation)
    }

    pub fn name(&mut self, start: *mut u8, bytes: usize) -> *mut u8 {
        self.add(unnamed(start), bytes, State::Fresh)
    }

    /// Forgets an allocation with its buffers, and gives its real address.
    pub fn freed(&mut self, start: *mut u8, bytes: usize) -> *mut u8 {
        let start = unnamed(start);
        let is_within = |range: &Range<usize>| start.addr() <= range.start && range.end <= start.addr() + bytes;
        self.named.retain(|_, buffer| !is_within(&buffer.addresses));
        start
    }

    /// Checks an access to `block`, and gives that its real address. If the access revives a buffer, that is returned: all else
    /// in it is stale.
    pub fn touch<T>(&mut self, block: &mut Block<T>, access: Access) -> Option<Block<u8>> {
        let name = block.ptr().addr() >> ADDRESS_BITS;
        assert!(name != 0, "a host address reached the device");
        // SAFETY: this undoes what `add` did.
        *block = unsafe { block.moved_to(unnamed(block.ptr())) };
        if block.is_empty() {
            return None;
        }
        let buffer = self.named.get_mut(&name).expect("a block is used after its memory was freed");
        let addresses = buffer.addresses.clone();
        assert_eq!(intersect(&block.extent(), &addresses), block.extent(), "a block overruns its buffer");
        let state = buffer.state;
        assert!(
            state != State::Dead || access == Access::Overwrite,
            "a buffer is read after another stage has used its memory"
        );
        if access == Access::Read || matches!(state, State::Allocation | State::Live) {
            return None;
        }

        let sharers = self.named.values_mut().filter(|other| other.state != State::Allocation);
        sharers
            .filter(|other| !intersect(&other.addresses, &addresses).is_empty())
            .for_each(|other| other.state = State::Dead);
        self.named.insert(name, Buffer { addresses: addresses.clone(), state: State::Live });
        // SAFETY: the buffer that the block lies in.
        (state == State::Dead).then(|| unsafe {
            Block::from_raw(block.ptr().cast::<u8>().with_addr(addresses.start), addresses.len(), 1, 0)
        })
    }

    fn add(&mut self, start: *mut u8, bytes: usize, state: State) -> *mut u8 {
        // Names are not used again soon, so that a block that outlives its memory is seen.
        let mut names = (self.latest + 1..MOST_NAMES).chain(1..=self.latest);
        self.latest = names.find(|name| !self.named.contains_key(name)).expect("a name is free");
        self.named.insert(self.latest, Buffer { addresses: start.addr()..start.addr() + bytes, state });
        start.map_addr(|address| address | (self.latest << ADDRESS_BITS))
    }
}
