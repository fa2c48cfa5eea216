//! An object's settings: which ones exist, which values they take, and their form in a file.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::RangeInclusive;

use slate_core::settings::warn_once;
use slate_serve::elpa::LACKING;

/// The errors that we report, with the codes of ELPA's header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Error {
    General = -1,
    NotFound = -2,
    InvalidValue = -3,
    AlreadySet = -4,
    Setup = -6,
    ApiVersion = -8,
    CannotOpenFile = -12,
}

pub type Result<T> = std::result::Result<T, Error>;

/// The settings that describe the matrices and the grid, with their least values. Each can be set once.
const STRUCTURE: [(&str, c_int); 15] = [
    ("na", 1),
    ("nev", 0),
    ("nblk", 1),
    ("local_nrows", 0),
    ("local_ncols", 0),
    ("process_row", 0),
    ("process_col", 0),
    ("process_id", 0),
    ("num_process_rows", 1),
    ("num_process_cols", 1),
    ("num_processes", 1),
    ("mpi_comm_parent", c_int::MIN),
    ("mpi_comm_rows", c_int::MIN),
    ("mpi_comm_cols", c_int::MIN),
    ("blacs_context", c_int::MIN),
];

/// The settings that choose one of ELPA's methods from a list, with the number of choices. The default is the first.
const CHOICES: [(&str, c_int); 4] = [("solver", 2), ("real_kernel", 41), ("complex_kernel", 25), ("matrix_order", 2)];

/// The other settings that have no effect here, because they only tune ELPA or make it print. A name that ends in `_`
/// stands for all names that start with it. `check_pd` lets ELPA skip the eigenvectors, which we compute all the same.
const IGNORED: &str = "amd-gpu blocking_in_ cannon_ check_pd debug gpu gpu_ intel-gpu intermediate_bandwidth \
    internal_nblk limit_openmp_threads max_stored_rows measure_performance min_tile_size nbc_ nvidia-gpu omp_threads \
    output_ print_flops pxgemm_for_generalized pxtrmm_for_generalized qr stripewidth_ timings use_ccl use_gpu_id \
    verbose";

/// The settings that are real numbers. They belong to `check_pd`.
const REALS: [&str; 2] = ["thres_pd_single", "thres_pd_double"];
const DEFAULT_REAL: f64 = 1e-5;

enum Kind {
    Structure(RangeInclusive<c_int>),
    Choice(RangeInclusive<c_int>),
    Ignored,
    /// A setting that changes the result unless it is zero, with what it asks for.
    Lacking(&'static str),
}

fn kind_of(name: &str) -> Result<Kind> {
    let number_in = |table: &[(&str, c_int)]| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    let is_named = |known: &str| name == known || (known.ends_with('_') && name.starts_with(known));
    let lacking = LACKING.iter().find(|(known, _)| known.to_bytes() == name.as_bytes());
    number_in(&STRUCTURE)
        .map(|least| Kind::Structure(least..=c_int::MAX))
        .or(number_in(&CHOICES).map(|count| Kind::Choice(1..=count)))
        .or(IGNORED.split_whitespace().any(is_named).then_some(Kind::Ignored))
        .or(lacking.map(|(_, what)| Kind::Lacking(what)))
        .ok_or(Error::NotFound)
}

#[derive(Default)]
pub struct Settings {
    integers: BTreeMap<String, c_int>,
    reals: BTreeMap<String, f64>,
}

impl Settings {
    /// Returns a setting's value or its default. Only `nev` has a default among those of the structure.
    pub fn integer(&self, name: &str) -> Result<c_int> {
        match (self.integers.get(name), kind_of(name)?) {
            (Some(&value), _) => Ok(value),
            (None, Kind::Structure(_)) if name == "nev" => self.integer("na"),
            (None, Kind::Structure(_)) => Err(Error::General),
            (None, Kind::Choice(_)) => Ok(1),
            (None, Kind::Ignored | Kind::Lacking(_)) => Ok((name == "omp_threads").into()),
        }
    }

    pub fn is_set(&self, name: &str) -> Result<bool> {
        self.real(name).map(drop).or(kind_of(name).map(drop))?;
        Ok(self.integers.contains_key(name) || self.reals.contains_key(name))
    }

    pub fn can_set(&self, name: &str, value: c_int) -> Result<()> {
        let is_valid = match kind_of(name)? {
            Kind::Structure(_) if self.integers.contains_key(name) => return Err(Error::AlreadySet),
            Kind::Structure(_) if name == "nev" && self.integer("na").is_ok_and(|n| value > n) => false,
            Kind::Structure(valid) | Kind::Choice(valid) => valid.contains(&value),
            Kind::Ignored => true,
            Kind::Lacking(_) => value == 0,
        };
        is_valid.then_some(()).ok_or(Error::InvalidValue)
    }

    /// Sets an integer. A setting that we lack is stored although it is refused, so that a program which ignores the
    /// error gets another from the solver, and not the solution of a different problem.
    pub fn set_integer(&mut self, name: &str, value: c_int) -> Result<()> {
        let allowed = self.can_set(name, value);
        match kind_of(name)? {
            Kind::Lacking(what) if value > 0 => {
                warn_once(&format!("elpa_set: {name} = {value} is not supported ({what})"))
            }
            _ => allowed?,
        }
        self.integers.insert(name.to_owned(), value);
        allowed
    }

    /// Stores a setting that `elpa_setup` has derived.
    pub fn derive(&mut self, name: &str, value: c_int) {
        self.integers.insert(name.to_owned(), value);
    }

    pub fn real(&self, name: &str) -> Result<f64> {
        REALS.contains(&name).then(|| *self.reals.get(name).unwrap_or(&DEFAULT_REAL)).ok_or(Error::NotFound)
    }

    pub fn set_real(&mut self, name: &str, value: f64) -> Result<()> {
        self.real(name)?;
        self.reals.insert(name.to_owned(), value);
        Ok(())
    }

    /// Returns a line `name = value` for each integer that has been set.
    pub fn text(&self) -> String {
        self.integers.iter().map(|(name, value)| format!("{name} = {value}\n")).collect()
    }

    /// Sets the integers that lines `name = value` give, apart from those of the structure. ELPA's own files also have
    /// titles, and a name after a value.
    pub fn load(&mut self, text: &str) -> Result<()> {
        for (name, rest) in text.split(['\n', '\r']).filter_map(|line| line.split_once('=')) {
            let name = name.trim().to_lowercase();
            if !matches!(kind_of(&name), Ok(Kind::Structure(_))) && self.real(&name).is_err() {
                let value = rest.split_whitespace().next().and_then(|word| word.parse().ok());
                let outcome = value.ok_or(Error::InvalidValue).and_then(|value| self.set_integer(&name, value));
                outcome.inspect_err(|_| warn_once(&format!("elpa_load_settings: cannot set {name} ={rest}")))?;
            }
        }
        Ok(())
    }
}
