//! The tree of divide and conquer: the matrix is halved, level by level, down to leaves.

use std::ops::Range;

use crate::layout::share;

/// The binary tree of submatrices. Level 0 is the whole matrix. The halves of node `index` are the nodes `2 index` and
/// `2 index + 1` of the next level.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Tree {
    pub n: usize,
    /// The level of the leaves, and so the number of levels that have merges.
    pub depth: usize,
}

impl Tree {
    /// Returns the shallowest tree whose leaves have order at most `leaf`. `leaf` must be at least 2, so that no node
    /// is empty.
    pub fn new(n: usize, leaf: usize) -> Self {
        Self { n, depth: n.div_ceil(leaf).next_power_of_two().ilog2() as usize }
    }

    /// The rows and columns of a node.
    pub fn node(&self, level: usize, index: usize) -> Range<usize> {
        share(self.n, index, 1 << level)
    }

    pub fn nodes(self, level: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        (0..1 << level).map(move |index| self.node(level, index))
    }

    /// The order of a level's largest node.
    pub fn order(&self, level: usize) -> usize {
        self.n.div_ceil(1 << level)
    }
}
