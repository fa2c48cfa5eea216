//! An imitation of CUDA's and ROCm's libraries on the CPU, so that tests run the real back ends.
//!
//! It is strict. Work runs only when something waits for it, and then only as far as events demand. Fresh memory is
//! NaN, the host faults on a device's address, and a host's address or a missing context is an error. The kernels are
//! the real ones, compiled by the system's C++ compiler. Their blocks, and a block's threads between barriers, run in
//! a random order that repeats from run to run. It shows nothing about speed, races that need two threads to run at
//! once, or the vendors' own behaviour.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `STANDIN_GPUS` | GPUs on the node: as many as it has ranks |
//! | `STANDIN_MODEL` | Their name: `Stand-in` |
//! | `STANDIN_ROCM` | The release that HIP says it is: 7 |
//! | `STANDIN_MIB` | Memory of each: 2048 |
//! | `STANDIN_REFUSE_IPC` | Handles of other processes do not open |
//! | `STANDIN_FAULT` | That many kernels run, and the next one faults |
//! | `STANDIN_SKIP` | The kernel of this name does nothing |
//! | `STANDIN_DRY` | Work is only counted, and memory is only addresses. Short copies to the host give doubles near 1. |
//! | `STANDIN_SLOW_GEMM` | 3 or 4: the complex gemm that takes so many real ones sleeps for 10 ps a multiply-add |
//! | `STANDIN_CORRUPT` | Preloaded: long messages from the device's memory are damaged |
//! | `STANDIN_BOAST` | Preloaded: MPI says that it takes the device's addresses, but faults on them |
//! | `STANDIN_SLOW_DIRECT` | Preloaded: by MPI's clock, direct messages take so many times as long as staged ones: 1 |
//! | `STANDIN_NODE_SIZE` | Preloaded: MPI puts so many consecutive ranks on each of `node0`, `node1`, ... |
//! | `STANDIN_CORRUPT_AFAR` | Preloaded: long messages to another of those nodes are damaged, from any memory |
//! | `STANDIN_LOSE_AFAR` | Preloaded: messages to another of those nodes never arrive |
//! | `STANDIN_BAD_DRIVER` | The driver does not start |
//! | `STANDIN_EAGER` | Work runs as soon as it is queued: the other extreme |
//! | `STANDIN_SEED` | Picks other orders for blocks and threads: 0 |
//! | `STANDIN_RANK` | All but the number of GPUs and the nodes' size hold for this rank alone |
//!
//! Every exported function trusts its pointers as the vendor's does. That is the reason for each `unsafe` block.

mod blas;
mod kernels;
mod machine;
mod memory;
mod mpi;
mod runtime;
mod solver;

/// Exports a function under each of some names. Its body may use `?`, and gives the status.
macro_rules! export {
    (@each [$($name:expr),+] $parameters:tt $body:block) => {
        $($crate::export!(@one $name, $parameters $body);)+
    };
    (@one $name:expr, ($($parameter:tt: $kind:ty),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            #[allow(unused_unsafe, clippy::redundant_closure_call)]
            unsafe extern "C" fn exported($($parameter: $kind),*) -> std::ffi::c_int {
                // SAFETY: see the crate's note.
                let outcome: $crate::machine::Status = (|| unsafe { $body })();
                outcome.err().unwrap_or(0)
            }
        };
    };
    ($($names:tt $parameters:tt $body:block)+) => {
        $($crate::export!(@each $names $parameters $body);)+
    };
}
pub(crate) use export;
