//! The methods that a GPU uses only after they have passed a trial.

/// A method that must pass a trial before it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Chase,
    Eliminate,
    DenseSweeps,
    SlicedQr,
}

/// Says whether an operation may use a method. The first question about a method may run its trial, which overwrites
/// the lane's scratch.
pub type MayUse<'a> = &'a dyn Fn(Method) -> bool;
