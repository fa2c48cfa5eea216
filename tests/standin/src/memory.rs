//! Imitates device memory, pinned memory, copies and IPC handles.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_uint};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::export;
use crate::machine::{Count, INVALID_VALUE, OUT_OF_MEMORY, Status, is_dry, machine, require, setting};

/// The bit that marks a device address. No processor accepts an address with this bit set, so the host faults on it.
pub const TAG: usize = 1 << 55;

/// In a dry run, a download of up to this many bytes writes made-up values. A longer one leaves host memory untouched.
const MAX_MADE_UP_BYTES: usize = 1 << 20;

/// Locks the table of allocations, which maps each address that the caller was given to the allocation's size.
fn blocks() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static BLOCKS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the host address behind a device address. Fails unless the address is aligned for `T`, and `bytes` bytes
/// from there lie within one allocation.
pub fn resolve<T>(address: usize, bytes: usize) -> Status<*mut T> {
    let is_within = blocks()
        .range(TAG..=address.max(TAG))
        .next_back()
        .is_some_and(|(start, size)| address >= *start && address + bytes <= start + size);
    require(is_within && address.is_multiple_of(size_of::<T>()), "the device uses only its own allocations, aligned")?;
    Ok((address & !TAG) as *mut T)
}

/// Returns whether an address is in device memory or pinned memory.
pub fn is_allocated(address: usize) -> bool {
    blocks().range(..=address).next_back().is_some_and(|(start, size)| address < start + size)
}

/// The device addresses that were given to MPI. A real MPI's peers would keep these allocations mapped.
static EXPORTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub fn export_block(address: usize) {
    EXPORTED.lock().unwrap().insert(address);
}

fn free_and_total() -> (usize, usize) {
    let total = setting("STANDIN_MIB").unwrap_or(2048) << 20;
    (total - blocks().range(TAG..).map(|(_, size)| size).sum::<usize>(), total)
}

/// Allocates device memory if `tag` is [`TAG`], and pinned memory if it is 0.
fn allocate(bytes: usize, tag: usize) -> Status<usize> {
    machine()?.count(Count::Allocations, 1);
    require(bytes > 0, "an allocation is not empty")?;
    if tag != 0 && bytes > free_and_total().0 {
        return Err(OUT_OF_MEMORY);
    }
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new and anonymous, at an address that the kernel picks.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(OUT_OF_MEMORY);
    }
    if !is_dry() {
        // SAFETY: `start` is the new mapping of `bytes` bytes. With all bits set, a value is NaN in both precisions.
        unsafe { start.write_bytes(0xff, bytes) };
    }
    let address = start as usize | tag;
    blocks().insert(address, bytes);
    Ok(address)
}

fn free(address: usize, tag: usize) -> Status {
    require(machine()?.is_idle() && address & TAG == tag, "memory is freed as its own kind, after a wait")?;
    let bytes = blocks().remove(&address).ok_or(INVALID_VALUE)?;
    require(
        EXPORTED.lock().unwrap().range(address..address + bytes).next().is_none(),
        "what MPI has used is never freed",
    )?;
    // SAFETY: `allocate` mapped this address with this size.
    unsafe { libc::munmap((address & !TAG) as *mut _, bytes) };
    Ok(())
}

/// Checks and queues a 2D copy. `from` and `to` each hold an address and a pitch.
fn copy(
    from: (usize, usize),
    to: (usize, usize),
    (width, height): (usize, usize),
    is_upload: bool,
    stream: usize,
) -> Status {
    require(width > 0 && height > 0 && from.1.min(to.1) >= width, "a copy is not empty, and its lines do not overlap")?;
    let side = |(address, pitch): (usize, usize), on_device: bool| match on_device {
        true => resolve::<u8>(address, pitch * (height - 1) + width),
        false => require(address & TAG == 0, "the host's side of a copy is on the host").map(|()| address as *mut u8),
    };
    let source = side(from, !is_upload)?;
    let destination = side(to, is_upload)?;
    machine()?.queue(stream, if is_upload { Count::BytesUp } else { Count::BytesDown }, width * height, move || {
        if is_dry() {
            let made_up = if width * height <= MAX_MADE_UP_BYTES { width / 8 } else { 0 };
            for (line, index) in (0..height).flat_map(|line| (0..made_up).map(move |index| (line, index))) {
                let value = 1.0 + 1e-3 * ((line * made_up + index).pow(2) % 1009) as f64 / 1009.0;
                // SAFETY: a dry run only runs downloads, and the caller guarantees that the host's side is valid.
                unsafe { destination.add(line * to.1).cast::<f64>().add(index).write_unaligned(value) };
            }
            return Ok(());
        }
        // SAFETY: `resolve` has checked the device's side, and the caller guarantees that the host's side is valid.
        (0..height)
            .for_each(|line| unsafe { destination.add(line * to.1).copy_from(source.add(line * from.1), width) });
        Ok(())
    })
}

/// One side of `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side {
    corner: [usize; 2],
    kind: c_int,
    host: usize,
    device: usize,
    array: usize,
    pitch: usize,
}

#[repr(C)]
struct Copy2D {
    sides: [Side; 2],
    width: usize,
    height: usize,
}

#[repr(C)]
struct IpcHandle([usize; 8]);

export! {
    ["cuPointerGetAttribute", "hipPointerGetAttribute"] (out: *mut c_int, attribute: c_int, address: usize) {
        require(attribute == 9, "only an address's device is known")?;
        *out = crate::machine::CURRENT.get() as c_int - 1;
        if address & TAG == 0 { Err(INVALID_VALUE) } else { resolve::<u8>(address, 1).map(drop) }
    }
    ["cuMemGetInfo_v2", "hipMemGetInfo"] (free: *mut usize, total: *mut usize) {
        machine().map(|_| (*free, *total) = free_and_total())
    }
    ["cuMemAlloc_v2", "hipMalloc"] (out: *mut usize, bytes: usize) {
        allocate(bytes, TAG).map(|address| *out = address)
    }
    ["cuMemHostAlloc", "hipHostMalloc"] (out: *mut usize, bytes: usize, _: c_uint) {
        allocate(bytes, 0).map(|address| *out = address)
    }
    ["cuMemFree_v2", "hipFree"] (address: usize) { free(address, TAG) }
    ["cuMemFreeHost", "hipHostFree"] (address: usize) { free(address, 0) }

    ["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"] (to: usize, from: usize, bytes: usize, stream: usize) {
        copy((from, bytes), (to, bytes), (bytes, 1), true, stream)
    }
    ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"] (to: usize, from: usize, bytes: usize, stream: usize) {
        copy((from, bytes), (to, bytes), (bytes, 1), false, stream)
    }
    ["cuMemcpy2DAsync_v2"] (description: *const Copy2D, stream: usize) {
        let Copy2D { sides, width, height } = &*description;
        require(
            sides[0].kind + sides[1].kind == 3 && sides.iter().all(|side| side.corner == [0; 2]),
            "a copy has a host's and a device's side"
        )?;
        let [from, to] =
            sides.each_ref().map(|side| (if side.kind == 1 { side.host } else { side.device }, side.pitch));
        copy(from, to, (*width, *height), sides[0].kind == 1, stream)
    }
    ["hipMemcpy2DAsync"]
        (to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize, kind: c_int,
         stream: usize) {
        copy((from, from_pitch), (to, to_pitch), (width, height), kind == 1, stream)
    }

    ["cuIpcGetMemHandle", "hipIpcGetMemHandle"] (out: *mut [u8; 64], address: usize) {
        require(machine().is_ok() && blocks().contains_key(&address), "a handle is for a whole allocation")?;
        out.cast::<IpcHandle>().write_unaligned(IpcHandle([std::process::id() as usize; 8]));
        Ok(())
    }
    ["cuIpcOpenMemHandle_v2", "hipIpcOpenMemHandle"] (out: *mut usize, handle: IpcHandle, flags: c_uint) {
        let is_foreign = handle.0[0] != std::process::id() as usize && handle.0[0] != 0 && handle.0 == [handle.0[0]; 8];
        require(machine().is_ok() && is_foreign && flags == 1, "a handle comes whole from another process")?;
        *out = TAG;
        setting("STANDIN_REFUSE_IPC").map_or(Ok(()), |_| Err(INVALID_VALUE))
    }
    ["cuIpcCloseMemHandle", "hipIpcCloseMemHandle"] (address: usize) {
        require(address == TAG, "only what was opened is closed")
    }
}
