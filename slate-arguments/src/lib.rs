//! ScaLAPACK's descriptors and option letters, as the library's matrices and options. The drop-in and the C interface share them.

pub mod descriptor;
pub mod letters;
pub mod reason;
pub mod shared;
