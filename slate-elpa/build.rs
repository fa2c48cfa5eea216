//! Gives the library a soname, so that a program which links it records its name, and not its path.

fn main() {
    // The soname has no version, since the interface is ELPA's and only grows.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libslate_elpa.so");
    println!("cargo::rerun-if-changed=build.rs");
}
