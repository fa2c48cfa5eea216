//! ELPA's routines. ELPA's interface asks for full matrices, but ELPA relies on the upper triangle.

mod eig;
mod object;
mod request;
mod skew;
mod triangular;
pub mod tuning;

pub use eig::{eigenvalues, eigenvectors, generalized_eigenvalues, generalized_eigenvectors, solve_tridiagonal};
pub use object::LACKING;
pub use request::{Caller, Language, Memory};
pub use skew::{skew_eigenvalues, skew_eigenvectors};
pub use triangular::{cholesky, hermitian_multiply, invert_triangular};

/// Calls the macro `$export` for each of ELPA's symbols. It gets the routine's name in reports, the symbol, the
/// function that serves it, and the [`Memory`] of its arrays.
#[macro_export]
macro_rules! for_each_elpa_routine {
    ($export:ident) => {
        $crate::for_each_elpa_routine!(@both $export, all, eigenvectors, "elpa_eigenvectors");
        $crate::for_each_elpa_routine!(@both $export, all, eigenvalues, "elpa_eigenvalues");
        $crate::for_each_elpa_routine!(@both $export, all, generalized_eigenvectors, "elpa_generalized_eigenvectors");
        $crate::for_each_elpa_routine!(@both $export, all, generalized_eigenvalues, "elpa_generalized_eigenvalues");
        $crate::for_each_elpa_routine!(@both $export, skew, skew_eigenvectors, "elpa_skew_eigenvectors");
        $crate::for_each_elpa_routine!(@both $export, skew, skew_eigenvalues, "elpa_skew_eigenvalues");
        $crate::for_each_elpa_routine!(@both $export, all, cholesky, "elpa_cholesky");
        $crate::for_each_elpa_routine!(@both $export, all, invert_triangular, "elpa_invert_trm");
        $crate::for_each_elpa_routine!(@both $export, all, hermitian_multiply, "elpa_hermitian_multiply");
        // These symbols do not name the memory. The generalized solvers had such symbols up to 2023.
        $crate::for_each_elpa_routine!(@real $export, solve_tridiagonal, "elpa_solve_tridiagonal", Host);
        $crate::for_each_elpa_routine!(@all $export, generalized_eigenvectors, "elpa_generalized_eigenvectors", Host);
        $crate::for_each_elpa_routine!(@all $export, generalized_eigenvalues, "elpa_generalized_eigenvalues", Host);
    };
    (@both $export:ident, $types:ident, $serve:ident, $stem:literal) => {
        $crate::for_each_elpa_routine!(@$types $export, $serve, concat!($stem, "_a_h_a"), Host);
        $crate::for_each_elpa_routine!(@$types $export, $serve, concat!($stem, "_d_ptr"), Device);
    };
    (@all $export:ident, $serve:ident, $stem:expr, $memory:ident) => {
        $crate::for_each_elpa_routine!(@real $export, $serve, $stem, $memory);
        $crate::for_each_elpa_routine!(@one $export, $serve, slate::Complex<f32>, concat!($stem, "_fc"), $memory);
        $crate::for_each_elpa_routine!(@one $export, $serve, slate::Complex<f64>, concat!($stem, "_dc"), $memory);
    };
    (@real $export:ident, $serve:ident, $stem:expr, $memory:ident) => {
        $crate::for_each_elpa_routine!(@one $export, $serve, f32, concat!($stem, "_f"), $memory);
        $crate::for_each_elpa_routine!(@one $export, $serve, f64, concat!($stem, "_d"), $memory);
    };
    // The matrices are real, but the solver is complex.
    (@skew $export:ident, $serve:ident, $stem:expr, $memory:ident) => {
        $crate::for_each_elpa_routine!(@one $export, $serve, slate::Complex<f32>, concat!($stem, "_f"), $memory);
        $crate::for_each_elpa_routine!(@one $export, $serve, slate::Complex<f64>, concat!($stem, "_d"), $memory);
    };
    (@one $export:ident, $serve:ident, $t:ty, $symbol:expr, $memory:ident) => {
        $export!(concat!("elpa_", stringify!($serve)), $symbol, $crate::elpa::$serve::<$t>, $memory);
    };
}
