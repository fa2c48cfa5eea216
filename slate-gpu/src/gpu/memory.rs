//! Pools of device and pinned memory. Allocating either kind is slow, and freeing it stalls the whole device.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ptr::{NonNull, null_mut};

use slate_core::device::Memory;
use slate_core::tuning::gpu::{HEADROOM_BYTES, MAX_SPARE_BLOCKS, SPARE_MEMORY_DIVISOR};

use super::Gpu;
use crate::vendor::Api;
use crate::vendor::shared::OUT_OF_MEMORY;
use crate::vendor::table::{Failure, Pointer, call};

/// The allocations of one kind of memory. Released blocks are kept as spares for reuse.
pub struct Pool {
    /// The maximum total size of the spare blocks, in bytes.
    max_spare_bytes: usize,
    /// The size of each block that is in use or spare.
    sizes: HashMap<NonNull<u8>, usize>,
    /// The blocks that are available for reuse, in the order of eviction: oldest first.
    spare: VecDeque<NonNull<u8>>,
}

/// Returns the device's free memory and total memory, in bytes.
pub(super) fn free_and_total(api: &Api) -> Result<(usize, usize), Failure> {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: the query only writes to the two integers.
    unsafe { call!(api.runtime.memory, (&mut free, &mut total)) }.map(|()| (free, total))
}

impl Pool {
    /// Creates an empty pool for each kind of memory.
    pub fn all(api: &Api) -> Result<[RefCell<Self>; 3], Failure> {
        let max_spare_bytes = free_and_total(api)?.1 / SPARE_MEMORY_DIVISOR;
        Ok([(); 3].map(|()| RefCell::new(Self { max_spare_bytes, sizes: HashMap::new(), spare: VecDeque::new() })))
    }

    /// Takes the smallest spare block of at least `bytes`, unless that block is more than twice as large.
    fn reuse(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        let size = |index: &usize| self.sizes[&self.spare[*index]];
        let best =
            (0..self.spare.len()).filter(|index| size(index) >= bytes && size(index) / 2 <= bytes).min_by_key(size)?;
        self.spare.remove(best)
    }

    fn is_overfull(&self) -> bool {
        self.spare.len() > MAX_SPARE_BLOCKS
            || self.spare.iter().map(|block| self.sizes[block]).sum::<usize>() > self.max_spare_bytes
    }
}

impl Gpu {
    /// Returns a block of at least `bytes`, which is a spare if one fits. If a new allocation fails, the pool frees its
    /// spares and tries once more. Returns `None` if there is still not enough memory.
    pub fn take(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        let pool = &mut *self.pools[kind as usize].borrow_mut();
        let fresh = |pool: &mut Pool| {
            let (free, total) = self.or_abort(free_and_total(self.api));
            let fits = kind == Memory::Pinned || bytes.saturating_add(HEADROOM_BYTES.min(total / 16)) <= free;
            fits.then(|| self.allocate_raw(kind, bytes)).flatten().inspect(|&block| _ = pool.sizes.insert(block, bytes))
        };
        pool.reuse(bytes).or_else(|| fresh(pool)).or_else(|| {
            self.shrink(kind, pool, |_| true);
            fresh(pool)
        })
    }

    /// Returns a block to its pool. Pinned memory first waits for the queued work. Device memory can be reused at once,
    /// since whatever uses it next is later in the queue.
    pub fn release(&self, kind: Memory, block: NonNull<u8>) {
        if kind == Memory::Pinned {
            self.wait_for_lane();
        }
        let pool = &mut *self.pools[kind as usize].borrow_mut();
        if pool.sizes[&block] > pool.max_spare_bytes {
            pool.spare.push_front(block)
        } else {
            pool.spare.push_back(block)
        }
        self.shrink(kind, pool, Pool::is_overfull);
    }

    /// Frees spare blocks while `should_continue` returns true. Exchange memory is never freed, because other processes
    /// may keep it mapped.
    fn shrink(&self, kind: Memory, pool: &mut Pool, should_continue: impl Fn(&Pool) -> bool) {
        while kind != Memory::Exchange
            && should_continue(pool)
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
        // SAFETY: the calls only write the new address to `block`.
        let outcome = unsafe {
            match kind {
                Memory::Device | Memory::Exchange => call!(runtime.allocate, (&mut block, bytes)),
                Memory::Pinned => call!(runtime.allocate_pinned, (&mut block, bytes, 0)),
            }
        };
        if outcome.as_ref().is_err_and(|failure| failure.status == OUT_OF_MEMORY) {
            self.api.dialect.clear_error();
            return None;
        }
        self.or_abort(outcome);
        NonNull::new(block.cast())
    }

    fn free_raw(&self, kind: Memory, block: Pointer) {
        let runtime = &self.api.runtime;
        // SAFETY: `block` was allocated as this kind of memory, and no queued work still uses it.
        self.or_abort(unsafe {
            call!(if kind == Memory::Pinned { &runtime.free_pinned } else { &runtime.free }, (block))
        });
    }
}
