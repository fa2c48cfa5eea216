//! The QR and LQ factorizations, Q and products with it, least squares, and the SVD.

use slate::{Matrix, Scalar, Side, Trans};
use slate_core::layout::Span;
use slate_core::scalar::real;

use crate::arguments::Arguments;
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;
use crate::vectors::DistributedVector;
use crate::workspace::{Geometry, Lengths, Needs};

pub fn geqrf<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    factor::<T>(incoming, Span::Cols)
}

pub fn gelqf<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    factor::<T>(incoming, Span::Rows)
}

/// Returns the workspace for factoring an m x n matrix in panels of `width`.
fn factor_workspace(g: Geometry, width: usize, [m, n]: [usize; 2]) -> usize {
    width * (g.rows(m) + g.cols(n) + width + g.if_forwarded(g.mb + g.nb))
}

/// Returns the workspace that ScaLAPACK asks for to apply reflectors in panels of `width`. `lines` is the number of
/// local rows and columns that it stores for each panel.
fn apply_workspace(width: usize, lines: usize) -> usize {
    width * width + (width * (width - 1) / 2).max(width * lines)
}

/// Serves p?geqrf if `reflectors` is `Span::Cols` (one reflector for each column), and p?gelqf if it is `Span::Rows`.
fn factor<T: Scalar + Default>(incoming: &mut Incoming<'_>, reflectors: Span) -> Outcome {
    let args = &mut incoming.args;
    let m = args.size("M");
    let n = args.size("N");
    let a = args.matrix::<T>();
    let tau = args.output();
    let workspace = args.work::<T>();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_plain());
    let is_qr = reflectors == Span::Cols;
    let needs = Needs::of(call.ctx.grid(), &a, [m, n], |g, shape| {
        Lengths::of_work(factor_workspace(g, if is_qr { g.nb } else { g.mb }, shape))
    });
    call.require_workspace(&workspace, needs);
    let mut matrix = call.agree(|| call.wrap(&a, [m, n]))?;
    call.unless_query_or_small(&workspace, needs, &[m, n, m.min(n)], Class::FACTORIZATION)?;
    let taus = call.conclude((if is_qr { slate::geqrf } else { slate::gelqf })(call.ctx, matrix.view_mut()))?;
    workspace.answer(needs);
    DistributedVector::new(tau, call.ctx.grid(), &a, reflectors).set(&taus.unwrap_or_default());
    Ok(())
}

/// Reads TRANS for an orthogonal or unitary matrix. Besides 'N', a real routine accepts only 'T', and a complex routine
/// only 'C'.
fn unitary_trans<T: Scalar>(args: &mut Arguments<'_>) -> Trans {
    args.option("TRANS", &[(b'N', Trans::No), (if T::IS_COMPLEX { b'C' } else { b'T' }, Trans::Adjoint)])
}

pub fn unmqr<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let side = args.side();
    let trans = unitary_trans::<T>(args);
    let [m, n, k] = ["M", "N", "K"].map(|name| args.size(name));
    let a = args.matrix::<T>();
    let tau = args.output();
    let c = args.matrix::<T>();
    let workspace = args.work::<T>();
    let order = if side == Side::Left { m } else { n };
    args.require_at(args.position_of("K"), k <= order, "K");
    let suits = a.is_aligned() && c.is_aligned() && c.has_blocks_of(&a) && (side == Side::Right || c.has_rows_of(&a));
    let mut call = incoming.open_with_info()?.forwarding_only_if(suits);
    let needs = Needs::of(call.ctx.grid(), &c, [m, n, a.rows.block, a.cols.block], |g, [m, n, mb, nb]| {
        let of_reflectors = if side == Side::Left { 0 } else { g.rows(n) + g.transposed_cols(n) };
        let own = apply_workspace(nb.max(1), g.cols(n) + g.rows(m).max(of_reflectors));
        let margin = g.if_forwarded(nb * (nb + g.cols(n) + g.nb + n / g.p + 2 * mb));
        Lengths::of_work(g.if_served(own, factor_workspace(g, nb, [m, n]) + margin))
    });
    call.require_workspace(&workspace, needs);
    let [reflectors, mut c] = call.agree(|| Ok([call.wrap(&a, [order, k])?, call.wrap(&c, [m, n])?]))?;
    call.unless_query_or_small(&workspace, needs, &[m, n, k], Class::FACTORIZATION)?;
    let taus = DistributedVector::new(tau, call.ctx.grid(), &a, Span::Cols).get(call.ctx.grid(), k as usize);
    workspace.answer(needs);
    call.finish(slate::unmqr(call.ctx, side, trans, reflectors.view(), &taus, c.view_mut()))
}

pub fn ungqr<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let m = args.size("M");
    let n = args.size("N");
    args.require(n <= m, "N");
    let k = args.size("K");
    args.require(k <= n, "K");
    let a = args.matrix::<T>();
    let tau = args.output();
    let workspace = args.work::<T>();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_plain());
    let needs = Needs::of(call.ctx.grid(), &a, [m, n], |g, shape| Lengths::of_work(factor_workspace(g, g.nb, shape)));
    call.require_workspace(&workspace, needs);
    let mut q = call.agree(|| call.wrap(&a, [m, n]))?;
    call.unless_query_or_small(&workspace, needs, &[m, n, k], Class::FACTORIZATION)?;
    let taus = DistributedVector::new(tau, call.ctx.grid(), &a, Span::Cols).get(call.ctx.grid(), k as usize);
    workspace.answer(needs);
    call.finish(q.try_clone(call.ctx).and_then(|qr| slate::ungqr(call.ctx, qr.view(), &taus, q.view_mut())))
}

pub fn gels<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let trans = unitary_trans::<T>(args);
    let [m, n, nrhs] = ["M", "N", "NRHS"].map(|name| args.size(name));
    let a = args.matrix::<T>();
    let b = args.matrix::<T>();
    let workspace = args.work::<T>();
    let suits = a.is_aligned() && a.starts_whole() && b.starts_whole() && b.has_rows_of(&a);
    let mut call = incoming.open_with_info()?.forwarding_only_if(suits);
    let sizes = [m, n, nrhs, b.cols.block, a.longer_side()];
    let needs = Needs::of(call.ctx.grid(), &a, sizes, |g, [m, n, nrhs, nb_of_b, whole]| {
        let width = if m >= n { g.nb } else { g.mb };
        let taus = if m >= n { g.cols(n) } else { g.rows(m) };
        let solving = width * (width + 2 * (m.max(n) / g.p + g.mb + g.nb) + nrhs / g.q + 2 * nb_of_b);
        let of_b = g.with_column_block(nb_of_b.max(1)).cols(nrhs);
        let lines = if m >= n { g.rows(m) + of_b } else { g.rows(n) + of_b.max(g.cols(n) + g.t().transposed_cols(n)) };
        let factoring = factor_workspace(g, width, [m, n]);
        Lengths::of_work(
            taus + g
                .if_served(factoring.max(apply_workspace(width, lines)), factoring + g.if_forwarded(whole + solving)),
        )
    });
    call.require_workspace(&workspace, needs);
    let [mut a, mut b] = call.agree(|| Ok([call.wrap(&a, [m, n])?, call.wrap(&b, [m.max(n), nrhs])?]))?;
    call.unless_query_or_small(&workspace, needs, &[m, n, m.min(n).max(nrhs)], Class::FACTORIZATION)?;
    workspace.answer(needs);
    call.finish(slate::gels(call.ctx, trans, a.view_mut(), b.view_mut()))
}

pub fn gesvd<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let wants_u = args.job("JOBU");
    let wants_vt = args.job("JOBVT");
    let m = args.size("M");
    let n = args.size("N");
    let a = args.matrix::<T>();
    let s = args.output();
    let u = args.matrix_if::<T>(wants_u);
    let vt = args.matrix_if::<T>(wants_vt);
    let workspace = args.work::<T>();
    let rwork = T::IS_COMPLEX.then(|| args.output::<T::Real>());
    let k = m.min(n);
    let suits = [Some(a), u, vt].iter().flatten().all(|x| x.is_aligned() && x.starts_whole() && x.has_rows_of(&a));
    let mut call = incoming.open_with_info()?.forwarding_only_if(suits);
    let needs = Needs::of(call.ctx.grid(), &a, [m, n], |g, [m, n]| {
        let u_share = if wants_u { m.div_ceil(g.p * g.q) } else { 0 };
        let vt_share = if wants_vt { n.div_ceil(g.p * g.q) } else { 0 };
        let vectors = m.min(n) * (u_share + vt_share + 4) + g.nb * 2 * g.nb + m.max(n);
        let long_arrays = if T::IS_COMPLEX { 2 } else { 6 };
        let reducing = g.nb * (g.rows(m) + g.cols(n) + 1);
        let k = m.min(n);
        let rotated = usize::from(wants_u) * g.rows_among_all(m) + usize::from(wants_vt) * g.rows_among_all(n);
        let of_u = usize::from(wants_u) * apply_workspace(g.nb, g.cols(k) + g.rows(m));
        let of_vt = usize::from(wants_vt) * apply_workspace(g.mb, g.rows(k) + g.cols(n));
        let own = (reducing + g.cols(n)).max(k * rotated + (4 * k).max(of_u).max(of_vt));
        Lengths::of_work(1 + long_arrays * m.max(n) + g.if_served(own, reducing + g.if_forwarded(vectors)))
    });
    call.require_workspace(&workspace, needs);
    let (mut a, mut u, mut vt) = call.agree(|| {
        Ok((
            call.wrap(&a, [m, n])?,
            u.map(|u| call.wrap(&u, [m, k])).transpose()?,
            vt.map(|vt| call.wrap(&vt, [k, n])).transpose()?,
        ))
    })?;
    rwork.inspect(|rwork| rwork.set(real(1.0 + 4.0 * f64::from(m.max(n)))));
    call.unless_query_or_small(&workspace, needs, &[m, n, k], Class::SVD)?;
    let values = call.conclude(slate::gesvd(
        call.ctx,
        a.view_mut(),
        u.as_mut().map(Matrix::view_mut),
        vt.as_mut().map(Matrix::view_mut),
    ))?;
    workspace.answer(needs);
    s.fill(values.unwrap_or_default());
    Ok(())
}
