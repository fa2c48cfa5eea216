//! Compiles the kernels at run time for the GPU in use, and caches the result on disk.
//!
//! A cached file's name is a hash of the source, the options and the compiler.

use std::ffi::{CString, c_int};
use std::path::PathBuf;
use std::ptr::null_mut;

use slate_core::loader::file_at;
use slate_core::scalar::Precision;

use super::cache::{self, hash, read_intact, write_whole};
use super::usage::{Format, Usages};
use crate::vendor::shared::Compiler;
use crate::vendor::table::{Failure, call};
use crate::vendor::{Api, Vendor, text};

const SOURCE: &str = concat!(
    include_str!("../kernels/base.cu"),
    include_str!("../kernels/product.cu"),
    include_str!("../kernels/cauchy.cu"),
    include_str!("../kernels/chase.cu"),
    include_str!("../kernels/copy.cu"),
    include_str!("../kernels/elementwise.cu"),
    include_str!("../kernels/hemv.cu"),
    include_str!("../kernels/lu.cu"),
    include_str!("../kernels/qr.cu"),
    include_str!("../kernels/sweeps.cu"),
    include_str!("../kernels/triangle.cu"),
    include_str!("../kernels/tsqr.cu"),
    "\0"
);

fn options(vendor: Vendor, architecture: &str, precision: Precision) -> [String; 4] {
    let (real, is_complex) = [("float", 0), ("double", 0), ("float", 1), ("double", 1)][precision as usize];
    let target = if vendor == Vendor::Cuda { "--gpu-architecture" } else { "--offload-arch" };
    [
        format!("{target}={architecture}"),
        "-std=c++17".into(),
        format!("-DREAL={real}"),
        format!("-DIS_COMPLEX={is_complex}"),
    ]
}

struct Compiled {
    code: Vec<u8>,
    log: String,
}

fn compile(compiler: &Compiler, options: &[String]) -> Result<Compiled, String> {
    let describe =
        |failure: Failure| format!("{} failed with status {} for {}", failure.symbol, failure.status, options[0]);
    let in_c = Vec::from_iter(options.iter().map(|option| CString::new(option.as_str()).unwrap_or_default()));
    let mut pointers = Vec::from_iter(in_c.iter().map(|option| option.as_ptr()));
    let mut program = null_mut();
    let mut size = 0;
    // SAFETY: the strings are NUL-terminated, and each buffer has the size that the compiler has just reported.
    unsafe {
        call!(
            compiler.create,
            (&mut program, SOURCE.as_ptr().cast(), c"kernels.cu".as_ptr(), 0, null_mut(), null_mut())
        )
        .map_err(describe)?;
        let code = call!(compiler.compile, (program, pointers.len() as c_int, pointers.as_mut_ptr())).and_then(|()| {
            call!(compiler.code_size, (program, &mut size))?;
            let mut code = vec![0u8; size];
            call!(compiler.code, (program, code.as_mut_ptr().cast())).map(|()| code)
        });
        let log = call!(compiler.log_size, (program, &mut size))
            .and_then(|()| text(size, |log| call!(compiler.log, (program, log))))
            .unwrap_or_default();
        call!(compiler.destroy, (&mut program)).map_err(describe)?;
        let code = code.map_err(|failure| format!("{}: {}", describe(failure), log.trim()))?;
        Ok(Compiled { code, log })
    }
}

/// Returns the path of the cache file for the compiled kernels, or `None` if they cannot be cached.
pub(super) fn cached_file(api: &Api, architecture: &str, precision: Precision) -> Option<PathBuf> {
    let options = options(api.vendor, architecture, precision);
    let mut version = (0, 0);
    // SAFETY: the query only writes to the two integers.
    unsafe { call!(api.compiler.version, (&mut version.0, &mut version.1)) }.ok()?;
    // hiprtc reports the same version in many releases, but the library's canonical file name differs between them.
    let library = file_at(api.compiler.version.pointers[0] as *mut _).and_then(|file| std::fs::canonicalize(file).ok());
    Some(cache::folder()?.join(format!("kernels-{:016x}", hash((SOURCE, &options, version, library)))))
}

/// Returns the compiled kernels. They come from the cache if possible, and are otherwise compiled and cached.
pub(super) fn code(api: &Api, architecture: &str, precision: Precision) -> Result<Vec<u8>, String> {
    let file = cached_file(api, architecture, precision);
    if let Some(code) = file.as_deref().and_then(read_intact) {
        return Ok(code);
    }
    let code = compile(&api.compiler, &options(api.vendor, architecture, precision))?.code;
    // A failed write is ignored: without the cache, later runs only start more slowly.
    file.inspect(|file| _ = write_whole(file, &code));
    Ok(code)
}

/// Compiles the kernels for each architecture in all precisions, and returns their register and memory usage. This
/// needs no GPU, and does not use the cache.
///
/// # Errors
/// Returns the name of a missing library or symbol, or the compiler's error log.
pub fn compile_all(vendor: Vendor, architectures: &[String]) -> Result<Usages, String> {
    let compiler = Compiler::load(vendor)?;
    let format = Format::of(vendor);
    let mut usages = Usages::default();
    for architecture in architectures {
        for precision in [Precision::S, Precision::D, Precision::C, Precision::Z] {
            let options = [&options(vendor, architecture, precision)[..], &[format.option.into()]].concat();
            usages.read(&format, &compile(&compiler, &options)?.log)?;
        }
    }
    Ok(usages)
}
