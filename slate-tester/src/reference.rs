//! The system's ScaLAPACK, loaded only to be timed.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;

use libloading::Library;
use slate::{Scalar, Spectrum};
use slate_core::comm::{Comm, Family, Reduction, attach};

use crate::case::Case;
use crate::inputs::Input;
use crate::number::{Number, narrow};
use crate::options::{Jobz, name};
use crate::result::Result;
use crate::world::{all_reduce_one, anywhere, timed};

type Address = *mut c_void;

/// The expert eigensolvers get room to orthogonalise clusters of this size.
const LARGEST_CLUSTER: usize = 64;

/// An argument of a routine, or a few that belong together.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Letter(u8),
    Size(usize),
    /// Of the case's type. It serves as a real one too, since that part comes first.
    Scalar(Number),
    /// The array, its offsets and its descriptor.
    Matrix(&'a Input),
    /// Interchanges as the library counts them.
    Pivots(&'a [usize]),
    /// Zeros, with room for pivots, taus, singular values, or a workspace of integers or reals.
    Vector,
    VectorLength,
    /// The workspace and its length, which the routine is asked for first.
    Work,
    /// A workspace of a given length, and that length.
    Room {
        len: usize,
        element_size: usize,
    },
    Info,
}

impl Argument<'_> {
    pub fn input(&self) -> Option<&Input> {
        if let Self::Matrix(input) = self { Some(input) } else { None }
    }
}

/// A rank's part of a matrix, as a ScaLAPACK program holds it.
pub struct LocalArray<T> {
    pub shape: (usize, usize),
    pub local: Vec<T>,
    pub lld: usize,
}

/// What one argument's addresses point into during a call. Those of the scalars come first.
#[derive(Clone)]
struct Storage<T> {
    scalars: Vec<T>,
    integers: Vec<c_int>,
}

/// It stays loaded, since MPI keeps functions of BLACS's until it ends.
pub struct ScaLapack(ManuallyDrop<Library>);

fn by_address<T>(value: &T) -> Address {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// An option as LAPACK takes it: its first letter.
pub fn letter(option: &impl clap::ValueEnum) -> Argument<'static> {
    Argument::Letter(name(option).as_bytes()[0])
}

/// The routine's name in ScaLAPACK, where a real Hermitian matrix is a symmetric one, a real unitary matrix is an
/// orthogonal one, and no solver mixes precisions.
fn full_name(case: &Case) -> String {
    let (kind, rest) = case.routine.trim_end_matches("_mixed").split_at(2);
    let kind = match (kind, case.precision.is_complex()) {
        ("he", false) => "sy",
        ("un", false) => "or",
        _ => kind,
    };
    format!("p{}{kind}{rest}", name(&case.precision))
}

/// The interchanges of this rank's rows, counted from 1, and the block of room that ScaLAPACK wants after them.
fn own_pivots(case: &Case, pivots: &[usize]) -> Vec<c_int> {
    let (p, q) = case.grid;
    let rank = Comm::world().rank();
    let own = pivots.chunks(case.nb).skip(rank / q).step_by(p).flatten();
    own.map(|&pivot| pivot as c_int + 1).chain(std::iter::repeat_n(0, pivots.len() + case.nb)).collect()
}

/// ScaLAPACK can fail on some ranks alone, and all must leave together. Collective.
fn agree(routine: &str, info: c_int) -> Result<()> {
    let least = all_reduce_one(info, Reduction::Min);
    let most = all_reduce_one(info, Reduction::Max);
    let info = if least < 0 { least } else { most };
    // The expert drivers say so where they leave a large cluster's vectors as they are, which only saves them time.
    let has_left_clusters = routine.ends_with("vx") && info == 2;
    if info == 0 || has_left_clusters {
        Ok(())
    } else {
        Err(format!("ScaLAPACK's {routine} returned INFO = {info}").into())
    }
}

fn integer(size: usize) -> Result<c_int> {
    Ok(size.try_into().map_err(|_| format!("{size} is too large for ScaLAPACK's integers"))?)
}

impl ScaLapack {
    /// Loads `file`, or else the system's library for our MPI. Collective.
    pub fn load(file: Option<&str>) -> Result<Self> {
        let is_open_mpi = attach() == Ok(Family::OpenMpi);
        let stems = [if is_open_mpi { "libscalapack-openmpi" } else { "libscalapack-mpich" }, "libscalapack"];
        let usual =
            stems.iter().flat_map(|stem| ["", ".2.2", ".2.1", ".2"].map(|version| format!("{stem}.so{version}")));
        let files: Vec<String> = file.map_or_else(|| usual.collect(), |file| vec![file.to_owned()]);
        // SAFETY: loading ScaLAPACK runs nothing but its libraries' initialisers.
        let library = files.iter().find_map(|file| unsafe { Library::new(file) }.ok());

        let everywhere = !anywhere(library.is_none());
        let missing = || {
            format!("--ref y needs ScaLAPACK, but {} does not load on every rank; name it with --ref-library", files[0])
        };
        Ok(Self(ManuallyDrop::new(library.filter(|_| everywhere).ok_or_else(missing)?)))
    }

    /// Calls a Fortran routine. The 1s after its arguments are the lengths of its strings.
    ///
    /// # Safety
    /// The arguments are those that the routine documents.
    unsafe fn call(&self, routine: &str, arguments: &[Address]) -> Result<()> {
        macro_rules! call_with {
            ($($index:literal)+) => {
                // SAFETY: in C's convention a function ignores further arguments.
                unsafe {
                    let function = self.0.get::<unsafe extern "C" fn($(call_with!(@type $index)),+)>(format!("{routine}_"));
                    let function = function.map_err(|_| format!("the reference library has no {routine}"))?;
                    function($(arguments.get($index).copied().unwrap_or(std::ptr::without_provenance_mut(1))),+)
                }
            };
            (@type $index:literal) => { Address };
        }
        call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38);
        Ok(())
    }

    /// Gives `work` the four arguments of each array, on a BLACS grid like the case's.
    fn with_operands<T>(
        &self,
        case: &Case,
        arrays: &mut [LocalArray<T>],
        work: impl FnOnce(&[[Address; 4]]) -> Result<f64>,
    ) -> Result<f64> {
        let mut context = 0;
        let (p, q) = case.grid;
        let p = integer(p)?;
        let q = integer(q)?;
        let nb = integer(case.nb)?;
        integer(case.largest_size())?;
        // SAFETY: BLACS's arguments, for a grid of all ranks.
        unsafe {
            self.call("blacs_get", &[by_address(&-1), by_address(&0), (&raw mut context).cast()])?;
            self.call(
                "blacs_gridinit",
                &[(&raw mut context).cast(), by_address(&b'R'), by_address(&p), by_address(&q)],
            )?;
        }
        // ScaLAPACK's DTYPE, CTXT, M, N, MB, NB, RSRC, CSRC and LLD.
        let describe =
            |a: &LocalArray<T>| [1, context, a.shape.0 as c_int, a.shape.1 as c_int, nb, nb, 0, 0, a.lld as c_int];
        let descriptors: Vec<_> = arrays.iter().map(describe).collect();
        let operands = arrays.iter_mut().zip(&descriptors).map(|(array, descriptor)| {
            [array.local.as_mut_ptr().cast(), by_address(&1), by_address(&1), by_address(descriptor)]
        });
        let seconds = work(&operands.collect::<Vec<_>>());
        // SAFETY: the grid made above.
        unsafe { self.call("blacs_gridexit", &[by_address(&context)]) }?;
        seconds
    }

    /// The time of the case's routine. `arguments` are those that it documents, and `arrays` hold their matrices.
    pub fn time<T: Scalar>(&self, case: &Case, arguments: &[Argument<'_>], arrays: Vec<LocalArray<T>>) -> Result<f64> {
        self.time_of(&full_name(case), case, arguments, arrays)
    }

    fn time_of<T: Scalar>(
        &self,
        routine: &str,
        case: &Case,
        arguments: &[Argument<'_>],
        mut arrays: Vec<LocalArray<T>>,
    ) -> Result<f64> {
        let (p, q) = case.grid;
        // Every rank may round its share of a vector up to a whole block.
        let room = 4 * (case.largest_size() + case.nb * p * q);
        let run = |operands: &[[Address; 4]], work: &mut [T], length: c_int| {
            let mut operands = operands.iter();
            let mut addresses = Vec::new();
            let mut info = 0;
            let mut storage = vec![Storage::<T> { integers: Vec::new(), scalars: Vec::new() }; arguments.len()];
            for (argument, Storage { integers, scalars }) in arguments.iter().zip(&mut storage) {
                match argument {
                    Argument::Letter(letter) => addresses.push(by_address(letter)),
                    Argument::Size(value) => *integers = vec![integer(*value)?],
                    Argument::Scalar(value) => *scalars = vec![narrow(*value)],
                    Argument::Matrix(_) => addresses.extend(operands.next().expect("each matrix has an array")),
                    Argument::Pivots(pivots) => *integers = own_pivots(case, pivots),
                    Argument::Vector => *scalars = vec![T::zero(); room],
                    Argument::VectorLength => *integers = vec![integer(room)?],
                    Argument::Work => addresses.extend([work.as_mut_ptr().cast(), by_address(&length)]),
                    Argument::Room { len, element_size } => {
                        *integers = vec![integer(*len)?];
                        *scalars = vec![T::zero(); (len * element_size).div_ceil(size_of::<T>())];
                    }
                    Argument::Info => addresses.push((&raw mut info).cast()),
                }
                addresses.extend((!scalars.is_empty()).then_some(scalars.as_mut_ptr().cast()));
                addresses.extend((!integers.is_empty()).then_some(integers.as_mut_ptr().cast()));
            }
            // SAFETY: the routine's arguments.
            let (called, seconds) = timed(|| unsafe { self.call(routine, &addresses) });
            called.and(agree(routine, info)).map(|()| seconds)
        };
        self.with_operands(case, &mut arrays, |operands| {
            let mut answer = [T::zero()];
            if arguments.iter().any(|argument| matches!(argument, Argument::Work)) {
                run(operands, &mut answer, -1)?;
            }
            // The answer has no margin, and single precision may have rounded it down.
            let length = 2 * all_reduce_one(answer[0].parts().0, Reduction::Max) as usize + room;
            run(operands, &mut vec![T::zero(); length], integer(length)?)
        })
    }

    /// The time of p?heevd, or for values alone of p?heev. For a part of the spectrum it is p?heevx's, and with `b` p?hegvx's.
    pub fn eigensolver<T: Scalar>(
        &self,
        case: &Case,
        a: &Input,
        b: Option<&Input>,
        arrays: Vec<LocalArray<T>>,
    ) -> Result<f64> {
        let n = case.n;
        let (p, q) = case.grid;
        let vectors = case.jobz == Jobz::V;
        let which = case.subset.spectrum(n);
        let is_expert = b.is_some() || which != Spectrum::All;
        // A bound on the workspace of any rank, with the margin that ScaLAPACK's own answer lacks.
        let rows = n.div_ceil(p) + case.nb;
        let cols = n.div_ceil(q) + case.nb;
        let panels = 8 * case.nb * (n + case.nb) + 16 * (n + p * q);
        let squares = if vectors { 3 * rows * cols } else { 0 };
        let clusters = if is_expert { LARGEST_CLUSTER * n } else { 0 };
        let work = T::IS_COMPLEX.then_some(Argument::Room { len: panels, element_size: size_of::<T>() });
        let reals = Argument::Room { len: panels + squares + clusters, element_size: size_of::<T::Real>() };
        let integers =
            (vectors || is_expert).then_some(Argument::Room { len: panels, element_size: size_of::<c_int>() });
        let workspace = Vec::from_iter([work, Some(reals), integers].into_iter().flatten());
        let [jobz, uplo, order, a] = [letter(&case.jobz), letter(&case.uplo), Argument::Size(n), Argument::Matrix(a)];
        // Z is laid out as A is.
        let z = a;
        if !is_expert {
            let arguments = [&[jobz, uplo, order, a, Argument::Vector, z], &*workspace, &[Argument::Info]].concat();
            return self.time_of(&(full_name(case) + if vectors { "d" } else { "" }), case, &arguments, arrays);
        }

        // ScaLAPACK scales an interval's ends, so they must be well within the range.
        let real = |value: f64| Argument::Scalar(value.clamp(-1e30, 1e30).into());
        let (range, bounds) = match which {
            Spectrum::Indices(indices) => {
                (b'I', [real(0.0), real(0.0), Argument::Size(indices.start + 1), Argument::Size(indices.end)])
            }
            Spectrum::Values { above, up_to } => (b'V', [real(above), real(up_to), order, order]),
            _ => (b'A', [real(0.0), real(0.0), order, order]),
        };
        let ibtype = Vec::from_iter(b.map(|_| Argument::Size(case.itype as usize + 1)));
        let problem = [jobz, Argument::Letter(range), uplo, order, a];
        let metric = Vec::from_iter(b.map(Argument::Matrix));
        // ABSTOL, M, NZ, W and ORFAC; and IFAIL, ICLUSTR and GAP.
        let results = [real(0.0), Argument::Vector, Argument::Vector, Argument::Vector, real(-1.0), z];
        let diagnostics = [Argument::Vector, Argument::Vector, Argument::Vector, Argument::Info];
        let arguments = [&*ibtype, &problem, &metric, &bounds, &results, &workspace, &diagnostics].concat();
        self.time_of(&(full_name(case) + "x"), case, &arguments, arrays)
    }
}
