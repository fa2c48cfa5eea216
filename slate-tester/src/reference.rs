//! The system's ScaLAPACK, loaded only to be timed.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;

use libloading::Library;
use mpi::collective::SystemOperation;
use slate::Scalar;

use crate::Result;
use crate::cli::{Case, Jobz, name};
use crate::trial::{Array, combined, timed};

type Argument = *mut c_void;

/// It stays loaded, since MPI keeps functions of BLACS's until it ends.
pub struct ScaLapack(ManuallyDrop<Library>);

fn by_address<T>(value: &T) -> Argument {
    std::ptr::from_ref(value).cast_mut().cast()
}

fn letter(option: &impl clap::ValueEnum) -> u8 {
    name(option).as_bytes()[0]
}

fn integer(size: usize) -> Result<c_int> {
    Ok(size.try_into().map_err(|_| format!("{size} is too large for ScaLAPACK's integers"))?)
}

impl ScaLapack {
    /// Loads `file`, or else the system's library for our MPI. Collective.
    pub fn load(file: Option<&str>) -> Result<Self> {
        let is_open_mpi = mpi::environment::library_version().is_ok_and(|version| version.contains("Open MPI"));
        let stems = [if is_open_mpi { "libscalapack-openmpi" } else { "libscalapack-mpich" }, "libscalapack"];
        let usual =
            stems.iter().flat_map(|stem| ["", ".2.2", ".2.1", ".2"].map(|version| format!("{stem}.so{version}")));
        let files: Vec<String> = file.map_or_else(|| usual.collect(), |file| vec![file.to_owned()]);
        // SAFETY: loading ScaLAPACK runs nothing but its libraries' initialisers.
        let library = files.iter().find_map(|file| unsafe { Library::new(file) }.ok());

        let everywhere = combined(&[library.is_some()], SystemOperation::logical_and())[0];
        let missing = || {
            format!("--ref y needs ScaLAPACK, but {} does not load on every rank; name it with --ref-library", files[0])
        };
        Ok(Self(ManuallyDrop::new(library.filter(|_| everywhere).ok_or_else(missing)?)))
    }

    /// Calls a Fortran routine. The 1s after its arguments are the lengths of its strings.
    ///
    /// # Safety
    /// The arguments are those that the routine documents.
    unsafe fn call(&self, routine: &str, arguments: &[Argument]) -> Result<()> {
        macro_rules! call_with {
            ($($index:literal)+) => {
                // SAFETY: in C's convention a function ignores further arguments.
                unsafe {
                    let function = self.0.get::<unsafe extern "C" fn($(call_with!(@type $index)),+)>(format!("{routine}_"));
                    let function = function.map_err(|_| format!("the reference library has no {routine}"))?;
                    function($(arguments.get($index).copied().unwrap_or(std::ptr::without_provenance_mut(1))),+)
                }
            };
            (@type $index:literal) => { Argument };
        }
        call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
        Ok(())
    }

    /// Gives `work` the four arguments of each array, on a BLACS grid like the case's.
    fn with_operands<T, const N: usize>(
        &self,
        case: &Case,
        mut arrays: [Array<T>; N],
        work: impl FnOnce([[Argument; 4]; N]) -> Result<f64>,
    ) -> Result<f64> {
        let (mut context, p, q, nb) = (0, integer(case.grid.0)?, integer(case.grid.1)?, integer(case.nb)?);
        integer(case.sizes.into_iter().max().unwrap_or(0))?;
        // SAFETY: BLACS's arguments, for a grid of all ranks.
        unsafe {
            self.call("blacs_get", &[by_address(&-1), by_address(&0), (&raw mut context).cast()])?;
            self.call(
                "blacs_gridinit",
                &[(&raw mut context).cast(), by_address(&b'R'), by_address(&p), by_address(&q)],
            )?;
        }
        let descriptors = arrays
            .each_ref()
            .map(|a| [1, context, a.shape.0 as c_int, a.shape.1 as c_int, nb, nb, 0, 0, a.lld as c_int]);
        let operand = |i: usize| {
            [arrays[i].local.as_mut_ptr().cast(), by_address(&1), by_address(&1), by_address(&descriptors[i])]
        };
        let seconds = work(std::array::from_fn(operand));
        // SAFETY: the grid made above.
        unsafe { self.call("blacs_gridexit", &[by_address(&context)]) }?;
        seconds
    }

    /// The time of p?gemm.
    pub fn gemm<T: Scalar>(&self, case: &Case, [alpha, beta]: [T; 2], arrays: [Array<T>; 3]) -> Result<f64> {
        let (trans, sizes) = ([letter(&case.trans_a), letter(&case.trans_b)], case.sizes.map(|size| size as c_int));
        self.with_operands(case, arrays, |[a, b, c]| {
            let (trans, sizes) = (trans.each_ref().map(by_address), sizes.each_ref().map(by_address));
            let arguments = [&trans[..], &sizes, &[by_address(&alpha)], &a, &b, &[by_address(&beta)], &c].concat();
            // SAFETY: p?gemm's arguments.
            let (called, seconds) =
                timed(|| unsafe { self.call(&format!("p{}gemm", name(&case.precision)), &arguments) });
            called.map(|()| seconds)
        })
    }

    /// The time of p?heevd, or for values alone of p?heev.
    pub fn heev<T: Scalar>(&self, case: &Case, arrays: [Array<T>; 2]) -> Result<f64> {
        let (n, options, vectors) = (case.sizes[1], [letter(&case.jobz), letter(&case.uplo)], case.jobz == Jobz::V);
        let routine = format!(
            "p{}{}ev{}",
            name(&case.precision),
            if T::IS_COMPLEX { "he" } else { "sy" },
            if vectors { "d" } else { "" }
        );
        // A bound on the workspace of any rank, with the margin that ScaLAPACK's own answer lacks.
        let (rows, cols) = (n.div_ceil(case.grid.0) + case.nb, n.div_ceil(case.grid.1) + case.nb);
        let (panels, squares) =
            (8 * case.nb * (n + case.nb) + 16 * (n + case.grid.1), if vectors { 3 * rows * cols } else { 0 });
        let lengths = [
            panels + if T::IS_COMPLEX { 0 } else { squares },
            panels + if T::IS_COMPLEX { squares } else { 0 },
            panels,
        ];
        let counts = [integer(lengths[0])?, integer(lengths[1])?, integer(lengths[2])?];

        let zero = slate_core::scalar::real::<T::Real>(0.0);
        let (mut work, mut rwork, mut iwork) =
            (vec![T::zero(); lengths[0]], vec![zero; lengths[1]], vec![0 as c_int; lengths[2]]);
        let (mut values, mut info, order) = (vec![zero; n], 0 as c_int, n as c_int);
        self.with_operands(case, arrays, |[a, z]| {
            let mut arguments =
                [&options.each_ref().map(by_address)[..], &[by_address(&order)], &a, &[values.as_mut_ptr().cast()], &z]
                    .concat();
            let arrays: [(Argument, bool); 3] = [
                (work.as_mut_ptr().cast(), true),
                (rwork.as_mut_ptr().cast(), T::IS_COMPLEX),
                (iwork.as_mut_ptr().cast(), vectors),
            ];
            arguments.extend(
                arrays
                    .iter()
                    .zip(&counts)
                    .filter(|(array, _)| array.1)
                    .flat_map(|(array, count)| [array.0, by_address(count)]),
            );
            arguments.push((&raw mut info).cast());
            // SAFETY: the routine's arguments.
            let (called, seconds) = timed(|| unsafe { self.call(&routine, &arguments) });
            called?;
            // ScaLAPACK can fail on some ranks alone, and all must leave together.
            let [least, most] =
                [SystemOperation::min(), SystemOperation::max()].map(|which| combined(&[info], which)[0]);
            let info = if least < 0 { least } else { most };
            if info == 0 { Ok(seconds) } else { Err(format!("ScaLAPACK's {routine} returned INFO = {info}").into()) }
        })
    }
}
