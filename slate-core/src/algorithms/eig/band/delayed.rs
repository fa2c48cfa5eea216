//! Delays the updates of he2hb, so that the trailing matrix gets those of several panels in one product (Wang and
//! others, PPoPP 2025). That product has a higher rank, and passes over the matrix less often.
//!
//! The panels form groups. While one group is *open* and collects panels, the previous one is applied, from left to
//! right in equal shares. So there is a share to overlap the factorization of every panel.
//!
//! ```text
//!   | done                    |     a   is up to date, and is being factored
//!   |      a                  |     b   lacks the updates of the open group
//!   |      a  b               |     c   lacks those of the previous group too
//!   |      a  b  b            |
//!   |      a  b  b  c  c  c   |
//! ```
//!
//! With one panel in a group, no update is left when `A22 V` is computed. This is the usual method with lookahead.

use super::super::update::Her2k;
use crate::algorithms::level3::RankUpdate;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::Axis;
use crate::scalar::Scalar;

/// The updates of consecutive panels, as one product `[V₀ W₀ V₁ W₁ ...] [W₀ V₀ W₁ V₁ ...]ᴴ`.
#[derive(Clone, Copy)]
struct Group<T> {
    /// The whole matrix, and the buffers of the two factors.
    buffers: RankUpdate<T>,
    /// The number of the factors' columns that are filled.
    rank: usize,
    /// The first row and column of the submatrix that lacks these updates.
    first: usize,
}

impl<T: Scalar> Group<T> {
    fn update(&self) -> RankUpdate<T> {
        self.buffers.trailing(self.first).terms(0..self.rank)
    }
}

/// The updates that the trailing matrix lacks.
#[derive(Clone, Copy)]
pub(super) struct Delayed<T> {
    b: usize,
    open: Group<T>,
    /// The number of panels that the open group still has room for.
    room: usize,
    closed: Group<T>,
}

/// The next share of an update: its first `columns`.
pub(super) struct Share<T> {
    update: RankUpdate<T>,
    columns: usize,
}

impl<T: Scalar> Share<T> {
    pub fn apply(&self, ctx: &Context) {
        self.update.apply(ctx, 0..self.columns);
    }
}

impl<T: Scalar> Delayed<T> {
    /// Reserves the buffers for reducing `a` to bandwidth `b`, and returns the state before the first panel.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, b: usize) -> Self {
        let n = a.rows.len;
        let room = arena.tuning.delayed_panels_for(arena.place, n, b);
        let [open, closed] = [b.min(n), n].map(|first| {
            let [x_mc, y_mr] = [a.rows, a.cols].map(|rows| Dist::reserve(arena, rows, Axis::whole(2 * b * room)));
            Group { buffers: RankUpdate { c: a, x_mc, y_mr, accuracy: Accuracy::Normwise }, rank: 0, first }
        });
        Self { b, open, room, closed }
    }

    /// The place for the next panel's V and W.
    pub fn next_panel(&self) -> Her2k<T> {
        let Group { buffers, rank, first } = self.open;
        Her2k::of(buffers.trailing(first).terms(rank..rank + 2 * self.b))
    }

    /// The updates that are missing. Each is of a square submatrix that ends where the matrix ends.
    pub fn missing(&self) -> impl Iterator<Item = RankUpdate<T>> {
        let updates = [self.open, self.closed].into_iter().filter(|group| group.rank > 0).map(|group| group.update());
        updates.filter(|update| update.c.rows.len > 0)
    }

    /// Takes in the [next panel](Self::next_panel), whose V and W are complete, and brings the following panel's
    /// columns up to date. Returns the share that must be applied before the following panel's W is formed.
    pub fn advance(&mut self, ctx: &Context) -> Share<T> {
        let b = self.b;
        let n = self.open.buffers.c.rows.len;
        let first = n.min(self.open.first + b);
        self.open.rank += 2 * b;
        self.open.update().apply(ctx, 0..first - self.open.first);
        self.open.first = first;
        self.room -= 1;
        if self.room == 0 {
            (self.closed, self.open) = (self.open, Group { rank: 0, first, ..self.closed });
            self.room = ctx.tuning.delayed_panels_for(ctx.place(), n - first, b);
        }

        // The share is one of `room` parts of a triangle with equal areas. It has at least one panel's columns, so the
        // closed group stays ahead of the factorization.
        let update = self.closed.update();
        let order = update.c.rows.len;
        let left = order as f64 * (1.0 - 1.0 / self.room as f64).sqrt();
        let columns = (order - left as usize).next_multiple_of(b).min(order);
        self.closed.first += columns;
        Share { update, columns }
    }
}
