//! Pools of device and pinned memory. Allocating either is slow, and freeing it stalls the whole device.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ptr::{NonNull, null_mut};

use slate_core::device::Memory;

use super::Gpu;
use crate::vendor::Api;
use crate::vendor::shared::OUT_OF_MEMORY;
use crate::vendor::table::{Failure, Pointer, call};

/// Spare blocks hold at most this share of the device's size, so that the program and other ranks have room.
const SPARE_SHARE: usize = 16;
const MOST_SPARE_BLOCKS: usize = 32;

/// This much stays free, or a sixteenth of a small device: the vendors' libraries allocate in mid-routine.
const HEADROOM: usize = 512 << 20;

pub struct Pool {
    most_spare: usize,
    /// The size of each block that is in use or spare.
    sizes: HashMap<NonNull<u8>, usize>,
    /// Oldest first.
    spare: VecDeque<NonNull<u8>>,
}

/// The device's bytes that are free, and all its bytes.
fn free_and_total(api: &Api) -> Result<(usize, usize), Failure> {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: a plain query.
    unsafe { call!(api.runtime.memory, (&mut free, &mut total)) }.map(|()| (free, total))
}

impl Pool {
    /// A pool for each kind of memory.
    pub fn all(api: &Api) -> Result<[RefCell<Self>; 3], Failure> {
        let most_spare = free_and_total(api)?.1 / SPARE_SHARE;
        Ok([(); 3].map(|()| RefCell::new(Self { most_spare, sizes: HashMap::new(), spare: VecDeque::new() })))
    }

    /// The smallest spare block that is large enough, unless it is more than twice that.
    fn reuse(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        let size = |index: &usize| self.sizes[&self.spare[*index]];
        let best =
            (0..self.spare.len()).filter(|index| size(index) >= bytes && size(index) / 2 <= bytes).min_by_key(size)?;
        self.spare.remove(best)
    }

    fn is_overfull(&self) -> bool {
        self.spare.len() > MOST_SPARE_BLOCKS
            || self.spare.iter().map(|block| self.sizes[block]).sum::<usize>() > self.most_spare
    }
}

impl Gpu {
    pub fn take(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        let pool = &mut *self.pools[kind as usize].borrow_mut();
        let fresh = |pool: &mut Pool| {
            let (free, total) = self.must(free_and_total(self.api));
            let fits = kind == Memory::Pinned || bytes.saturating_add(HEADROOM.min(total / 16)) <= free;
            fits.then(|| self.allocate_raw(kind, bytes)).flatten().inspect(|&block| _ = pool.sizes.insert(block, bytes))
        };
        pool.reuse(bytes).or_else(|| fresh(pool)).or_else(|| {
            self.shrink(kind, pool, |_| true);
            fresh(pool)
        })
    }

    /// Device memory can be reused at once, since whatever uses it next is later in the queue.
    pub fn give_back(&self, kind: Memory, block: NonNull<u8>) {
        if kind == Memory::Pinned {
            self.wait_for_lane();
        }
        let pool = &mut *self.pools[kind as usize].borrow_mut();
        if pool.sizes[&block] > pool.most_spare {
            pool.spare.push_front(block)
        } else {
            pool.spare.push_back(block)
        }
        self.shrink(kind, pool, Pool::is_overfull);
    }

    /// Frees spare blocks for as long as `goes_on` says so.
    fn shrink(&self, kind: Memory, pool: &mut Pool, goes_on: impl Fn(&Pool) -> bool) {
        while kind != Memory::Exchange
            && goes_on(pool)
            && let Some(block) = pool.spare.pop_front()
        {
            pool.sizes.remove(&block);
            self.wait_for_lane();
            self.free_raw(kind, block.as_ptr().cast());
        }
    }

    fn allocate_raw(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        let runtime = &self.api.runtime;
        let mut block = null_mut();
        // SAFETY: plain allocations.
        let outcome = unsafe {
            match kind {
                Memory::Device | Memory::Exchange => call!(runtime.allocate, (&mut block, bytes)),
                Memory::Pinned => call!(runtime.allocate_pinned, (&mut block, bytes, 0)),
            }
        };
        if outcome.as_ref().is_err_and(|failure| failure.status == OUT_OF_MEMORY) {
            self.api.dialect.forget_failure();
            return None;
        }
        self.must(outcome);
        NonNull::new(block.cast())
    }

    fn free_raw(&self, kind: Memory, block: Pointer) {
        let runtime = &self.api.runtime;
        // SAFETY: a block of that kind, which nothing queued still uses.
        self.must(unsafe { call!(if kind == Memory::Pinned { &runtime.free_pinned } else { &runtime.free }, (block)) });
    }
}
