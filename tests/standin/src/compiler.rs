//! Compiles kernels into a shared library for the host.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use crate::machine::setting;

const MARKER: &str = "__global__ void ";

fn cache() -> PathBuf {
    PathBuf::from(std::env::var_os("XDG_CACHE_HOME").expect("the stand-in needs XDG_CACHE_HOME")).join("standin")
}

fn has_real_threads() -> bool {
    setting("STANDIN_THREADS").is_some()
}

/// The kernel that `STANDIN_DROP_BARRIER` names.
fn spoiled_kernel() -> Option<String> {
    std::env::var("STANDIN_DROP_BARRIER").ok()
}

fn prelude() -> String {
    let runner = if has_real_threads() { include_str!("threads.hpp") } else { include_str!("fibers.hpp") };
    [include_str!("prelude.hpp"), runner].concat()
}

fn host_flags() -> Vec<&'static str> {
    // Unless symbols are hidden, the libraries of different precisions share a function's shared memory.
    let mut flags = vec!["-O2", "-shared", "-fPIC", "-fvisibility=hidden"];
    // The vendors' compilers fuse multiplications and additions wherever they can.
    flags.push("-ffp-contract=fast");
    #[cfg(target_arch = "x86_64")]
    flags.extend(is_x86_feature_detected!("fma").then_some("-mfma"));
    flags.extend(if has_real_threads() { &["-fsanitize=thread", "-g1"][..] } else { &[] });
    flags
}

/// A hash of all that affects the compiled code, apart from the source. The library caches code by this version.
pub fn version() -> u64 {
    let mut hasher = DefaultHasher::new();
    (prelude(), host_flags(), spoiled_kernel(), cache()).hash(&mut hasher);
    hasher.finish()
}

/// Returns the C++ file for some kernels: the prelude, each copy of the kernels in a namespace, and the exports.
fn for_host(source: &str) -> String {
    let mut source = source.replace("extern \"C\" ", "");
    if let Some(start) = spoiled_kernel().and_then(|kernel| source.find(&format!("{MARKER}{kernel}("))) {
        let rest = source.split_off(start).replacen("__syncthreads();", "", 1);
        source += &rest;
    }
    let copies = if has_real_threads() { &["first", "second"][..] } else { &["first"] };
    let namespaces = copies.iter().map(|copy| format!("namespace {copy} {{\n{source}\n}}\n"));
    let exports = source.split(MARKER).skip(1).filter_map(|rest| rest.split('(').next()).map(|kernel| {
        format!("BIND({kernel}{})\n", String::from_iter(copies.iter().map(|copy| format!(", {copy}::{kernel}"))))
    });
    [prelude()].into_iter().chain(namespaces).chain(exports).collect()
}

/// Compiles the kernels for the host, unless the library is already cached. The inner result holds the library's path,
/// or the compiler's error log.
pub fn compile(source: &str, options: &[&str]) -> std::io::Result<Result<String, String>> {
    let whole = for_host(source);
    let flags = Vec::from_iter(options.iter().copied().filter(|option| !option.starts_with("--")).chain(host_flags()));
    let mut hasher = DefaultHasher::new();
    (&whole, &flags).hash(&mut hasher);
    let [lock, text, library] =
        ["lock", "cpp", "so"].map(|ending| cache().join(format!("{:016x}.{ending}", hasher.finish())));

    std::fs::create_dir_all(cache())?;
    let lock = std::fs::File::create(lock)?;
    lock.lock()?;
    if !library.exists() {
        std::fs::write(&text, whole)?;
        let output =
            Command::new("c++").env_remove("LD_PRELOAD").args(flags).arg(text).arg("-o").arg(&library).output()?;
        if !output.status.success() {
            return Ok(Err(String::from_utf8_lossy(&output.stderr).into()));
        }
    }
    Ok(Ok(library.to_string_lossy().into()))
}
