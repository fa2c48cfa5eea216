//! All of the `slate` crate that needs no MPI at build time. The drop-in and the tester use it under that name.

mod options;

pub use ndarray;
pub use num_complex::Complex;

pub use options::Options;
pub use slate_core::algorithms::{
    Double, Metric, Norm, Pencil, Scope, Side, Spectrum, add, broadcast_tile, copy, diagonal, element,
    fill_other_triangle, from_eigenpairs, funmh, gather, gather_all, gecon, gelqf, gels, gemm, geqrf, gesv, gesv_mixed,
    gesvd, getrf, getri, getrs, hadamard, heev, hegst, hegv, hegv_with_cutoff, hemm, her2k, herk, norm, pocon, polar,
    posv, posv_mixed, potrf, potri, potrs, redistribute, row_sums, scale, scale_columns, scale_rows, scatter, symm,
    syr2k, syrk, trace, trace_of_product, trcon, trmm, trsm, trtri, ungqr, unmqr,
};
pub use slate_core::comm::{Grid, GridOrder};
pub use slate_core::context::{Canceller, Context, Stages, Target};
pub use slate_core::error::{Error, ErrorKind, Result};
pub use slate_core::files::{read_npy, write_npy};
pub use slate_core::matrix::{
    Diag, General, Hermitian, Layout, Matrix, ReadOnly, Residency, Structure, Symmetric, Trans, Triangular, Uplo, View,
    ViewMut,
};
pub use slate_core::progress::Progress;
pub use slate_core::scalar::Scalar;
