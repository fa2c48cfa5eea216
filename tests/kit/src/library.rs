//! Builds small C libraries that imitate the system libraries of other machines.

use std::io::Write;
use std::process::{Command, Stdio};

/// Compiles `source` to the shared library `file`, and returns its full path. `file` is relative to the folder of the
/// test executable.
pub fn compile_c_library(file: &str, source: &str, flags: &[&str]) -> String {
    let path = std::env::current_exe().expect("the test has a file").with_file_name(file);
    std::fs::create_dir_all(path.parent().expect("it is in a folder")).expect("the target folder is writable");
    let mut command = Command::new("cc");
    command.args(["-shared", "-fPIC", "-D_GNU_SOURCE", "-x", "c", "-", "-o"]).arg(&path).args(flags);
    let mut compiler = command.stdin(Stdio::piped()).spawn().expect("there is a C compiler");
    compiler.stdin.take().expect("it has a pipe").write_all(source.as_bytes()).expect("it reads the source");
    assert!(compiler.wait().is_ok_and(|status| status.success()), "{file} does not compile");
    path.to_str().expect("the path is text").to_owned()
}
