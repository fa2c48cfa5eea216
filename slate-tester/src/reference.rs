//! Loads the system's ScaLAPACK, only to time it for comparison.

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

/// The expert eigensolvers get enough workspace to reorthogonalise eigenvalue clusters of this size.
const LARGEST_CLUSTER: usize = 64;

/// One argument of a ScaLAPACK routine, or a few consecutive arguments that belong together.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Letter(u8),
    Size(usize),
    /// A scalar of the case's type. A complex scalar also works as a real argument, because its real part is stored
    /// first.
    Scalar(Number),
    /// A matrix's four arguments: the local array, the row and column offsets, and the descriptor.
    Matrix(&'a Input),
    /// Row interchanges in the library's convention: global, and counted from 0.
    Pivots(&'a [usize]),
    /// An array of zeros that is long enough for pivots, taus, singular values, or an integer or real workspace.
    Vector,
    /// The length of a [`Self::Vector`].
    VectorLength,
    /// WORK and LWORK. The length comes from a workspace query before the timed call.
    Work,
    /// A workspace of `len` elements, followed by that length. No workspace query is made.
    SizedWork {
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

/// The memory that one argument's pointers refer to during a call. The pointer to `scalars` is passed before the
/// pointer to `integers`.
#[derive(Clone)]
struct Storage<T> {
    scalars: Vec<T>,
    integers: Vec<c_int>,
}

/// The ScaLAPACK library. It is never unloaded, because MPI keeps pointers to BLACS functions until MPI is finalized.
pub struct ScaLapack(ManuallyDrop<Library>);

fn by_address<T>(value: &T) -> Address {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// Converts an option to LAPACK's form, which is its first letter.
pub fn letter(option: &impl clap::ValueEnum) -> Argument<'static> {
    Argument::Letter(name(option).as_bytes()[0])
}

/// Returns ScaLAPACK's name for the routine. For real types, "he" becomes "sy" and "un" becomes "or". ScaLAPACK has no
/// mixed-precision solvers, so those map to the plain solver.
fn full_name(case: &Case) -> String {
    let (kind, rest) = case.routine.trim_end_matches("_mixed").split_at(2);
    let kind = match (kind, case.precision.is_complex()) {
        ("he", false) => "sy",
        ("un", false) => "or",
        _ => kind,
    };
    format!("p{}{kind}{rest}", name(&case.precision))
}

/// Returns IPIV for ScaLAPACK: the interchanges of this rank's rows, counted from 1. Zeros follow, because ScaLAPACK
/// requires at least one more block of elements.
fn own_pivots(case: &Case, pivots: &[usize]) -> Vec<c_int> {
    let (p, q) = case.grid;
    let rank = Comm::world().rank();
    let own = pivots.chunks(case.nb).skip(rank / q).step_by(p).flatten();
    own.map(|&pivot| pivot as c_int + 1).chain(std::iter::repeat_n(0, pivots.len() + case.nb)).collect()
}

/// Combines INFO from all ranks into one result. ScaLAPACK can fail on only some ranks, but all must return together.
/// Collective.
fn agree(routine: &str, info: c_int) -> Result<()> {
    let least = all_reduce_one(info, Reduction::Min);
    let most = all_reduce_one(info, Reduction::Max);
    let info = if least < 0 { least } else { most };
    // The expert drivers return INFO = 2 if they skip the reorthogonalisation of a large cluster. That only saves them
    // time, so it is accepted.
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
    /// Loads `file`, or by default the system's ScaLAPACK for the MPI in use. Collective.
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

    /// Calls a Fortran routine. The arguments are padded with 1s, which serve as the hidden lengths of string
    /// arguments.
    ///
    /// # Safety
    /// `arguments` must match the routine's documented argument list.
    unsafe fn call(&self, routine: &str, arguments: &[Address]) -> Result<()> {
        macro_rules! call_with {
            ($($index:literal)+) => {
                // SAFETY: the caller passes the routine's arguments, and the C calling convention ignores extra ones.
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

    /// Creates a BLACS grid with the case's shape, and calls `work` with the four ScaLAPACK arguments of each array.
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
        // SAFETY: the arguments match those of blacs_get and blacs_gridinit, and the grid covers all ranks.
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
        // SAFETY: blacs_gridexit takes one context, and `context` is the grid that was created above.
        unsafe { self.call("blacs_gridexit", &[by_address(&context)]) }?;
        seconds
    }

    /// Times the case's routine. `arguments` is the routine's documented argument list. `arrays` holds the local array
    /// of each matrix argument, in order.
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
        let vector_len = 4 * (case.largest_size() + case.nb * p * q);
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
                    Argument::Vector => *scalars = vec![T::zero(); vector_len],
                    Argument::VectorLength => *integers = vec![integer(vector_len)?],
                    Argument::Work => addresses.extend([work.as_mut_ptr().cast(), by_address(&length)]),
                    Argument::SizedWork { len, element_size } => {
                        *integers = vec![integer(*len)?];
                        *scalars = vec![T::zero(); (len * element_size).div_ceil(size_of::<T>())];
                    }
                    Argument::Info => addresses.push((&raw mut info).cast()),
                }
                addresses.extend((!scalars.is_empty()).then_some(scalars.as_mut_ptr().cast()));
                addresses.extend((!integers.is_empty()).then_some(integers.as_mut_ptr().cast()));
            }
            // SAFETY: `addresses` follows the routine's argument list, and points to memory that outlives the call.
            let (called, seconds) = timed(|| unsafe { self.call(routine, &addresses) });
            called.and(agree(routine, info)).map(|()| seconds)
        };
        self.with_operands(case, &mut arrays, |operands| {
            let mut answer = [T::zero()];
            if arguments.iter().any(|argument| matches!(argument, Argument::Work)) {
                run(operands, &mut answer, -1)?;
            }
            // The queried length has no margin, and single precision may have rounded it down.
            let length = 2 * all_reduce_one(answer[0].parts().0, Reduction::Max) as usize + vector_len;
            run(operands, &mut vec![T::zero(); length], integer(length)?)
        })
    }

    /// Times ScaLAPACK's eigensolver: p?heevd for all eigenpairs, p?heev for eigenvalues only, p?heevx for a part of
    /// the spectrum, or p?hegvx if `b` is given.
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
        // These sizes bound the workspace of any rank, and include a margin that ScaLAPACK's workspace query lacks.
        let rows = n.div_ceil(p) + case.nb;
        let cols = n.div_ceil(q) + case.nb;
        let panels = 8 * case.nb * (n + case.nb) + 16 * (n + p * q);
        let squares = if vectors { 3 * rows * cols } else { 0 };
        let clusters = if is_expert { LARGEST_CLUSTER * n } else { 0 };
        let work = T::IS_COMPLEX.then_some(Argument::SizedWork { len: panels, element_size: size_of::<T>() });
        let reals = Argument::SizedWork { len: panels + squares + clusters, element_size: size_of::<T::Real>() };
        let integers =
            (vectors || is_expert).then_some(Argument::SizedWork { len: panels, element_size: size_of::<c_int>() });
        let workspace = Vec::from_iter([work, Some(reals), integers].into_iter().flatten());
        let [jobz, uplo, order, a] = [letter(&case.jobz), letter(&case.uplo), Argument::Size(n), Argument::Matrix(a)];
        // Z has the same layout as A.
        let z = a;
        if !is_expert {
            let arguments = [&[jobz, uplo, order, a, Argument::Vector, z], &*workspace, &[Argument::Info]].concat();
            return self.time_of(&(full_name(case) + if vectors { "d" } else { "" }), case, &arguments, arrays);
        }

        // ScaLAPACK scales the ends of an interval, so they must be far from overflow.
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
