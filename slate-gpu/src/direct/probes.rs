//! Tries the operations that the direct path needs: opening IPC handles, and sending messages from GPU memory.
//!
//! A rank sends and receives all of its messages even after a failure, so that no other rank hangs.

use std::ptr::null_mut;

use slate_core::comm::{Comm, NO_WORK, Pending, RawSlice};
use slate_core::device::Device;
use slate_core::layout::{Block, HostBlock, share};

use crate::gpu::Gpu;
use crate::vendor::shared::LAZY_PEER_ACCESS;
use crate::vendor::table::{IpcHandle, call};

/// The lengths of the test messages, in 64-bit words. MPI uses different protocols for short and long messages.
const LENGTHS: [usize; 2] = [64, 1 << 17];

/// The size of a test buffer, which holds one outgoing and one incoming message.
pub const BUFFER_BYTES: usize = 2 * LENGTHS[1] * size_of::<u64>();

/// Opens the IPC handle of the `buffer` of every other rank on the node, as MPI will do later. MPI would abort if the
/// driver refused, whereas this function returns an error. Collective.
pub fn open_handles(gpu: &Gpu, node: &Comm, buffer: *mut u8) -> Result<(), String> {
    if node.size() == 1 {
        return Ok(());
    }
    let runtime = &gpu.api.runtime;
    let mut own = IpcHandle([0; 64]);
    // SAFETY: `buffer` is the start of a device allocation, as the export requires.
    let exported = unsafe { call!(runtime.export, (&mut own, buffer.cast())) };
    let handles = node.collect(&own.0);
    let are_valid = node.collect(&[u8::from(exported.is_ok())]);
    let mut others =
        handles.as_chunks().0.iter().enumerate().filter(|&(rank, _)| rank != node.rank() && are_valid[rank] == 1);
    let opened = others.try_for_each(|(_, &handle)| {
        let mut mapped = null_mut();
        // SAFETY: the handle's owner keeps the allocation until all ranks have agreed on the outcome.
        unsafe {
            call!(runtime.import, (&mut mapped, IpcHandle(handle), LAZY_PEER_ACCESS))
                .and_then(|()| call!(runtime.close_import, (mapped)))
        }
    });
    exported.and(opened).map_err(|failure| {
        gpu.api.dialect.clear_error();
        format!(
            "ranks of a node cannot open each other's GPU memory ({}); let each rank see all GPUs of its node, in \
             Slurm with --gpu-bind=none or --gres-flags=allow-task-sharing",
            gpu.api.describe(&failure)
        )
    })
}

/// Sends a known pattern between the ranks' GPU `buffer`s, and checks what arrives. Like the routines, the test sends
/// messages between neighbouring ranks and between distant ranks, and does an all-gather. Collective.
pub fn send_pattern(gpu: &Gpu, all: &Comm, buffer: *mut u8) -> Result<(), String> {
    let rank = all.rank();
    let size = all.size();
    let mut tests = 0;
    let mut is_intact = true;
    // `owner(i)` is the rank whose word is expected at index `i` of the received data.
    let mut test =
        |len: usize, starts_in_place: bool, owner: &dyn Fn(usize) -> usize, send: &dyn Fn(RawSlice, RawSlice)| {
            tests += 1;
            let word = |rank: usize, i: usize| slate_core::comm::test_word(tests, rank, i);
            let initial = |i: usize| if starts_in_place && owner(i) == rank { word(rank, i) } else { 0 };
            let mut words: Vec<u64> = (0..len).map(|i| word(rank, i)).chain((0..len).map(initial)).collect();
            // SAFETY: `words` and `buffer` both hold `2 len` words. The device is synchronized before and after the
            // messages.
            unsafe {
                let host = HostBlock::from_raw(words.as_mut_ptr(), len, 2, len);
                let device = Block::<u64>::from_gpu_address(buffer.cast(), len, 2, len);
                let [out, into] = [0..1, 1..2].map(|half| RawSlice::new(device.col_range(half).as_raw_slice()));
                gpu.upload(host.cast(), device.cast());
                gpu.wait();
                send(out, into);
                gpu.download(device.cast(), host.cast());
                gpu.wait();
            }
            is_intact &= (0..len).all(|i| words[len + i] == word(owner(i), i));
        };

    for len in LENGTHS {
        for shift in [1, size / 2] {
            let from = (rank + size - shift) % size;
            let to = (rank + shift) % size;
            test(len, false, &|_| from, &|out, into| {
                // SAFETY: only this test uses the buffer.
                unsafe { Pending::from_iter([all.receive_raw(into, from), all.send_raw(out, to)]) }.wait()
            });
        }
        let counts: Vec<usize> = (0..size).map(|rank| share(len, rank, size).len()).collect();
        test(len, true, &|i| ((i + 1) * size - 1) / len, &|_, data| {
            // SAFETY: only this test uses the buffer.
            unsafe { all.all_gather_raw(data, &counts, NO_WORK) }
        });
    }
    let advice = "a test pattern sent directly between them arrived damaged; tell the machine's administrators, \
                  since other programs may be getting wrong results";
    if is_intact { Ok(()) } else { Err(advice.into()) }
}
