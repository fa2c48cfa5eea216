//! The two checks that need a vendor's files but no GPU. `make gpu-check` runs them.
//!
//! `vendor_check cuda|hip` prints C++ assertions about the headers. With architectures after that, it compiles the
//! kernels for each.

use slate_gpu::{Vendor, assertions, compile_all};

fn main() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let vendor = [Vendor::Cuda, Vendor::Hip]
        .into_iter()
        .find(|vendor| arguments.first().is_some_and(|name| name == vendor.name()));
    let vendor = vendor.ok_or("usage: vendor_check cuda|hip [ARCHITECTURE...]")?;
    if arguments.len() == 1 {
        print!("{}", assertions(vendor));
    }
    for architecture in &arguments[1..] {
        println!(
            "{architecture}: the kernels compile in four precisions, to {} bytes",
            compile_all(vendor, architecture)?
        );
    }
    Ok(())
}
