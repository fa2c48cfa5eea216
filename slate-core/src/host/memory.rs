//! Allocation of host memory. Large allocations are mapped directly from the operating system.
//!
//! A page fault on a small page costs as much as thousands of flops, so large allocations ask for huge pages. The most
//! recently freed mapping is cached for the next call, unless the address space is limited.

use crate::tuning::host::{MAX_CACHED_BYTES, RECLAIMABLE_BYTES};
use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The size of a huge page. Allocations of at least this size use `mmap`, and are rounded up to a multiple of it.
const HUGE_PAGE: usize = 2 << 20;

/// An anonymous memory mapping that nothing else refers to. It is unmapped on drop.
struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    fn new(len: usize, flags: libc::c_int) -> Option<Self> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this maps fresh pages at an address that the kernel chooses, so no existing memory is affected.
        let ptr = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        (ptr != libc::MAP_FAILED).then(|| Self { address: ptr.expose_provenance(), len })
    }

    /// Maps `len` bytes. If that fails, releases the cached mapping and tries again.
    fn new_or_evict(len: usize, flags: libc::c_int) -> Option<Self> {
        Self::new(len, flags).or_else(|| {
            drop(spare().take()?);
            Self::new(len, flags)
        })
    }

    fn resized(mut self, len: usize) -> Option<Self> {
        // SAFETY: `self` owns the pages. If the call fails, the mapping is unchanged.
        let ptr = unsafe { libc::mremap(self.ptr(), self.len, len, libc::MREMAP_MAYMOVE) };
        (ptr != libc::MAP_FAILED).then(|| {
            self.address = ptr.expose_provenance();
            self.len = len;
            self
        })
    }

    fn ptr(&self) -> *mut libc::c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    fn advise(&self, advice: libc::c_int) {
        // SAFETY: `self` owns the pages, and their contents are not needed.
        unsafe { libc::madvise(self.ptr(), self.len, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `self` owns the pages, and nothing else refers to them.
        unsafe { libc::munmap(self.ptr(), self.len) };
    }
}

/// Locks and returns the mapping that is cached for reuse.
fn spare() -> MutexGuard<'static, Option<Mapping>> {
    static SPARE: Mutex<Option<Mapping>> = Mutex::new(None);
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns whether `ulimit -v` or `ulimit -d` is in force. A cached mapping would then count against the limit, and the
/// program could run short.
fn is_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `getrlimit` only writes to `limit`, which is a valid struct.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    })
}

/// Returns whether `bytes` more bytes can be mapped at this moment.
pub(super) fn has_room(bytes: usize) -> bool {
    Mapping::new_or_evict(bytes, libc::MAP_NORESERVE).is_some()
}

fn small(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), 256).expect("the size is small")
}

pub(super) fn allocate(bytes: usize) -> Option<NonNull<u8>> {
    if bytes < HUGE_PAGE {
        // SAFETY: the size is not zero.
        return NonNull::new(unsafe { std::alloc::alloc(small(bytes)) });
    }
    let len = bytes.checked_next_multiple_of(HUGE_PAGE)?;
    let kept = spare().take_if(|_| len <= MAX_CACHED_BYTES);
    let mapping = ManuallyDrop::new(kept.and_then(|kept| kept.resized(len)).or_else(|| Mapping::new_or_evict(len, 0))?);
    mapping.advise(libc::MADV_HUGEPAGE);
    NonNull::new(mapping.ptr().cast())
}

/// Frees an allocation, or caches its mapping for reuse.
///
/// # Safety
/// `ptr` was returned by `allocate(bytes)`, and is not used again.
pub(super) unsafe fn free(ptr: NonNull<u8>, bytes: usize) {
    if bytes < HUGE_PAGE {
        // SAFETY: `allocate` obtained `ptr` from the global allocator with this layout.
        return unsafe { std::alloc::dealloc(ptr.as_ptr(), small(bytes)) };
    }
    let mapping = Mapping { address: ptr.as_ptr().expose_provenance(), len: bytes.next_multiple_of(HUGE_PAGE) };
    if mapping.len <= MAX_CACHED_BYTES && !is_limited() {
        if mapping.len >= RECLAIMABLE_BYTES {
            mapping.advise(libc::MADV_FREE);
        }
        *spare() = Some(mapping);
    }
}
