//! Converts ScaLAPACK's descriptors and option letters to the library's matrices and options. The drop-in and the C
//! interface both use this crate.

pub mod descriptor;
pub mod letters;
pub mod reason;
pub mod shared;
