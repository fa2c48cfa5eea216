//! Each thread's memory for packed operands.

use std::cell::OnceCell;
use std::ptr::NonNull;

use super::super::memory;
use crate::scalar::simd::WIDEST;
use crate::tuning::host::{MAX_ROWS_FOR_UNPACKED_B, PACK_BUFFER_BYTES};

/// Bytes in the *strip*, the buffer that holds the real products for one sliver of B until they are added to C.
const STRIP_BYTES: usize = 4 * MAX_ROWS_FOR_UNPACKED_B * WIDEST;

/// The room for a block of A. With the strip, it takes an eighth of the buffer.
pub const MAX_PACKED_A_BYTES: usize = PACK_BUFFER_BYTES / 8 - STRIP_BYTES;

/// The room for each of two slabs of B.
pub const SLAB_BYTES: usize = (PACK_BUFFER_BYTES - PACK_BUFFER_BYTES / 8) / 2;

/// Allocates the calling thread's pack buffer, unless it exists already. Returns false if the allocation fails.
pub fn reserve_pack_buffer() -> bool {
    PackBuffer::of_thread().is_some()
}

/// The strip, the block of A, and two slabs of B, in this order.
struct PackBuffer(NonNull<u8>);

impl PackBuffer {
    /// Returns the start of the calling thread's buffer, or `None` if it cannot be allocated. The buffer is allocated
    /// on first use, and lives as long as the thread.
    fn of_thread() -> Option<NonNull<u8>> {
        thread_local!(static BUFFER: OnceCell<PackBuffer> = const { OnceCell::new() });
        BUFFER.with(|buffer| match buffer.get() {
            Some(buffer) => Some(buffer.0),
            None => memory::allocate(PACK_BUFFER_BYTES).map(|start| buffer.get_or_init(|| Self(start)).0),
        })
    }

    fn at(offset: usize) -> *mut u8 {
        Self::of_thread().expect("a routine has reserved its threads' buffers").as_ptr().wrapping_add(offset)
    }
}

impl Drop for PackBuffer {
    fn drop(&mut self) {
        // SAFETY: `of_thread` allocated the buffer with this size, and it is not used after the drop.
        unsafe { memory::free(self.0, PACK_BUFFER_BYTES) };
    }
}

/// The parts of the calling thread's buffer that no other thread uses.
pub struct ThreadBuffers<R> {
    pub strip: *mut R,
    pub packed_a: *mut R,
}

impl<R> ThreadBuffers<R> {
    pub fn get() -> Self {
        Self { strip: PackBuffer::at(0).cast(), packed_a: PackBuffer::at(STRIP_BYTES).cast() }
    }
}

/// The place for a packed slab of B. A thread may lend it to its team, for work that ends before the thread does.
#[derive(Clone, Copy)]
pub struct SlabBuffer(usize);

impl SlabBuffer {
    /// Returns the place for a product that the calling thread waits for.
    pub fn of_thread() -> Self {
        Self(PackBuffer::at(PACK_BUFFER_BYTES - 2 * SLAB_BYTES).expose_provenance())
    }

    /// Returns the place for the products that the calling thread defers. They run one after the other.
    pub fn of_backlog() -> Self {
        Self(PackBuffer::at(PACK_BUFFER_BYTES - SLAB_BYTES).expose_provenance())
    }

    pub(super) fn start<R>(self) -> *mut R {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}
