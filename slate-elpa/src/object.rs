//! An ELPA object: its settings, its grid and its timers.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::time::{Duration, Instant};

use slate_core::comm::{Comm, attach, is_running};
use slate_core::settings::say;
use slate_serve::settings::is_first_in_job;

use crate::settings::{Error, Result, Settings};

/// The settings without which no routine can run.
const REQUIRED: [&str; 4] = ["na", "nblk", "local_nrows", "local_ncols"];

/// The communicators in which a rank's number is its process row, and its process column.
const COMMUNICATORS: [&str; 2] = ["mpi_comm_rows", "mpi_comm_cols"];
const COORDINATES: [&str; 2] = ["process_row", "process_col"];

#[derive(Default)]
pub struct Timer {
    pub total: Duration,
    pub started: Option<Instant>,
}

#[derive(Default)]
pub struct Object {
    pub settings: Settings,
    pub timers: BTreeMap<String, Timer>,
    /// The communicators that `set_up` has made, because the program gave none. A program may ask for them.
    communicators: Vec<Comm>,
}

impl Object {
    /// Checks that the ranks form a grid, and fills in the settings that describe it. Collective.
    pub fn set_up(&mut self) -> Result<()> {
        let refuse = |cause: &str, prints: bool| {
            if prints {
                say(&format!("error: elpa_setup: {cause} (ELPA_ERROR_SETUP)"));
            }
            Error::Setup
        };
        let all = self.communicator("mpi_comm_parent").map_err(|cause| refuse(&cause, is_first_in_job()))?;
        let is_first = all.rank() == 0;
        let coordinates = [0, 1].map(|k| {
            let given = self.communicator(COMMUNICATORS[k]).map(|comm| comm.rank() as c_int);
            given.or(self.settings.integer(COORDINATES[k])).unwrap_or(-1)
        });
        let missing = REQUIRED.iter().position(|name| self.settings.integer(name).is_err());
        let records = all.collect(&[coordinates[0], coordinates[1], missing.map_or(-1, |index| index as c_int)]);
        let records = records.as_chunks::<3>().0;
        if let Some(index) = records.iter().find_map(|record| usize::try_from(record[2]).ok()) {
            return Err(refuse(&format!("{} is not set on every rank", REQUIRED[index]), is_first));
        }
        let mut places = Vec::from_iter(records.iter().map(|&[row, col, _]| [row, col]));
        places.sort_unstable();
        let [p, q] = places[places.len() - 1].map(|last| last.saturating_add(1));
        if !places.into_iter().eq((0..p).flat_map(|row| (0..q).map(move |col| [row, col]))) {
            let cause = "process_row and process_col must place the ranks of mpi_comm_parent on a full grid";
            return Err(refuse(cause, is_first));
        }

        for (k, name) in COMMUNICATORS.into_iter().enumerate() {
            self.settings.derive(COORDINATES[k], coordinates[k]);
            // Every rank splits, since only some may have been given the communicator.
            let made = Comm::split(&all, coordinates[1 - k] as usize, coordinates[k] as usize);
            if self.settings.integer(name).is_err() {
                self.settings.derive(name, made.to_fortran());
                self.communicators.push(made);
            }
        }
        let sizes = [("num_process_rows", p), ("num_process_cols", q), ("num_processes", p * q)];
        for (name, value) in sizes.into_iter().chain([("process_id", all.rank() as c_int)]) {
            self.settings.derive(name, value);
        }
        Ok(())
    }

    /// Returns the communicator that a setting names, or the reason why there is none.
    fn communicator(&self, name: &str) -> std::result::Result<Comm, String> {
        let family = attach()?;
        match self.settings.integer(name) {
            _ if !is_running() => Err("MPI is not running; call MPI_Init first".to_owned()),
            // SAFETY: MPI is attached, and a program keeps its communicators while it has an object on them.
            Ok(handle) if handle != family.null_communicator() => Ok(unsafe { Comm::from_fortran(handle) }),
            _ => Err(format!("{name} is not set, or is MPI_COMM_NULL")),
        }
    }
}
