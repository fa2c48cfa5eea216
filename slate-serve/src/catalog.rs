//! The routines of ScaLAPACK that are intercepted. The exported symbols, and the names that a user may disable, both
//! come from this one table.

/// Passes the table to the macro `$consumer`. Each row gives a function in `routines`, followed by the routine's name
/// in the real precisions and in the complex precisions.
#[macro_export]
macro_rules! with_catalog {
    ($consumer:ident) => {
        $consumer! {
            gemm: real "gemm" "GEMM" complex "gemm" "GEMM";
            symm: real "symm" "SYMM" complex "symm" "SYMM";
            hemm: complex "hemm" "HEMM";
            syrk: real "syrk" "SYRK" complex "syrk" "SYRK";
            herk: complex "herk" "HERK";
            syr2k: real "syr2k" "SYR2K" complex "syr2k" "SYR2K";
            her2k: complex "her2k" "HER2K";
            trmm: real "trmm" "TRMM" complex "trmm" "TRMM";
            trsm: real "trsm" "TRSM" complex "trsm" "TRSM";

            geadd: real "geadd" "GEADD" complex "geadd" "GEADD";
            tran: real "tran" "TRAN" complex "tranu" "TRANU";
            tranc: complex "tranc" "TRANC";
            gemr2d: real "gemr2d" "GEMR2D" complex "gemr2d" "GEMR2D";

            lange: real "lange" "LANGE" complex "lange" "LANGE";
            lansy: real "lansy" "LANSY" complex "lansy" "LANSY";
            lanhe: complex "lanhe" "LANHE";
            lantr: real "lantr" "LANTR" complex "lantr" "LANTR";

            potrf: real "potrf" "POTRF" complex "potrf" "POTRF";
            potrs: real "potrs" "POTRS" complex "potrs" "POTRS";
            posv: real "posv" "POSV" complex "posv" "POSV";
            potri: real "potri" "POTRI" complex "potri" "POTRI";
            trtri: real "trtri" "TRTRI" complex "trtri" "TRTRI";

            heev: real "syev" "SYEV" complex "heev" "HEEV";
            heevd: real "syevd" "SYEVD" complex "heevd" "HEEVD";
            heevr: real "syevr" "SYEVR" complex "heevr" "HEEVR";
            heevx: real "syevx" "SYEVX" complex "heevx" "HEEVX";
            hegvx: real "sygvx" "SYGVX" complex "hegvx" "HEGVX";
            hegst: real "sygst" "SYGST" complex "hegst" "HEGST";
            hengst: real "syngst" "SYNGST" complex "hengst" "HENGST";

            getrf: real "getrf" "GETRF" complex "getrf" "GETRF";
            getrs: real "getrs" "GETRS" complex "getrs" "GETRS";
            gesv: real "gesv" "GESV" complex "gesv" "GESV";
            getri: real "getri" "GETRI" complex "getri" "GETRI";

            geqrf: real "geqrf" "GEQRF" complex "geqrf" "GEQRF";
            gelqf: real "gelqf" "GELQF" complex "gelqf" "GELQF";
            unmqr: real "ormqr" "ORMQR" complex "unmqr" "UNMQR";
            ungqr: real "orgqr" "ORGQR" complex "ungqr" "UNGQR";
            gels: real "gels" "GELS" complex "gels" "GELS";
            gesvd: real "gesvd" "GESVD" complex "gesvd" "GESVD";

            gecon: real "gecon" "GECON" complex "gecon" "GECON";
            pocon: real "pocon" "POCON" complex "pocon" "POCON";
            trcon: real "trcon" "TRCON" complex "trcon" "TRCON";
        }
    };
}

macro_rules! list_names {
    ($($serve:ident: $(real $real:literal $REAL:literal)? $(complex $complex:literal $COMPLEX:literal)?;)+) => {
        /// The name of each ScaLAPACK routine in each precision, such as `pdgemm`, followed by ELPA's routines. Each
        /// ELPA name covers all precisions.
        pub const ROUTINES: &[&str] = &[
            $($(concat!("ps", $real), concat!("pd", $real),)? $(concat!("pc", $complex), concat!("pz", $complex),)?)+
            "elpa_eigenvectors", "elpa_eigenvalues", "elpa_generalized_eigenvectors", "elpa_generalized_eigenvalues",
            "elpa_skew_eigenvectors", "elpa_skew_eigenvalues", "elpa_solve_tridiagonal", "elpa_cholesky",
            "elpa_invert_triangular", "elpa_hermitian_multiply",
        ];
    };
}

with_catalog!(list_names);
