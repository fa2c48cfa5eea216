//! Host memory, straight from the kernel.
//!
//! A page fault on a small page costs as much as thousands of flops. So large allocations ask for
//! huge pages, and the latest is kept for the next call, unless the address space is limited.

use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// From this size on, memory is mapped, in multiples of it.
const HUGE_PAGE: usize = 2 << 20;

/// The largest mapping that is kept for reuse. A routine that needs more takes far longer than its page faults.
const MOST_KEPT: usize = 1 << 30;

/// The kernel may take back the pages of a larger one than this, if it needs them.
const MOST_HELD: usize = 64 << 20;

/// Whole pages that nothing else refers to.
struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    fn new(len: usize, flags: libc::c_int) -> Option<Self> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: fresh pages, wherever the kernel likes.
        let ptr = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        (ptr != libc::MAP_FAILED).then(|| Self { address: ptr.expose_provenance(), len })
    }

    /// The same, for which the spare mapping is given up if need be.
    fn insisting(len: usize, flags: libc::c_int) -> Option<Self> {
        Self::new(len, flags).or_else(|| {
            drop(spare().take()?);
            Self::new(len, flags)
        })
    }

    fn resized(mut self, len: usize) -> Option<Self> {
        // SAFETY: the pages are this value's. If the call fails, they stay as they are.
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
        // SAFETY: the pages are this value's, and their contents are not needed.
        unsafe { libc::madvise(self.ptr(), self.len, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this value's.
        unsafe { libc::munmap(self.ptr(), self.len) };
    }
}

/// The mapping that is kept for reuse.
fn spare() -> MutexGuard<'static, Option<Mapping>> {
    static SPARE: Mutex<Option<Mapping>> = Mutex::new(None);
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether `ulimit -v` or `ulimit -d` is in force. What we kept, the program would then lack.
fn is_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: a plain query.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    })
}

/// Whether so many more bytes could be mapped now.
pub(super) fn has_room(bytes: usize) -> bool {
    Mapping::insisting(bytes, libc::MAP_NORESERVE).is_some()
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
    let kept = spare().take_if(|_| len <= MOST_KEPT);
    let mapping = ManuallyDrop::new(kept.and_then(|kept| kept.resized(len)).or_else(|| Mapping::insisting(len, 0))?);
    mapping.advise(libc::MADV_HUGEPAGE);
    NonNull::new(mapping.ptr().cast())
}

/// # Safety
/// The arguments are those of an allocation that is not used again.
pub(super) unsafe fn free(ptr: NonNull<u8>, bytes: usize) {
    if bytes < HUGE_PAGE {
        // SAFETY: it was allocated with this layout.
        return unsafe { std::alloc::dealloc(ptr.as_ptr(), small(bytes)) };
    }
    let mapping = Mapping { address: ptr.as_ptr().expose_provenance(), len: bytes.next_multiple_of(HUGE_PAGE) };
    if mapping.len <= MOST_KEPT && !is_limited() {
        if mapping.len >= MOST_HELD {
            mapping.advise(libc::MADV_FREE);
        }
        *spare() = Some(mapping);
    }
}
