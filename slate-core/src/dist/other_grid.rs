//! A stage's own process grid, and the transfers between it and the caller's.

use super::{Dist, Transfer};
use crate::comm::Arrangement;
use crate::context::Context;
use crate::layout::Place;
use crate::scalar::Scalar;

/// A grid of the same ranks as the caller's. The lists of places are `None` if the two grids are the same.
pub(crate) struct OtherGrid {
    /// The running routine's context on this grid.
    pub ctx: Context,
    /// For each rank of this grid, its place in the caller's.
    pub callers_places: Option<Vec<Place>>,
    /// For each rank of the caller's grid, its place in this one.
    own_places: Option<Vec<Place>>,
}

impl OtherGrid {
    /// The grid with this `arrangement`, or else the caller's, which `ctx` is on. Collective.
    pub fn new(ctx: &Context, arrangement: Option<Arrangement>) -> Self {
        let callers = ctx.grid();
        let own = arrangement.map(|arrangement| callers.rearranged(arrangement));
        Self {
            callers_places: own.as_ref().map(|own| own.places_in(callers)),
            own_places: own.as_ref().map(|own| callers.places_in(own)),
            ctx: ctx.on_grid(own.unwrap_or_else(|| callers.clone())),
        }
    }

    /// A transfer from the caller's grid to this one. It runs in this grid's context.
    pub fn load<T: Scalar>(&self, from: Dist<T>, to: Dist<T>) -> Transfer<'_, T> {
        from.to(to).across_grids(self.callers_places.as_deref())
    }

    /// A transfer from this grid to the caller's. It runs in the caller's context.
    pub fn store<T: Scalar>(&self, from: Dist<T>, to: Dist<T>) -> Transfer<'_, T> {
        from.to(to).across_grids(self.own_places.as_deref())
    }
}
