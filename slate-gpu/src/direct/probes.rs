//! Tries what the direct path will do. A rank keeps to the schedule of messages even after a failure.

use std::ptr::null_mut;

use slate_core::comm::{Comm, Pending};
use slate_core::device::Device;
use slate_core::layout::{Block, share};

use crate::gpu::Gpu;
use crate::vendor::shared::LAZY_PEER_ACCESS;
use crate::vendor::table::{IpcHandle, call};

/// Words in a message. MPI sends short and long ones in different ways.
const LENGTHS: [usize; 2] = [64, 1 << 17];

/// Room for a message out and one in.
pub const BUFFER_BYTES: usize = 2 * LENGTHS[1] * size_of::<u64>();

/// Opens the `buffer` of every other rank on the node, as MPI will. It would abort if that were refused. Collective.
pub fn open_handles(gpu: &Gpu, node: &Comm, buffer: *mut u8) -> Result<(), String> {
    if node.size() == 1 {
        return Ok(());
    }
    let runtime = &gpu.api.runtime;
    let mut own = IpcHandle([0; 64]);
    // SAFETY: the start of an allocation.
    let exported = unsafe { call!(runtime.export, (&mut own, buffer.cast())) };
    let handles = node.collect(&own.0);
    let are_valid = node.collect(&[u8::from(exported.is_ok())]);
    let mut others =
        handles.as_chunks().0.iter().enumerate().filter(|&(rank, _)| rank != node.rank() && are_valid[rank] == 1);
    let opened = others.try_for_each(|(_, &handle)| {
        let mut mapped = null_mut();
        // SAFETY: its owner keeps the allocation until all ranks have agreed on the outcome.
        unsafe {
            call!(runtime.import, (&mut mapped, IpcHandle(handle), LAZY_PEER_ACCESS))
                .and_then(|()| call!(runtime.close_import, (mapped)))
        }
    });
    exported.and(opened).map_err(|failure| {
        gpu.api.dialect.forget_failure();
        format!(
            "ranks of a node cannot open each other's GPU memory ({}); let each rank see all GPUs of its node, in Slurm with \
             --gpu-bind=none or --gres-flags=allow-task-sharing",
            gpu.api.describe(&failure)
        )
    })
}

/// Sends known words from `buffer` to `buffer` as routines will, between neighbours and
/// between distant ranks, and compares them. Collective.
pub fn send_pattern(gpu: &Gpu, all: &Comm, buffer: *mut u8) -> Result<(), String> {
    let rank = all.rank();
    let size = all.size();
    let mut tests = 0;
    let mut is_intact = true;
    // `owner` says whose word belongs at each index.
    let mut test =
        |len: usize, starts_in_place: bool, owner: &dyn Fn(usize) -> usize, send: &dyn Fn(*mut [u64], *mut [u64])| {
            tests += 1;
            let word = |rank: usize, i: usize| slate_core::comm::test_word(tests, rank, i);
            let initial = |i: usize| if starts_in_place && owner(i) == rank { word(rank, i) } else { 0 };
            let mut words: Vec<u64> = (0..len).map(|i| word(rank, i)).chain((0..len).map(initial)).collect();
            // SAFETY: both have that many words. The device is waited for before and after the messages.
            unsafe {
                let [host, device] =
                    [words.as_mut_ptr(), buffer.cast()].map(|start| Block::from_raw(start, len, 2, len));
                gpu.upload(host.cast(), device.cast());
                gpu.wait();
                send(device.col_range(0..1).as_raw_slice(), device.col_range(1..2).as_raw_slice());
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
                // SAFETY: the buffer is the test's own.
                unsafe { Pending::from_iter([all.receive_raw(into, from), all.send_raw(out, to)]) }.wait()
            });
        }
        let counts: Vec<usize> = (0..size).map(|rank| share(len, rank, size).len()).collect();
        test(len, true, &|i| ((i + 1) * size - 1) / len, &|_, data| {
            // SAFETY: the buffer is the test's own.
            unsafe { all.gather_raw(data, &counts, |messages| messages.wait()) }
        });
    }
    let advice = "a test pattern sent directly between them arrived damaged; tell the machine's administrators, \
                  since other programs may be getting wrong results";
    if is_intact { Ok(()) } else { Err(advice.into()) }
}
