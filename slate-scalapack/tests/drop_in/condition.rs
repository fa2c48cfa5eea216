use slate::Scalar;
use slate_core::scalar::epsilon;
use slate_testkit::oracle::{self, Dense, adjoint, one_norm};

use crate::client::*;
use crate::factorizations::Case;
use crate::lu::getrf;

/// Checks gecon, trcon and pocon. The inverses of the test matrices have no negative elements, which makes our
/// estimates exact. ScaLAPACK's estimates of RCOND are only upper bounds.
pub fn estimates<T: Scalar>(case @ Case { sizes: [_, n, _], .. }: Case<'_>) {
    let excess = if std::env::var("SLATE_SCALAPACK_MIN_SIZE").unwrap() == "0" { 1.0 } else { 3.0 };
    let mut whole = integers::<f64>(4, (n, n)).mapv(|x| (-x.norm() / 512.0).into());
    whole.diag_mut().fill(1.0.into());
    let check = |name: &str, options: &[u8], a: &mut Distributed<T>, meant: &Dense| {
        let meant = if is(options[0], b'I') { adjoint(meant) } else { meant.clone() };
        let norm = (name != "trcon").then(|| narrow::<T::Real>(one_norm(&meant)));
        let mut rcond = [narrow::<T::Real>(NAN)];
        let info = Workspace::<T>::as_queried(|space| {
            let mut call = Call::of::<T>(name);
            call.values(options.to_vec()).sizes([n]).matrices([&mut *a]).values(norm).array(&mut rcond);
            call.workspace(space, [T::IS_COMPLEX, !T::IS_COMPLEX]).info()
        });
        let expected = if n == 0 { 1.0 } else { 1.0 / (one_norm(&meant) * one_norm(&inverse(&meant))) };
        let found: f64 = rcond[0].into();
        let rounding = oracle::tolerance(n, epsilon::<T>());
        let is_near = (1.0 - rounding..=excess + rounding).contains(&(found / expected));
        assert!(info == 0 && is_near, "{name}: INFO = {info}, and {found} for {expected}");
    };

    let mut lu = case.place::<T>(0, &oracle::shuffled(&whole));
    let ipiv = &mut lu.local_vector(UNSET);
    assert_eq!(getrf(n, &mut lu, ipiv), 0);
    for options @ [_, uplo, diag] in [*b"1LN", *b"iUU"] {
        check("gecon", &options[..1], &mut lu, &whole);
        let [meant, given] = triangular(&(&whole * 2.0), uplo, diag);
        check("trcon", &options, &mut case.place(0, &given), &meant);

        let [l, _] = triangular(&whole, b'L', b'N');
        check("pocon", &[uplo], &mut case.place(0, &stored_factor(&l, uplo)), &l.dot(&adjoint(&l)));
    }
}

#[test]
fn a_small_estimate_for_a_submatrix_is_right() {
    let outcome = crate::preloaded(6, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let blockings = [Blocking { source: [0, 2], offset: [10; 2], ..Blocking::square(5) }; 2];
        estimates::<f64>(Case { grid: &Blacs::new(3, 2), sizes: [0, 33, 0], blockings });
    });
    outcome.finishes(6);
}

#[test]
fn a_small_estimate_on_one_process_row_stays_within_its_workspace() {
    let outcome = crate::preloaded(6, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let blockings = [Blocking::square(1); 2];
        estimates::<slate::Complex<f64>>(Case { grid: &Blacs::new(1, 6), sizes: [0, 9, 0], blockings });
    });
    outcome.finishes(6);
}
