//! Tests that the stand-in shuffles thread blocks and threads, with kernels that wrongly depend on their order.

use std::ffi::{CStr, c_char, c_int, c_uint};

use slate_testkit::launch_self;
use slate_testkit::standin::{library, machine};

const KERNELS: &CStr = cr#"
// Each thread passes its number to a neighbour.
extern "C" __global__ void pass_on(int* out, int step, int has_barrier) {
    __shared__ int numbers[64];
    numbers[threadIdx.x] = -1;
    __syncthreads();
    numbers[threadIdx.x] = threadIdx.x;
    if (has_barrier) __syncthreads();
    unsigned from = threadIdx.x + step;
    out[threadIdx.x] = from < 64 ? numbers[from] : from;
}

// Each block takes its number from that of a neighbour, as if that had run.
extern "C" __global__ void count_on(int* out, int step, int) {
    unsigned from = blockIdx.x + step;
    out[blockIdx.x] = from < 64 ? out[from] - step : blockIdx.x;
}

// The threads in the order that they run in, before a barrier and after it.
extern "C" __global__ void sign_in(int* out, int, int) {
    __shared__ int turns;
    turns = 0;
    __syncthreads();
    out[turns++] = threadIdx.x;
    __syncthreads();
    out[turns++] = threadIdx.x;
}
"#;

/// Launches one of the [`KERNELS`], and returns its output of 64 integers, which are initially -1.
fn run(name: &CStr, blocks: c_uint, threads: c_uint, step: c_int, has_barrier: bool) -> [c_int; 64] {
    let mut out = [0; 64];
    let [mut stream, mut program, mut size, mut module, mut kernel, mut address] = [0usize; 6];
    // SAFETY: the stand-in's functions are called with the vendor's signatures, and each output buffer is large enough.
    unsafe {
        let standin = std::mem::ManuallyDrop::new(libloading::Library::new(library()).unwrap());
        macro_rules! call {
            ($name:ident($($argument:expr => $kind:ty),+)) => {
                let function = standin.get::<unsafe extern "C" fn($($kind),+) -> c_int>(stringify!($name)).unwrap();
                assert_eq!(function($($argument),+), 0, stringify!($name));
            };
        }
        call!(cuCtxSetCurrent(1 => usize));
        call!(cuStreamCreateWithPriority(&mut stream => *mut usize, 0 => c_uint, 0 => c_int));
        call!(cuMemAlloc_v2(&mut address => *mut usize, size_of_val(&out) => usize));

        call!(nvrtcCreateProgram(
            &mut program => *mut usize, KERNELS.as_ptr() => *const c_char,
            0 => usize, 0 => c_int, 0 => usize, 0 => usize
        ));
        let option = c"--gpu-architecture=sm_90".as_ptr();
        call!(nvrtcCompileProgram(program => usize, 1 => c_int, &option => *const *const c_char));
        call!(nvrtcGetCUBINSize(program => usize, &mut size => *mut usize));
        let mut code = vec![0; size];
        call!(nvrtcGetCUBIN(program => usize, code.as_mut_ptr() => *mut u8));
        call!(cuModuleLoadData(&mut module => *mut usize, code.as_ptr() => *const u8));
        call!(cuModuleGetFunction(&mut kernel => *mut usize, module => usize, name.as_ptr() => *const c_char));

        let has_barrier = c_int::from(has_barrier);
        let parameters = [(&raw const address).cast(), &raw const step, &raw const has_barrier];
        call!(cuLaunchKernel(
            kernel => usize, blocks => c_uint, 1 => c_uint, 1 => c_uint, threads => c_uint, 1 => c_uint, 1 => c_uint,
            0 => c_uint, stream => usize, parameters.as_ptr() => *const *const c_int, 0 => usize
        ));
        let bytes = size_of_val(&out);
        call!(cuMemcpyDtoHAsync_v2(out.as_mut_ptr() => *mut c_int, address => usize, bytes => usize, stream => usize));
        call!(cuStreamSynchronize(stream => usize));
    }
    out
}

fn counting_from(first: c_int) -> [c_int; 64] {
    std::array::from_fn(|i| first + i as c_int)
}

/// Both values of `step` are tested. Running the threads in ascending order would hide the race for one value, and
/// descending order would hide it for the other.
#[test]
fn a_kernel_that_lacks_a_barrier_or_relies_on_the_order_of_blocks_gives_a_wrong_result() {
    let outcome = launch_self(1, &machine("cuda", &[]), || {
        for step in [-1, 1] {
            assert_eq!(run(c"pass_on", 1, 64, step, true), counting_from(step));
            assert_ne!(run(c"pass_on", 1, 64, step, false), counting_from(step));
            let counted = run(c"count_on", 64, 1, step, false);
            assert!(counted[0] == 0 || counted[63] == 63, "the block that has no neighbour is right");
            assert_ne!(counted, counting_from(0));
        }
    });
    outcome.finishes(1);
}

#[test]
fn threads_run_in_a_fresh_order_after_each_barrier_and_a_seed_repeats_it() {
    let orders = |seed: &str| {
        let outcome = launch_self(1, &machine("cuda", &[("STANDIN_SEED", seed)]), || {
            let mut turns = run(c"sign_in", 1, 32, 0, true);
            println!("<orders>{turns:?}<orders>");
            assert_ne!(turns[..32], turns[32..]);
            for order in turns.chunks_mut(32) {
                order.sort();
                assert_eq!(order, &counting_from(0)[..32]);
            }
        });
        outcome.finishes(1).text.split("<orders>").nth(1).unwrap().to_owned()
    };
    let first = orders("1");
    assert_eq!(first, orders("1"));
    assert_ne!(first, orders("2"));
}
