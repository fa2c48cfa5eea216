//! Which ranks share a node.
//!
//! Ranks are put in *node order*: node after node, starting with the node of rank 0. A rank's position in that order is
//! its *seat*. Work that passes from rank to rank follows the seats, and so crosses the network as seldom as possible.

use std::collections::BTreeMap;

use crate::layout::{Place, Span};

/// The ranks of a communicator, grouped by node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Nodes(Vec<Vec<usize>>);

impl Nodes {
    /// Groups the ranks by their `labels`, which are equal exactly for the ranks of one node.
    pub fn labelled(labels: &[usize]) -> Self {
        let mut by_label = BTreeMap::<usize, Vec<usize>>::new();
        labels.iter().enumerate().for_each(|(rank, &label)| by_label.entry(label).or_default().push(rank));
        let mut nodes = Vec::from_iter(by_label.into_values());
        nodes.sort_by_key(|ranks| ranks[0]);
        Self(nodes)
    }

    /// The nodes of a communicator in which each rank has a new `number`, or none. The node order stays the same.
    pub fn renumbered(&self, number: &dyn Fn(usize) -> Option<usize>) -> Self {
        let nodes = self.0.iter().map(|ranks| Vec::from_iter(ranks.iter().copied().filter_map(number)));
        Self(nodes.filter(|ranks| !ranks.is_empty()).collect())
    }

    /// The ranks of each node.
    pub fn all(&self) -> &[Vec<usize>] {
        &self.0
    }

    /// The rank in each seat.
    pub fn ranks_by_seat(&self) -> Vec<usize> {
        self.0.concat()
    }

    pub fn seat_of(&self, rank: usize) -> usize {
        self.0.iter().flatten().position(|&other| other == rank).expect("every rank is on a node")
    }

    /// The index of a rank's node, and the rank's position among that node's ranks.
    pub fn locate(&self, rank: usize) -> (usize, usize) {
        let within = |(node, ranks): (usize, &Vec<usize>)| Some((node, ranks.iter().position(|&other| other == rank)?));
        self.0.iter().enumerate().find_map(within).expect("every rank is on a node")
    }

    /// Whether there are several nodes, and any of them has several ranks.
    pub fn has_two_levels(&self) -> bool {
        self.0.len() > 1 && self.0.iter().any(|ranks| ranks.len() > 1)
    }

    /// How the nodes lie in the grid of `place`, whose ranks are numbered as in [`Span::All`].
    pub fn shape_in(&self, place: Place) -> NodeShape {
        let mean_size = |line_of: &dyn Fn(usize) -> usize| {
            let lines =
                |ranks: &Vec<usize>| std::collections::BTreeSet::from_iter(ranks.iter().copied().map(line_of)).len();
            place.count(Span::All) as f64 / self.0.iter().map(lines).sum::<usize>() as f64
        };
        NodeShape {
            ranks: mean_size(&|_| 0),
            in_column: mean_size(&|rank| rank / place.p),
            in_row: mean_size(&|rank| rank % place.p),
        }
    }
}

/// How many ranks of a grid share a node, on average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NodeShape {
    /// The ranks on a node.
    pub ranks: f64,
    /// The ranks of one process column that share a node.
    pub in_column: f64,
    /// The ranks of one process row that share a node.
    pub in_row: f64,
}

impl NodeShape {
    /// Every rank has a node of its own.
    pub const SINGLE: Self = Self { ranks: 1.0, in_column: 1.0, in_row: 1.0 };

    /// Whether the grid of `place` lies on several nodes of this shape.
    pub fn are_several_in(self, place: Place) -> bool {
        self.ranks < place.count(Span::All) as f64
    }

    /// How many of the ranks that differ only along `span` share a node.
    pub fn along(self, span: Span) -> f64 {
        match span {
            Span::None => 1.0,
            Span::Rows => self.in_column,
            Span::Cols => self.in_row,
            Span::All => self.ranks,
        }
    }

    /// The shape of the nodes in the one-row grid of the first `size` ranks of a grid with `p` rows.
    pub fn of_first(self, size: usize, p: usize) -> Self {
        let ranks = self.in_column.min(size as f64) * self.in_row.min((size as f64 / p as f64).max(1.0));
        Self { ranks, in_column: 1.0, in_row: ranks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_holds_a_process_row_is_seen_as_one() {
        let nodes = Nodes::labelled(&[7, 3, 7, 3, 7, 3]);
        assert_eq!(nodes.ranks_by_seat(), [0, 2, 4, 1, 3, 5]);
        assert_eq!((nodes.seat_of(3), nodes.locate(3)), (4, (1, 1)));
        let shape = nodes.shape_in(Place { p: 2, q: 3, row: 0, col: 0 });
        assert_eq!(shape, NodeShape { ranks: 3.0, in_column: 1.0, in_row: 3.0 });
        assert!(nodes.has_two_levels() && !nodes.renumbered(&|rank| (rank < 2).then_some(rank)).has_two_levels());
    }
}
