//! The QR and LQ factorizations, what follows from them, and the SVD.

use slate::{Matrix, Scalar, Side, Trans};
use slate_core::layout::Span;
use slate_core::scalar::real;

use super::least;
use crate::arguments::Arguments;
use crate::call::{Incoming, Outcome};
use crate::vectors::Tied;
use crate::workspace::{Geometry, Needs};

pub fn geqrf<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    factor::<T>(incoming, Span::Cols)
}

pub fn gelqf<T: Scalar + Default>(incoming: &mut Incoming<'_>) -> Outcome {
    factor::<T>(incoming, Span::Rows)
}

/// What a factorization of m x n needs, in panels of `width`.
fn panels(g: Geometry, width: usize, [m, n]: [usize; 2]) -> usize {
    width * (g.rows(m) + g.cols(n) + width + g.spare(g.mb + g.nb))
}

/// There is a reflector for each of the columns, or of the rows.
fn factor<T: Scalar + Default>(incoming: &mut Incoming<'_>, reflectors: Span) -> Outcome {
    let args = &mut incoming.args;
    let m = args.size("M");
    let n = args.size("N");
    let a = args.matrix::<T>();
    let tau = args.output();
    let workspace = args.workspace::<T>([false; 2], 1);
    let mut call = incoming.open_with_info(a.is_plain())?;
    let is_qr = reflectors == Span::Cols;
    let needs =
        Needs::of(call.ctx.grid(), &a, [m, n], |g, shape| [panels(g, if is_qr { g.nb } else { g.mb }, shape), 0, 0]);
    call.require_workspace(&workspace, needs);
    let mut matrix = call.agree(|| call.wrap(&a, [m, n]))?;
    call.unless_query(&workspace, needs)?;
    call.unless_small(&[m, n, m.min(n)], least::FACTORIZATION)?;
    let taus = call.conclude((if is_qr { slate::geqrf } else { slate::gelqf })(call.ctx, matrix.view_mut()))?;
    workspace.answer(needs);
    Tied::new(tau, call.ctx.grid(), &a, reflectors).set(&taus.unwrap_or_default());
    Ok(())
}

/// A real routine takes 'T', and a complex one 'C'.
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
    let workspace = args.workspace::<T>([false; 2], 1);
    let order = if side == Side::Left { m } else { n };
    args.require(k <= order, "K");
    let mut call = incoming.open_with_info(
        a.is_aligned() && c.is_aligned() && c.has_blocks_of(&a) && (side == Side::Right || c.has_rows_of(&a)),
    )?;
    let needs = Needs::of(call.ctx.grid(), &c, [m, n, a.rows.block, a.cols.block], |g, [m, n, mb, nb]| {
        [panels(g, nb, [m, n]) + g.spare(nb * (nb + g.cols(n) + g.nb + n / g.p + 2 * mb)), 0, 0]
    });
    call.require_workspace(&workspace, needs);
    let [reflectors, mut c] = call.agree(|| Ok([call.wrap(&a, [order, k])?, call.wrap(&c, [m, n])?]))?;
    call.unless_query(&workspace, needs)?;
    call.unless_small(&[m, n, k], least::FACTORIZATION)?;
    let taus = Tied::new(tau, call.ctx.grid(), &a, Span::Cols).get(call.ctx.grid(), k as usize);
    workspace.answer(needs);
    call.finish(slate::unmqr(call.ctx, side, trans, reflectors.view(), &taus, c.view_mut()))
}

pub fn gels<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let trans = unitary_trans::<T>(args);
    let [m, n, nrhs] = ["M", "N", "NRHS"].map(|name| args.size(name));
    let a = args.matrix::<T>();
    let b = args.matrix::<T>();
    let workspace = args.workspace::<T>([false; 2], 1);
    let mut call =
        incoming.open_with_info(a.is_aligned() && a.starts_whole() && b.starts_whole() && b.has_rows_of(&a))?;
    let needs =
        Needs::of(call.ctx.grid(), &a, [m, n, nrhs, b.cols.block, a.longer_side()], |g, [m, n, nrhs, of_b, whole]| {
            let (width, taus) = if m >= n { (g.nb, g.cols(n)) } else { (g.mb, g.rows(m)) };
            let solving = width * (width + 2 * (m.max(n) / g.p + g.mb + g.nb) + nrhs / g.q + 2 * of_b);
            [taus + panels(g, width, [m, n]) + g.spare(whole + solving), 0, 0]
        });
    call.require_workspace(&workspace, needs);
    let [mut a, mut b] = call.agree(|| Ok([call.wrap(&a, [m, n])?, call.wrap(&b, [m.max(n), nrhs])?]))?;
    call.unless_query(&workspace, needs)?;
    call.unless_small(&[m, n, m.min(n).max(nrhs)], least::FACTORIZATION)?;
    workspace.answer(needs);
    call.finish(slate::gels(call.ctx, trans, a.view_mut(), b.view_mut()))
}

pub fn gesvd<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let wanted = ["JOBU", "JOBVT"].map(|name| args.job(name));
    let m = args.size("M");
    let n = args.size("N");
    let a = args.matrix::<T>();
    let s = args.output();
    let [u, vt] = wanted.map(|wanted| args.matrix_if::<T>(wanted));
    let workspace = args.workspace::<T>([false; 2], 1);
    let k = m.min(n);
    let rwork = T::IS_COMPLEX.then(|| args.output::<T::Real>());
    let suits = [Some(a), u, vt].iter().flatten().all(|x| x.is_aligned() && x.starts_whole() && x.has_rows_of(&a));
    let mut call = incoming.open_with_info(suits)?;
    let needs = Needs::of(call.ctx.grid(), &a, [m, n], |g, [m, n]| {
        let shares =
            [m, n].iter().zip(wanted).map(|(len, wanted)| usize::from(wanted) * len.div_ceil(g.p * g.q)).sum::<usize>();
        let vectors = m.min(n) * (shares + 4) + g.nb * 2 * g.nb + m.max(n);
        [1 + if T::IS_COMPLEX { 2 } else { 6 } * m.max(n) + g.nb * (g.rows(m) + g.cols(n) + 1) + g.spare(vectors), 0, 0]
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
    call.unless_query(&workspace, needs)?;
    call.unless_small(&[m, n, k], least::SVD)?;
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
