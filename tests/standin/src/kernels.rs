//! Imitates the run-time compiler and kernel launches. A program's "code" is the path of the shared library that
//! the host's [compiler](crate::compiler) has made of it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::Library;

use crate::compiler::{compile, version};
use crate::export;
use crate::machine::{Count, ILLEGAL_ADDRESS, INVALID_VALUE, Status, machine, require, setting};
use crate::memory::resolve;
use crate::runtime::capability;

/// The address of the `Bind` function of the kernel that `STANDIN_SKIP` names, in the precision that was last looked
/// up.
static SKIPPED: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Program {
    source: String,
    log: String,
    /// The path of the compiled shared library.
    code: String,
}

/// The signature of `standin::run` in `prelude.hpp`.
type Run = unsafe extern "C" fn(*mut c_void, *const [c_uint; 4], u64);
/// The signature of the functions that `BIND` defines in `prelude.hpp`.
type Bind = unsafe extern "C" fn(*mut *mut c_void, extern "C" fn(usize) -> usize, &mut Option<Run>) -> *mut c_void;

/// Returns the host address behind a device address in a kernel's parameters, or 0 if the address is not on the device.
extern "C" fn translate(address: usize) -> usize {
    resolve::<u8>(address, 1).map_or(0, |real| real as usize)
}

/// Copies a kernel's parameters, and queues the kernel on `stream`.
///
/// # Safety
/// `bind` must be a kernel's `Bind` function, and `parameters` must match that kernel.
unsafe fn launch(bind: Bind, shape: [c_uint; 4], stream: usize, parameters: *mut *mut c_void) -> Status {
    static KERNELS_RUN: AtomicUsize = AtomicUsize::new(0);
    require(
        !shape.contains(&0) && shape[1] <= 65535 && shape[2] * shape[3] <= 1024,
        "a launch is within a GPU's limits",
    )?;
    let mut run = None;
    // SAFETY: the caller guarantees that `parameters` match `bind`.
    let bound = unsafe { bind(parameters, translate, &mut run) };
    let run = run.ok_or(INVALID_VALUE)?;
    let is_skipped = SKIPPED.load(Ordering::Relaxed) == bind as usize;
    machine()?.queue(stream, Count::Launches, 1, move || {
        if is_skipped {
            return Ok(());
        }
        let number = KERNELS_RUN.fetch_add(1, Ordering::Relaxed);
        if Some(number) == setting("STANDIN_FAULT") {
            return Err(ILLEGAL_ADDRESS);
        }
        let mut seed = DefaultHasher::new();
        (setting("STANDIN_SEED").unwrap_or(0), number).hash(&mut seed);
        // SAFETY: `run` and `bound` came from `bind`, and `bound` is used only once.
        unsafe { run(bound, &shape, seed.finish()) };
        Ok(())
    })
}

export! {
    ["nvrtcVersion", "hiprtcVersion"] (major: *mut c_int, minor: *mut c_int) {
        (*major, *minor) = (0, version() as c_int);
        Ok(())
    }
    ["nvrtcCreateProgram", "hiprtcCreateProgram"]
        (out: *mut *mut Program, source: *const c_char, _: usize, headers: c_int, _: usize, _: usize) {
        *out = Box::into_raw(Box::new(Program {
            source: CStr::from_ptr(source).to_string_lossy().into(),
            ..Program::default()
        }));
        require(headers == 0, "kernels include nothing")
    }
    ["nvrtcCompileProgram", "hiprtcCompileProgram"]
        (program: &mut Program, count: c_int, options: *const *const c_char) {
        let options: Vec<&str> =
            (0..count as usize).filter_map(|i| CStr::from_ptr(*options.add(i)).to_str().ok()).collect();
        let nvidia = format!("--gpu-architecture=sm_{}", capability());
        let targets = [&*nvidia, "--offload-arch=gfx90a:sramecc+:xnack-"];
        require(targets.iter().any(|target| options.contains(target)), "code is compiled for the device at hand")?;
        let outcome = compile(&program.source, &options).unwrap_or_else(|cause| Err(cause.to_string()));
        outcome.map(|code| program.code = code).map_err(|log| { program.log = log; INVALID_VALUE })
    }
    ["nvrtcGetProgramLogSize", "hiprtcGetProgramLogSize"] (program: &Program, out: *mut usize) {
        *out = program.log.len();
        Ok(())
    }
    ["nvrtcGetProgramLog", "hiprtcGetProgramLog"] (program: &Program, out: *mut u8) {
        out.copy_from(program.log.as_ptr(), program.log.len());
        Ok(())
    }
    ["nvrtcGetCUBINSize", "hiprtcGetCodeSize"] (program: &Program, out: *mut usize) {
        *out = program.code.len() + 1;
        Ok(())
    }
    ["nvrtcGetCUBIN", "hiprtcGetCode"] (program: &Program, out: *mut u8) {
        out.copy_from(format!("{}\0", program.code).as_ptr(), program.code.len() + 1);
        Ok(())
    }
    ["nvrtcDestroyProgram", "hiprtcDestroyProgram"] (program: *mut *mut Program) {
        drop(Box::from_raw(*program));
        Ok(())
    }

    ["cuModuleLoadData", "hipModuleLoadData"] (out: *mut *mut Library, code: *const c_char) {
        drop(machine()?);
        *out = Box::into_raw(Box::new(Library::new(&*CStr::from_ptr(code).to_string_lossy()).or(Err(INVALID_VALUE))?));
        Ok(())
    }
    ["cuModuleGetFunction", "hipModuleGetFunction"] (out: *mut Bind, module: &Library, name: *const c_char) {
        let name = CStr::from_ptr(name).to_string_lossy();
        *out = *module.get(format!("bind_{name}")).or(Err(INVALID_VALUE))?;
        if setting("STANDIN_THREADS").is_some() {
            eprintln!("stand-in: running {name} on real threads");
        }
        if std::env::var("STANDIN_SKIP").is_ok_and(|skipped| skipped == name) {
            SKIPPED.store(*out as usize, Ordering::Relaxed);
        }
        Ok(())
    }
    ["cuLaunchKernel", "hipModuleLaunchKernel"]
        (kernel: Bind, x: c_uint, y: c_uint, z: c_uint, across: c_uint, down: c_uint, deep: c_uint, shared: c_uint,
         stream: usize, parameters: *mut *mut c_void, extra: usize) {
        require((z, deep, shared, extra) == (1, 1, 0, 0), "a launch has two dimensions, and no shared memory")?;
        launch(kernel, [x, y, across, down], stream, parameters)
    }
}
