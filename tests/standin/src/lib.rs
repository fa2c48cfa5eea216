//! An imitation of CUDA's and ROCm's libraries on the CPU, so that tests run the real back ends.
//!
//! The stand-in is strict. Work runs only when something waits for it, and then only as far as events require. New
//! memory is filled with NaN, and the host faults on a device address. A host address on the device, or a missing
//! context, is an error.
//!
//! The kernels are the real ones, compiled by the system's C++ compiler. Thread blocks run in a random but reproducible
//! order, and so do a block's threads between barriers. The stand-in shows nothing about speed, or about the
//! vendors' own behaviour.
//!
//! These environment variables control it. "Preloaded" marks those that need the stand-in in `LD_PRELOAD`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `STANDIN_GPUS` | The number of GPUs on the node. The default is the node's number of ranks. |
//! | `STANDIN_MODEL` | The GPUs' model name. The default is `Stand-in`. |
//! | `STANDIN_ROCM` | The ROCm release that HIP reports. The default is 7. |
//! | `STANDIN_MIB` | Each GPU's memory in MiB. The default is 2048. |
//! | `STANDIN_REFUSE_IPC` | Opening another process's IPC handle fails |
//! | `STANDIN_FAULT` | This many kernels run, and the next one faults |
//! | `STANDIN_SKIP` | The kernel of this name does nothing |
//! | `STANDIN_DROP_BARRIER` | The kernel of this name lacks its first barrier |
//! | `STANDIN_THREADS` | Kernels run on real threads under ThreadSanitizer, whose library must be preloaded |
//! | `STANDIN_DRY` | Work is only counted, and memory is only address space. Short downloads give doubles near 1. |
//! | `STANDIN_PACE` | Products take the time that they would at this many MFLOP/s. Their flops are printed at exit. |
//! | `STANDIN_SM` | The NVIDIA GPU's compute capability, times 10. The default is 90, and 120 is a desktop card. |
//! | `STANDIN_CORRUPT` | Preloaded: long messages from the device's memory are damaged |
//! | `STANDIN_BOAST` | Preloaded: MPI claims to accept device addresses, but faults on them |
//! | `STANDIN_SLOW_DIRECT` | Preloaded: the time of direct over staged messages, by `MPI_Wtime`. The default is 1. |
//! | `STANDIN_NODE_SIZE` | Preloaded: MPI puts this many consecutive ranks on each of `node0`, `node1`, ... |
//! | `STANDIN_CORRUPT_AFAR` | Preloaded: long messages between those simulated nodes are damaged, from any memory |
//! | `STANDIN_LOSE_AFAR` | Preloaded: messages between those simulated nodes never arrive |
//! | `STANDIN_BAD_DRIVER` | The driver does not start |
//! | `STANDIN_EAGER` | Work runs as soon as it is queued, instead of as late as possible |
//! | `STANDIN_SEED` | The seed for the order of thread blocks and threads. The default is 0. |
//! | `STANDIN_RANK` | Only this rank obeys the settings, apart from `GPUS`, `MODEL`, `NODE_SIZE` and kernel names |
//!
//! Like the vendor's functions, every exported function trusts its caller to pass valid pointers. The `unsafe` blocks
//! rely on that.

mod blas;
mod compiler;
mod kernels;
mod machine;
mod memory;
mod mpi;
mod pace;
mod runtime;
mod solver;

/// Exports C functions, each under one or more names. A body may use `?`, and its `Status` becomes the return code.
macro_rules! export {
    (@each [$($name:expr),+] $parameters:tt $body:block) => {
        $($crate::export!(@one $name, $parameters $body);)+
    };
    (@one $name:expr, ($($parameter:tt: $kind:ty),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            #[allow(unused_unsafe, clippy::redundant_closure_call)]
            unsafe extern "C" fn exported($($parameter: $kind),*) -> std::ffi::c_int {
                // SAFETY: the caller passes valid pointers, as the vendor's function requires.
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
