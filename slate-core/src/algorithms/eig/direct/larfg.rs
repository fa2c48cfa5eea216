//! larfg: generates the Householder reflector of a distributed column.

use crate::comm::{Comm, NO_WORK, Reduction};
use crate::context::host_work::{Householder, dot};
use crate::scalar::{Scalar, equilibrating_factor, magnitude, real};

/// Overwrites `x`, this rank's part of the column, with its part of the reflector's v. `has_head` says whether this
/// rank holds the column's first element. Collective.
pub(super) fn larfg<T: Scalar>(comm: &Comm, x: &mut [T], has_head: bool) -> Householder<T> {
    let start = usize::from(has_head);
    let measure = |x: &[T]| {
        let (re, im) = if has_head { x[0].parts() } else { (0.0, 0.0) };
        let mut terms = [re, im, dot(&x[start..], &x[start..]).parts().0];
        comm.sum(&mut terms, NO_WORK);
        terms
    };
    let [mut re, mut im, mut below] = measure(x);
    let mut scale = 1.0;
    if !Householder::<T>::can_use(re * re + im * im + below) {
        let mut largest = [x.iter().map(|&x| magnitude(x)).fold(0.0, f64::max)];
        comm.all_reduce(&mut largest, Reduction::Max);
        scale = equilibrating_factor::<T>(largest[0]);
        x.iter_mut().for_each(|x| *x *= real(scale));
        [re, im, below] = measure(x);
    }

    let reflector = Householder::new(re, im, below);
    x[..start].fill(T::one());
    x[start..].iter_mut().for_each(|x| *x *= reflector.factor);
    Householder { beta: reflector.beta / scale, ..reflector }
}
