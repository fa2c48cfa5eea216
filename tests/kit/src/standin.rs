//! Substitutes the stand-in library (`tests/standin`) for a GPU vendor's libraries.

use std::path::{Path, PathBuf};

/// The vendors, as verbose lines name them.
pub const VENDORS: [&str; 2] = ["cuda", "hip"];

/// Returns the path of the stand-in library. When preloaded, it also makes MPI accept its simulated GPU addresses.
pub fn library() -> String {
    beside_tests("libslate_standin.so").to_str().expect("the path is text").to_owned()
}

fn beside_tests(name: &str) -> PathBuf {
    std::env::current_exe().expect("the test has a file").with_file_name(name)
}

/// Returns the file names that the library tries first, so that a machine's real GPU libraries are not used.
fn files(vendor: &str) -> &'static [&'static str] {
    match vendor {
        "cuda" => &["libcuda.so.1", "libcublas.so.13", "libcusolver.so.12", "libnvrtc.so.13"],
        _ => &["libamdhip64.so.7", "librocblas.so.5", "librocsolver.so.0", "libhiprtc.so.7"],
    }
}

/// Returns the environment variables that simulate a machine with `vendor`'s GPUs. `more` adds variables for the
/// stand-in or the library.
pub fn machine(vendor: &str, more: &[(&str, &str)]) -> Vec<(String, String)> {
    machine_with(vendor, vendor, Path::new(&library()), more)
}

/// Returns the environment variables that simulate a machine whose GPU libraries lack `symbol`.
pub fn machine_without(vendor: &str, symbol: &str) -> Vec<(String, String)> {
    let mut bytes = std::fs::read(library()).expect("the stand-in is built");
    let name = format!("{symbol}\0");
    let at =
        bytes.windows(name.len()).position(|window| window == name.as_bytes()).expect("the stand-in has the symbol");
    bytes[at] = b'_';
    let [own, file] = [format!("standin-{}", std::process::id()), format!("standin-without-{symbol}.so")]
        .map(|name| beside_tests(&name));
    std::fs::write(&own, bytes).and_then(|()| std::fs::rename(own, &file)).expect("the target folder is writable");
    machine_with(&format!("without-{symbol}"), vendor, &file, &[])
}

fn machine_with(name: &str, vendor: &str, library: &Path, more: &[(&str, &str)]) -> Vec<(String, String)> {
    let [folder, cache] = [format!("standin-{name}"), "standin-cache".into()].map(|name| beside_tests(&name));
    std::fs::create_dir_all(&folder).expect("the target folder is writable");
    for file in files(vendor) {
        // Errors are ignored, because another test may just have created the link. The link is relative, so that a copy
        // of the target folder uses its own library.
        let link = Path::new("..").join(library.file_name().expect("the library is a file"));
        let _ = std::os::unix::fs::symlink(link, folder.join(file));
    }
    let path = format!("{}:{}", folder.display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    // OMPI_MCA_accelerator keeps an MPI with real GPU support from calling the stand-in.
    let usual = [
        ("LD_LIBRARY_PATH", &*path),
        ("XDG_CACHE_HOME", &cache.to_string_lossy()),
        ("OMPI_MCA_accelerator", "null"),
        ("ROCM_PATH", ""),
    ];
    usual.iter().chain(more).map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}
