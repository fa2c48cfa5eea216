//! Forecasts an eigenproblem's memory and time, without MPI and without allocating its matrices.

use super::generalized::Hegv;
use super::model::{Estimate, Model};
use super::problem::Problem;
use super::solver::Solver;
use super::spectrum::Spectrum;
use crate::algorithms::grading::End;
use crate::comm::{Arrangement, GridOrder};
use crate::context::{Arena, Machine, Path, Reserved, Stages};
use crate::device::Sizing;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Kind, Place, Uplo};
use crate::matrix::Layout;
use crate::scalar::Scalar;

/// Planning visits every sweep of the bulge chase and every window. Within these limits that takes about a second.
const LARGEST_ORDER: usize = 4_000_000;
const MOST_RANKS: usize = 1_000_000;

/// A call of `heev` or `hegv`, for the lowest eigenvalues.
pub struct Job<'a> {
    /// The layout of A.
    pub layout: Layout,
    /// Whether there is a B, laid out as A is.
    pub is_generalized: bool,
    /// How many other matrices of A's size and layout the program holds.
    pub other_matrices: usize,
    /// The number of eigenvectors that are wanted. With 0, all eigenvalues are computed without vectors.
    pub vectors: usize,
    /// The numbers of process rows and columns.
    pub grid: (usize, usize),
    /// Each rank's target.
    pub device: &'a dyn Sizing,
    /// The rates of a rank.
    pub machine: Machine,
}

/// What a [`Job`] needs.
#[derive(Debug)]
pub struct Forecast {
    /// The method that would be chosen.
    pub stages: Stages,
    /// The bytes of A, B and Z on the first rank, which has the most. With a GPU, the host and the GPU each hold this
    /// much.
    pub matrices: usize,
    /// The bytes of the program's other matrices on that rank. They are on the host only.
    pub other_matrices: usize,
    /// The workspace of the rank that needs the most.
    pub workspace: Reserved,
    /// The stages in order.
    pub estimates: Vec<Estimate>,
}

impl Job<'_> {
    /// Forecasts the job. The memory is counted by the same code with which the routine reserves it.
    ///
    /// # Errors
    /// `Shape`, `Grid` and `Argument` for a job that `heev` would refuse, or that is too large to plan.
    pub fn forecast<T: Scalar>(&self) -> Result<Forecast> {
        let (p, q) = self.grid;
        let n = self.layout.shape().0;
        ensure!(p > 0 && q > 0, Grid, "a {p}x{q} grid has no ranks");
        ensure!(p.saturating_mul(q) <= MOST_RANKS, Grid, "a plan is for at most {MOST_RANKS} ranks, not {p}x{q}");
        ensure!((1..=LARGEST_ORDER).contains(&n), Shape, "a plan is for an order from 1 to {LARGEST_ORDER}, not {n}");
        ensure!(self.layout.shape().1 == n, Shape, "A must be square");
        ensure!(self.vectors <= n, Shape, "a matrix of order {n} does not have {} eigenvectors", self.vectors);
        // Ranks differ by a block, and by their part of the band. The corners and the middle show both.
        let mut places: Vec<Place> = [(0, 0), (p - 1, 0), (p / 2, q / 2), (0, q - 1), (p - 1, q - 1)]
            .map(|(row, col)| Place { p, q, row, col })
            .into();
        places.dedup();
        let all = places.into_iter().map(|place| self.at::<T>(place)).collect::<Result<Vec<_>>>()?;
        // The first rank's matrices and the largest workspace together bound every rank's memory.
        let (matrices, other_matrices) = (all[0].matrices, all[0].other_matrices);
        let most = all.into_iter().max_by_key(|forecast| forecast.workspace.total()).expect("there is a rank");
        Ok(Forecast { matrices, other_matrices, ..most })
    }

    fn at<T: Scalar>(&self, place: Place) -> Result<Forecast> {
        let problem = self.problem::<T>(place)?;
        let mut arena = Arena::counting(place, self.device.tuning(), self.machine, self.device);
        // The ranks fill the grid row by row, and each node has consecutive ones.
        let Place { p, q, row, col } = place;
        arena.node_shape = Arrangement::in_order(p, q, GridOrder::RowMajor).node_shape(self.machine.on_node as f64);
        arena.seat = row * q + col;
        arena.mailboxes(Path::Staged);
        if self.is_generalized {
            Hegv::reserve(&mut arena, &problem, problem.a, problem.a.seen_as(Kind::Hermitian(Uplo::Lower)), problem.z);
        } else {
            Solver::reserve(&mut arena, &problem);
        }
        let workspace = arena.reserved();
        let squares = if self.is_generalized { 2 } else { 1 };
        let matrices = (squares * problem.a.local.len() + problem.z.map_or(0, |z| z.local.len())) * size_of::<T>();

        let model = Model::on_best_ranks(&mut arena, &problem.shapes());
        let mut estimates = model.estimates();
        if self.is_generalized {
            estimates = Model::cheapest(&arena, &problem.shapes()).generalized(estimates, self.vectors);
        }
        let other_matrices = self.other_matrices.saturating_mul(problem.a.local.len() * size_of::<T>());
        Ok(Forecast { stages: model.plan.stages, matrices, other_matrices, workspace, estimates })
    }

    fn problem<T: Scalar>(&self, place: Place) -> Result<Problem<T>> {
        let (rows, cols) = self.layout.axes(place)?;
        let z = (self.vectors > 0).then(|| self.shaped(place, rows, cols.sub(0..self.vectors)));
        Ok(Problem::new(
            self.shaped(place, rows, cols),
            End::First,
            &z.map_or(Spectrum::All, |_| Spectrum::Indices(0..self.vectors)),
            z,
        ))
    }

    /// A matrix that has a shape but no memory.
    fn shaped<T: Scalar>(&self, place: Place, rows: Axis, cols: Axis) -> Dist<T> {
        let mut arena = Arena::counting(place, self.device.tuning(), self.machine, self.device);
        Dist::reserve(&mut arena, rows, cols)
    }
}
