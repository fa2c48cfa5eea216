//! Tracks which buffers of the simulated device hold valid data.
//!
//! The upper bits of a device address are a tag, the *name* of the allocation or workspace buffer that the address was
//! derived from. A tagged address faults if the host dereferences it. A buffer becomes dead when another buffer that
//! shares its memory is written. It becomes live again when it is itself overwritten.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::device::Access;
use crate::layout::{Block, HostBlock, intersect};

const ADDRESS_BITS: u32 = 48;
const MOST_NAMES: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// A whole allocation. The buffers within it have names of their own.
    Allocation,
    /// Neither the buffer nor any buffer that shares its memory has been written.
    Fresh,
    /// The buffer is the one that last wrote its memory.
    Live,
    /// Another buffer has written the memory since, so this one must be overwritten before it is read.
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

    /// Forgets an allocation and its buffers, and returns its untagged address.
    pub fn freed(&mut self, start: *mut u8, bytes: usize) -> *mut u8 {
        let start = unnamed(start);
        let is_within = |range: &Range<usize>| start.addr() <= range.start && range.end <= start.addr() + bytes;
        self.named.retain(|_, buffer| !is_within(&buffer.addresses));
        start
    }

    /// Checks an access to `block`, and replaces the block's address by the untagged one. If the access makes a dead
    /// buffer live again, that whole buffer is returned, since the rest of its contents are stale.
    pub fn touch<T>(&mut self, block: &mut Block<T>, access: Access) -> Option<HostBlock<u8>> {
        let name = block.ptr().addr() >> ADDRESS_BITS;
        assert!(name != 0, "a host address reached the device");
        // SAFETY: this removes the tag that `add` put on the address.
        *block = unsafe { block.moved_to_host(unnamed(block.ptr())) };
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
        // SAFETY: these are the addresses of the live buffer that contains the block.
        (state == State::Dead).then(|| unsafe {
            HostBlock::from_raw(block.ptr().cast::<u8>().with_addr(addresses.start), addresses.len(), 1, 0)
        })
    }

    fn add(&mut self, start: *mut u8, bytes: usize, state: State) -> *mut u8 {
        // Names are reused as late as possible, so that a block that outlives its memory is detected.
        let mut names = (self.latest + 1..MOST_NAMES).chain(1..=self.latest);
        self.latest = names.find(|name| !self.named.contains_key(name)).expect("a name is free");
        self.named.insert(self.latest, Buffer { addresses: start.addr()..start.addr() + bytes, state });
        start.map_addr(|address| address | (self.latest << ADDRESS_BITS))
    }
}
