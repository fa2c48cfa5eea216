//! The two checks that need a vendor's files but no GPU. `make gpu-check` runs them.
//!
//! `vendor_check cuda|hip` prints C++ assertions about the headers. With architectures after that, it compiles the
//! kernels for each, prints what they need, and fails if any spills or needs too much shared memory.

use slate_gpu::{Vendor, assertions, compile_all};

fn main() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let vendor = [Vendor::Cuda, Vendor::Hip]
        .into_iter()
        .find(|vendor| arguments.first().is_some_and(|name| name == vendor.name()));
    let vendor = vendor.ok_or("usage: vendor_check cuda|hip [ARCHITECTURE...]")?;
    let architectures = &arguments[1..];
    if architectures.is_empty() {
        print!("{}", assertions(vendor));
        return Ok(());
    }
    let usages = compile_all(vendor, architectures)?;
    print!("{}: the kernels compile in four precisions, and need at most\n{usages}", architectures.join(", "));
    let faults = usages.faults();
    if faults.is_empty() { Ok(()) } else { Err(faults.join(". ")) }
}
