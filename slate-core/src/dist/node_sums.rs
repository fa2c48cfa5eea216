//! Adds the terms of a summed transfer within each node, so that each element leaves a node once.
//!
//! A *group* is the ranks of a node that hold terms of the same elements. They all-reduce their pieces for the other
//! nodes, and then take turns at sending them. Within a node, every rank sends its own terms.

use crate::comm::NodeShape;
use crate::context::{Context, Machine, machine_of};
use crate::layout::{Place, Span};

pub(super) struct NodeSums {
    /// The directions of the grid along which ranks hold different terms of the same elements.
    pub terms: Span,
    /// The ranks, numbered as in [`Span::All`].
    members: Vec<Member>,
    own_node: usize,
}

#[derive(Clone, Copy, Default)]
struct Member {
    node: usize,
    /// The rank's position in its group.
    position: usize,
    group_size: usize,
}

/// Whether it is faster to add `terms` within the nodes than to send them all. The all-reduce moves a rank's terms
/// twice within the node.
pub(crate) fn adds_within_nodes(machine: Machine, place: Place, nodes: NodeShape, terms: Span) -> bool {
    let saved = (1.0 - 1.0 / nodes.along(terms)) / machine.network.bandwidth;
    nodes.are_several_in(place) && saved > 2.0 / machine.in_node.bandwidth
}

impl NodeSums {
    /// Returns `None` unless it is [faster](adds_within_nodes) to add within the nodes.
    pub fn new(ctx: &Context, terms: Span) -> Option<Self> {
        let me = ctx.place();
        if !adds_within_nodes(machine_of(ctx), me, ctx.grid().node_shape(), terms) {
            return None;
        }
        let places = Vec::from_iter(me.peers(Span::All));
        let group_of = |&rank: &usize| places[rank].index(Span::All.without(terms));
        let mut members = vec![Member::default(); places.len()];
        for (node, ranks) in ctx.grid().nodes().all().iter().enumerate() {
            let mut ranks = ranks.clone();
            ranks.sort_by_key(group_of);
            for group in ranks.chunk_by(|x, y| group_of(x) == group_of(y)) {
                for (position, &rank) in group.iter().enumerate() {
                    members[rank] = Member { node, position, group_size: group.len() };
                }
            }
        }
        Some(Self { terms, own_node: members[me.index(Span::All)].node, members })
    }

    fn member(&self, rank: Place) -> Member {
        self.members[rank.index(Span::All)]
    }

    /// Whether `peer` is on this rank's node.
    pub fn is_near(&self, peer: Place) -> bool {
        self.member(peer).node == self.own_node
    }

    /// Whether the rank `from` sends its piece to the rank `to`. If not, another rank of its group sends their sum.
    pub fn sends(&self, from: Place, to: Place) -> bool {
        let Member { node, position, group_size } = self.member(from);
        node == self.member(to).node || (to.row + to.col) % group_size == position
    }
}
