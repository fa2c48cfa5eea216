//! PBLAS's sums and transposes, which all compute `C = alpha op(A) + beta C`.

use slate::{Scalar, Trans};

use crate::arguments::stored_shape;
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

pub fn geadd<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let trans = incoming.args.trans("TRANS");
    add::<T>(incoming, trans)
}

pub fn tran<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    add::<T>(incoming, Trans::Transpose)
}

pub fn tranc<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    add::<T>(incoming, Trans::Adjoint)
}

fn add<T: Scalar>(incoming: &mut Incoming<'_>, trans: Trans) -> Outcome {
    let args = &mut incoming.args;
    let [m, n] = ["M", "N"].map(|name| args.size(name));
    let alpha = args.value::<T>();
    let a = args.matrix::<T>();
    let beta = args.value();
    let c = args.matrix();
    let is_in_place = a.array == c.array;
    let mut call = incoming.open()?;
    call.unless_small::<T>(&[m, n], if trans == Trans::No { Class::SUM } else { Class::TRANSPOSE })?;
    let [a, mut c] = call.agree(|| Ok([call.wrap(&a, stored_shape(trans, [m, n]))?, call.wrap(&c, [m, n])?]))?;
    let [alpha, beta] = call.common_scalars([alpha, beta]);
    // Programs add a matrix to itself, and the library's sum would then read what it has overwritten.
    let a = if call.session.extremes(is_in_place.into()).most > 0.0 { a.try_clone(call.ctx) } else { Ok(a) };
    call.finish(a.and_then(|a| slate::add(call.ctx, alpha, a.view().with(trans), beta, c.view_mut())))
}
