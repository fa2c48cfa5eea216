//! MPI wrappers that take effect when the stand-in is preloaded. They make any MPI accept the stand-in's device
//! addresses in sends and receives, but not in collectives. Like a real GPU-aware MPI, they wait for no stream. They
//! can also make one machine look like several nodes.
//!
//! MPI handles are passed on as register-sized integers, which suits both Open MPI's pointers and MPICH's integers.

use std::ffi::{CStr, c_int};

use crate::export;
use crate::machine::{Count, is_dry, machine, node_of, setting, unchecked};
use crate::memory::{TAG, export_block, is_allocated, resolve};

/// Calls the MPI library's own function.
macro_rules! forward {
    ($name:literal, $($argument:ident: $kind:ty),+) => {{
        let function = std::mem::transmute::<usize, unsafe extern "C" fn($($kind),+) -> c_int>(next($name));
        Some(function($($argument),+)).filter(|&status| status != 0).map_or(Ok(()), Err)
    }};
}

fn next(name: &CStr) -> usize {
    // SAFETY: `dlsym` only looks up a symbol, and `name` is NUL-terminated.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) as usize }
}

/// Returns the host address behind a message buffer of `count` elements, and counts the bytes of a device buffer.
///
/// # Safety
/// `kind` must be an MPI datatype.
unsafe fn translate(address: usize, count: c_int, kind: usize) -> Result<usize, c_int> {
    if address & TAG == 0 || setting("STANDIN_BOAST").is_some() {
        return Ok(address);
    }
    let mut size: c_int = 0;
    let out = &raw mut size;
    // SAFETY: the caller guarantees that `kind` is a datatype, and `out` points to a local integer.
    unsafe { forward!(c"PMPI_Type_size", kind: usize, out: *mut c_int) }?;
    let bytes = count as usize * size as usize;
    machine()?.count(Count::BytesDirect, bytes);
    export_block(address);
    resolve::<u8>(address, bytes).map(|real| real as usize)
}

/// Returns the number of elements that a message really carries. In a dry run, device memory and pinned memory hold
/// nothing worth sending, so a long message from there is left empty.
fn carried(address: usize, count: c_int) -> c_int {
    if is_dry() && count > 1000 && is_allocated(address) { 0 } else { count }
}

/// Replaces `MPI_Wtime` with a clock that advances only with the device bytes that are copied or sent. So no test's
/// choice between direct and staged messages depends on real time.
#[unsafe(export_name = "MPI_Wtime")]
extern "C" fn clock() -> f64 {
    const BYTES_PER_SECOND: f64 = 1e10;
    let counts = unchecked().counts;
    let [up, down, direct] = [Count::BytesUp, Count::BytesDown, Count::BytesDirect].map(|what| counts[what as usize]);
    let slowness = setting("STANDIN_SLOW_DIRECT").unwrap_or(1) as u64;
    (up + down + slowness * direct) as f64 / BYTES_PER_SECOND
}

export! {
    ["MPIX_Query_cuda_support"] () { Err(1) }

    ["MPI_Comm_split_type"] (comm: usize, kind: c_int, key: c_int, info: usize, out: usize) {
        match node_of(None).map(|node| node as c_int) {
            Some(node) => forward!(c"PMPI_Comm_split", comm: usize, node: c_int, key: c_int, out: usize),
            None => forward!(c"PMPI_Comm_split_type", comm: usize, kind: c_int, key: c_int, info: usize, out: usize),
        }
    }
    ["MPI_Get_processor_name"] (out: *mut u8, len: *mut c_int) {
        let Some(name) = node_of(None).map(|node| format!("node{node}\0")) else {
            return forward!(c"PMPI_Get_processor_name", out: *mut u8, len: *mut c_int);
        };
        out.copy_from(name.as_ptr(), name.len());
        *len = name.len() as c_int - 1;
        Ok(())
    }

    ["MPI_Isend"] (address: usize, count: c_int, kind: usize, peer: c_int, tag: c_int, comm: usize, request: usize) {
        let real = translate(address, count, kind)?;
        let count = carried(address, count);
        // This assumes that the communicator numbers its ranks as the launcher does.
        let afar = |name: &str| node_of(None) != node_of(Some(peer as usize)) && setting(name).is_some();
        let tag = tag + c_int::from(afar("STANDIN_LOSE_AFAR"));
        if count > 1000 && (afar("STANDIN_CORRUPT_AFAR") || (real != address && setting("STANDIN_CORRUPT").is_some())) {
            *(real as *mut u8).add(999) ^= 1;
        }
        forward!(
            c"PMPI_Isend", real: usize, count: c_int, kind: usize, peer: c_int, tag: c_int, comm: usize, request: usize
        )
    }
    ["MPI_Irecv"] (address: usize, count: c_int, kind: usize, peer: c_int, tag: c_int, comm: usize, request: usize) {
        let real = translate(address, count, kind)?;
        forward!(
            c"PMPI_Irecv", real: usize, count: c_int, kind: usize, peer: c_int, tag: c_int, comm: usize, request: usize
        )
    }
}
