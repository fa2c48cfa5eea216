//! The bulge chase as one device operation, run sweep after sweep on one thread. It is the reference that a GPU's chase
//! is compared with.

use super::BandForm;
use super::bulge::Chaser;
use crate::device::{Chase, Kept, Share};
use crate::layout::{HostBlock, Schedule};
use crate::scalar::Scalar;

pub fn run_alone<T: Scalar>(op: Chase<T>) {
    let schedule @ Schedule { n, b, .. } = op.schedule();
    let form = BandForm::Hermitian;
    let diagonal = form.diagonal_row(T::PRECISION, b);
    let mut elements = vec![T::zero(); form.stored_rows(T::PRECISION, b) * (n + b)];
    // SAFETY: the operation owns its blocks, and `elements` is used only through `stored`.
    unsafe {
        let stored = HostBlock::from_raw(elements.as_mut_ptr(), form.stored_rows(T::PRECISION, b), n + b, 0);
        for j in 0..n {
            let len = (b + 1).min(n - j);
            stored.col_mut(j)[diagonal..][..len].copy_from_slice(&op.band.col(j)[j % b..][..len]);
        }
        let mut chaser = Chaser::new(form, stored, b);
        for sweep in 0..schedule.sweeps() {
            let reflector = op.carried.col_mut(sweep);
            chaser.begin(sweep, reflector);
            for step in 0..schedule.steps(sweep) {
                if let Some(Kept { reflectors, shares }) = op.kept {
                    let Share { first_step, steps, column } = shares.col(0)[sweep];
                    if (first_step..first_step + steps).contains(&step) {
                        reflectors.col_mut(column + step - first_step).copy_from_slice(reflector);
                    }
                }
                chaser.step(sweep + 1 + step * b, reflector);
            }
        }
        (0..n).for_each(|j| op.work.col_mut(j).copy_from_slice(&stored.col(j)[diagonal..][..2 * b]));
    }
}
