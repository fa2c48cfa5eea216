//! Asks the MPI library whether it is GPU-aware, that is, whether it accepts GPU addresses.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

use slate_core::comm::{extension, library_version};
use slate_core::settings::variable;

use crate::vendor::Vendor;

/// Returns an error with advice unless MPI, and UCX if MPI uses it, support this vendor's GPUs. With `is_forced`, an
/// MPI that has no query function is assumed to be GPU-aware.
pub fn confirm(vendor: Vendor, is_forced: bool) -> Result<(), String> {
    let name = vendor.name();
    let mapped = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    match ask(vendor, &mapped) {
        Some(false) if is_crays() => Err(advice_for_cray(vendor, &mapped)),
        Some(false) => Err(format!(
            "this MPI says that it does not take their addresses; for speed, use one that is built and set up for \
             {name}"
        )),
        None if !is_forced => {
            Err("this MPI cannot be asked whether it takes their addresses; if it does, set SLATE_GPU_AWARE_MPI=1"
                .into())
        }
        _ if variable("OMPI_MCA_pml").as_deref() == Some("ob1") => Ok(()),
        _ => confirm_ucx(vendor, &mapped, &variable("UCX_TLS").unwrap_or_default()),
    }
}

fn is_crays() -> bool {
    library_version().contains("CRAY")
}

/// Says how to make Cray's MPI GPU-aware. A program that was built for CPUs seldom links the GPU transport library, and
/// MPI aborts if the variable is set without it. `mapped` is the text of `/proc/self/maps`.
fn advice_for_cray(vendor: Vendor, mapped: &str) -> String {
    let transport = if vendor == Vendor::Cuda { "cuda" } else { "hsa" };
    let root = variable("CRAY_MPICH_ROOTDIR").unwrap_or_else(|| "$CRAY_MPICH_ROOTDIR".into());
    let preload = format!(", and add {root}/gtl/lib/libmpi_gtl_{transport}.so to LD_PRELOAD");
    format!(
        "Cray's MPI is not set up to take their addresses; for speed, set MPICH_GPU_SUPPORT_ENABLED=1{}",
        if mapped.contains("libmpi_gtl_") { "" } else { &preload }
    )
}

/// Checks that UCX, if it is in use, has a transport for this vendor's GPUs and is allowed to use it. Open MPI's own
/// answer does not cover UCX. `mapped` is the text of `/proc/self/maps`, and `transports` is the value of `UCX_TLS`.
fn confirm_ucx(vendor: Vendor, mapped: &str, transports: &str) -> Result<(), String> {
    let module = if vendor == Vendor::Cuda { "cuda" } else { "rocm" };
    let names_it =
        transports.contains(&format!("{module}_copy")) || transports.split(['^', ',']).any(|name| name == module);
    let is_allowed = ["", "all"].contains(&transports) || names_it != transports.starts_with('^');
    if !mapped.contains("/ucx/libuct_") || (is_allowed && mapped.contains(&format!("/libuct_{module}"))) {
        return Ok(());
    }
    Err(format!(
        "MPI runs over UCX, which has no {module} transport; use a UCX that is built for {module}, and let UCX_TLS \
         allow it"
    ))
}

/// Returns whether MPI reports support for this vendor's GPUs, or `None` if MPI cannot be queried.
fn ask(vendor: Vendor, mapped: &str) -> Option<bool> {
    let (names, code): (&[&str], c_int) = match vendor {
        Vendor::Cuda => (&["MPIX_Query_cuda_support"], 0),
        Vendor::Hip => (&["MPIX_Query_rocm_support", "MPIX_Query_hip_support"], 2),
    };
    // Cray's MPI is GPU-aware only if its environment variable is set and its GPU transport library is loaded.
    if is_crays() {
        return Some(mapped.contains("libmpi_gtl_") && variable("MPICH_GPU_SUPPORT_ENABLED").as_deref() == Some("1"));
    }
    // SAFETY: each pointer is cast to the signature that the MPI extension declares.
    unsafe {
        if let Some(query) = names.iter().find_map(|name| extension(name)) {
            return Some(transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(query)() == 1);
        }
        let query = extension("MPIX_GPU_query_support")?;
        let mut answer = 0;
        let status =
            transmute::<*mut c_void, unsafe extern "C" fn(c_int, &mut c_int) -> c_int>(query)(code, &mut answer);
        Some(status == 0 && answer == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_for_cray_names_the_vendors_transport_unless_it_is_loaded() {
        for (vendor, file) in [(Vendor::Cuda, "libmpi_gtl_cuda.so"), (Vendor::Hip, "libmpi_gtl_hsa.so")] {
            let [without, with] = ["/lib/libmpi_gnu.so", file].map(|mapped| advice_for_cray(vendor, mapped));
            assert!(without.ends_with(&format!("/gtl/lib/{file} to LD_PRELOAD")), "{without}");
            assert!(without.contains("MPICH_GPU_SUPPORT_ENABLED=1") && with.ends_with("MPICH_GPU_SUPPORT_ENABLED=1"));
        }
    }

    #[test]
    fn a_ucx_that_is_in_use_must_have_the_vendors_transport_and_be_allowed_it() {
        let without = "/lib/ucx/libuct_ib.so.0";
        let with = "/lib/ucx/libuct_ib.so.0 /lib/ucx/libuct_cuda.so.0";
        let passes = |mapped: &str, transports: &str| confirm_ucx(Vendor::Cuda, mapped, transports).is_ok();
        assert!(
            ["", "all", "rc,cuda", "sm,cuda_copy,cuda_ipc", "^tcp", "^cuda_ipc"]
                .iter()
                .all(|transports| passes(with, transports))
        );
        assert!(["rc,sm", "^cuda", "rc,cuda_ipc"].iter().all(|transports| !passes(with, transports)));
        assert!(
            passes("/lib/libucp.so.0", "rc") && !passes(without, "") && confirm_ucx(Vendor::Hip, with, "").is_err()
        );
    }
}
