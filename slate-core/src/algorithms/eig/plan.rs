//! What an eigenproblem would need of each rank, found without MPI and without allocating its matrices.

use super::Spectrum;
use super::model::{Estimate, Model};
use super::problem::Problem;
use super::solver::{Solver, crew_size};
use crate::context::{Arena, Machine, Reserved, Stages};
use crate::device::Sizing;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Block, Place};
use crate::matrix::Layout;
use crate::scalar::Scalar;

/// A call of `heev`, for the lowest eigenvalues.
pub struct Job<'a> {
    /// A's.
    pub layout: Layout,
    /// How many vectors are wanted. With none, all values are.
    pub vectors: usize,
    /// The numbers of process rows and columns.
    pub grid: (usize, usize),
    /// The processor of each rank.
    pub device: &'a dyn Sizing,
    /// Its speed.
    pub machine: Machine,
}

/// What a [`Job`] needs.
#[derive(Debug)]
pub struct Forecast {
    /// The method that would be chosen.
    pub stages: Stages,
    /// The bytes of A and Z on the rank that needs the most memory. With a GPU, both it and the host hold them.
    pub matrices: usize,
    /// That rank's workspace.
    pub workspace: Reserved,
    /// The stages in order.
    pub estimates: Vec<Estimate>,
}

impl Job<'_> {
    /// The memory is counted by the plan that `heev` itself reserves by.
    ///
    /// # Errors
    /// `Shape` and `Argument` for a job that `heev` would refuse.
    pub fn forecast<T: Scalar>(&self) -> Result<Forecast> {
        let ((p, q), n) = (self.grid, self.layout.shape().0);
        ensure!(p > 0 && q > 0, Grid, "a {p}x{q} grid has no ranks");
        ensure!(
            n > 0 && self.layout.shape().1 == n && self.vectors <= n,
            Shape,
            "A must be square and not empty, with no more vectors than columns"
        );
        // Ranks differ by a block, and by their part of the band. The corners and the middle show both.
        let mut places: Vec<Place> = [(0, 0), (p - 1, 0), (p / 2, q / 2), (0, q - 1), (p - 1, q - 1)]
            .map(|(row, col)| Place { p, q, row, col })
            .into();
        places.dedup();
        let all = places.into_iter().map(|place| self.at::<T>(place)).collect::<Result<Vec<_>>>()?;
        let most = all.into_iter().max_by_key(|forecast| forecast.matrices + forecast.workspace.total());
        Ok(most.expect("there is a rank"))
    }

    fn at<T: Scalar>(&self, place: Place) -> Result<Forecast> {
        let (rows, cols) = self.layout.axes(place)?;
        // SAFETY: a plan only asks its blocks for their shapes.
        let a = Dist::<T> {
            rows,
            cols,
            local: unsafe { Block::from_raw(std::ptr::null_mut(), rows.local_len(), cols.local_len(), 0) },
        };
        let z = (self.vectors > 0).then(|| a.col_range(0..self.vectors));
        let problem = Problem::new(a, &z.map_or(Spectrum::All, |z| Spectrum::Indices(0..z.cols.len)), z)?;

        let mut arena = Arena::counting(place, self.device.tuning(), self.machine, self.device, false);
        arena.staging();
        Solver::take(&mut arena, &problem);
        let workspace = arena.reserved();
        if let Some(crew) = crew_size(place, arena.tuning, rows.len) {
            arena.place = Place { p: 1, q: crew, row: 0, col: 0 };
        }
        let model = Model::new(&arena, &problem);
        let matrices = (a.local.len() + z.map_or(0, |z| z.local.len())) * size_of::<T>();
        Ok(Forecast { stages: model.choice(), matrices, workspace, estimates: model.estimates(model.choice()) })
    }
}
