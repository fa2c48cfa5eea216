//! Host memory, straight from the kernel.
//!
//! A page fault on a small page costs as much as thousands of flops. So large allocations ask for
//! huge pages, and the latest is kept for the next call.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

/// From this size on, memory is mapped, in multiples of it.
const HUGE_PAGE: usize = 2 << 20;

/// The largest mapping that is kept for reuse. A routine that needs more takes far longer than its page faults.
const MOST_KEPT: usize = 1 << 30;

/// The kernel may take back the pages of a larger one than this, if it needs them.
const MOST_HELD: usize = 64 << 20;

/// The address and length of the mapping that is kept.
static SPARE: Mutex<Option<(usize, usize)>> = Mutex::new(None);

fn small(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), 256).expect("the size is small")
}

pub(super) fn allocate(bytes: usize) -> Option<NonNull<u8>> {
    if bytes < HUGE_PAGE {
        // SAFETY: the size is not zero.
        return NonNull::new(unsafe { std::alloc::alloc(small(bytes)) });
    }
    let len = bytes.checked_next_multiple_of(HUGE_PAGE)?;
    let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner).take_if(|_| len <= MOST_KEPT);
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the spare mapping or a fresh one, and advice about it that the kernel may ignore.
    unsafe {
        let ptr = match spare {
            Some((address, old)) => {
                libc::mremap(std::ptr::with_exposed_provenance_mut(address), old, len, libc::MREMAP_MAYMOVE)
            }
            None => libc::mmap(std::ptr::null_mut(), len, access, kind, -1, 0),
        };
        if ptr == libc::MAP_FAILED {
            *SPARE.lock().unwrap_or_else(PoisonError::into_inner) = spare;
            return None;
        }
        libc::madvise(ptr, len, libc::MADV_HUGEPAGE);
        NonNull::new(ptr.cast())
    }
}

/// # Safety
/// The arguments are those of an allocation that is not used again.
pub(super) unsafe fn free(ptr: NonNull<u8>, bytes: usize) {
    if bytes < HUGE_PAGE {
        // SAFETY: it was allocated with this layout.
        return unsafe { std::alloc::dealloc(ptr.as_ptr(), small(bytes)) };
    }
    let mapping = (ptr.as_ptr().expose_provenance(), bytes.next_multiple_of(HUGE_PAGE));
    if (MOST_HELD..=MOST_KEPT).contains(&mapping.1) {
        // SAFETY: a whole mapping, whose contents are no longer needed.
        unsafe { libc::madvise(ptr.as_ptr().cast(), mapping.1, libc::MADV_FREE) };
    }
    let unwanted = match mapping.1 <= MOST_KEPT {
        true => SPARE.lock().unwrap_or_else(PoisonError::into_inner).replace(mapping),
        false => Some(mapping),
    };
    if let Some((address, len)) = unwanted {
        // SAFETY: a whole mapping that nothing uses.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), len) };
    }
}
