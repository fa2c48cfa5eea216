//! Runs the two checks that need a vendor's headers and compiler, but no GPU. `make gpu-check` calls this program.
//!
//! `vendor_check cuda|hip` prints C++ assertions about the vendor's headers. If architectures follow the vendor's name,
//! the program compiles the kernels for each architecture instead, and prints their register and memory usage. It fails
//! if any kernel spills registers or needs too much shared memory.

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
