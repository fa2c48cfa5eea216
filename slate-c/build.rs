//! Gives the library a soname, so that a program which links it records its name, and not its path.

fn main() {
    // The soname has no version, since the interface only grows.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libslate_c.so");
    println!("cargo::rerun-if-changed=build.rs");
}
