//! Lists the blocks that each operation reads and writes. The simulated device in the tests checks every algorithm
//! against this list.

use super::cauchy::Cauchy;
use super::chase::{Chase, Kept};
use super::op::{Conversion, Gemm, Hemv, IndexedCopy, Map, Op};
use super::sweeps::{Sweeping, Sweeps};
use crate::layout::Block;
use crate::scalar::Scalar;

/// How an operation uses the elements of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The elements are only read.
    Read,
    /// The elements are read and written.
    Update,
    /// The elements are written, and their old values are never read.
    Overwrite,
}

impl Access {
    /// Returns the access to `y` in `y = x + beta y`.
    pub(crate) fn scaled_by<T: Scalar>(beta: T) -> Self {
        if beta.is_zero() { Self::Overwrite } else { Self::Update }
    }
}

/// A callback for the blocks of an operation, which may have different element types.
pub trait Visitor {
    /// Receives one block of the operation. A mask or an index map may limit the `access` to a part of the block.
    fn visit<U>(&mut self, block: &mut Block<U>, access: Access);
}

impl<T: Scalar> Op<T> {
    /// Calls `visitor` with every block of this operation.
    pub fn visit_blocks(&mut self, visitor: &mut impl Visitor) {
        use Access::{Overwrite, Read, Update};
        macro_rules! visit {
            ($($access:expr => $block:expr),+) => {{ $(visitor.visit($block, $access);)+ }};
        }
        match self {
            Self::Gemm(Gemm { a, b, beta, c, .. }) => visit!(Read => a, Read => b, Access::scaled_by(*beta) => c),
            Self::Hemv(Hemv { a, x, y, partial, .. }) => {
                visit!(Read => a, Read => x, Overwrite => y, Overwrite => partial)
            }
            Self::Copy(IndexedCopy { from, beta, to, .. }) => visit!(Read => from, Access::scaled_by(*beta) => to),
            Self::Map { a, map: Map::Fill(_), .. } => visit!(Overwrite => a),
            Self::Map { a, .. } | Self::Rotate { a, .. } => visit!(Update => a),
            Self::ScaleColumns { a, factors } | Self::ScaleElements { a, factors } => {
                visit!(Read => factors, Update => a)
            }
            Self::Measure { a, out, .. } => visit!(Read => a, Update => out),
            Self::PanelQr { v, r, t, .. } => visit!(Update => v, Overwrite => r, Overwrite => t),
            Self::Reconstruct { q, u_inverse, r, t } => {
                visit!(Update => q, Update => r, Overwrite => u_inverse, Overwrite => t)
            }
            Self::TriangularFactor { gram, taus, t } => visit!(Read => gram, Read => taus, Overwrite => t),
            Self::Trsm { a, b } => visit!(Read => &mut a.block, Update => b),
            Self::Cholesky { a, failure, .. } => visit!(Update => a, Update => failure),
            Self::Eliminate { a, pivots, .. } => visit!(Update => a, Overwrite => pivots),
            Self::Cauchy(Cauchy { points, sources, targets, expansions, .. }) => {
                visit!(Read => points, Read => sources, Overwrite => targets, Overwrite => expansions)
            }
            Self::Convert { a, single, conversion: Conversion::ToSingle, .. } => visit!(Read => a, Overwrite => single),
            Self::Convert { a, single, conversion: Conversion::ToDouble, .. } => visit!(Read => single, Overwrite => a),
            Self::Widen { from, to } => visit!(Read => from, Overwrite => to),
            Self::Chase(Chase { band, work, carried, kept }) => {
                visit!(Read => band, Overwrite => work, Overwrite => carried);
                if let Some(Kept { reflectors, shares }) = kept {
                    visit!(Read => shares, Overwrite => reflectors);
                }
            }
            Self::Sweeping(Sweeping::Start { z, scratch }) => {
                visit!(Update => &mut z.plain, Overwrite => &mut z.spare, Overwrite => scratch)
            }
            Self::Sweeping(Sweeping::Apply(Sweeps { reflectors, z, scratch, .. })) => {
                visit!(Read => reflectors, Update => &mut z.plain, Update => &mut z.spare, Overwrite => scratch)
            }
            Self::Sweeping(Sweeping::GetRows { z, to, .. }) => {
                visit!(Read => &mut z.plain, Read => &mut z.spare, Overwrite => to)
            }
            Self::Sweeping(Sweeping::SetRows { from, z, .. }) => {
                visit!(Read => from, Update => &mut z.plain, Update => &mut z.spare)
            }
            Self::Sweeping(Sweeping::Finish { z, scratch }) => {
                visit!(Read => &mut z.spare, Update => &mut z.plain, Overwrite => scratch)
            }
        }
    }
}
