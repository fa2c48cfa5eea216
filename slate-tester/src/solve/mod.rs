//! `slate-tester solve`: reads a standard or generalized eigenproblem from files, and writes its eigenpairs to files.
//!
//! `source` opens and decompresses a file. `input` reads it in NumPy's format, or with the parser in `market` or
//! `table`. `hermitian` checks the matrix.

mod fields;
mod hermitian;
mod input;
mod lines;
mod market;
mod memory;
mod source;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::fmt::Display;
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;

use slate::{Complex, Context, ErrorKind, Layout, Matrix, Options, Pencil, Scalar, Spectrum, Uplo};
use slate_core::context::show_progress;
use slate_core::files::{Element, Files, Local, OutputFile, Taken};

use crate::options::{self, Subset, Target};
use crate::result::Result;
use crate::world;
use crate::world::timed;
use input::InputFile;

/// Solves H z = λ z, or H z = λ S z, for matrices in NumPy, Matrix Market, CSV or other text files.
/// The exit status is 0 on success, and 2 after any error.
#[derive(clap::Args)]
pub struct SolveArguments {
    /// The Hermitian or real symmetric matrix. FILE.npz:NAME is one array of an archive.
    #[arg(value_name = "H")]
    matrix: PathBuf,
    /// The positive definite matrix of a generalized problem
    #[arg(long, value_name = "S")]
    overlap: Option<PathBuf>,
    /// How many of the lowest eigenpairs to compute [default: all]
    #[arg(long, value_name = "K", conflicts_with_all = ["il", "iu", "vl", "vu"])]
    lowest: Option<NonZero<usize>>,
    #[command(flatten)]
    subset: Subset,
    /// The triangle to read from the files; the other triangle is ignored [default: both]
    #[arg(long, ignore_case = true)]
    uplo: Option<options::Uplo>,
    /// The NumPy file for the eigenvalues, in ascending order [default: print a summary]
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    /// The NumPy file for the eigenvectors, one in each column [default: compute none]
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// The largest allowed difference between an element and the conjugate of its mirror image, relative to the largest
    /// element [default: 1e-12, or 1e-5 for a file in single precision]
    #[arg(long, value_name = "TOL", value_parser = tolerance)]
    asymmetry: Option<f64>,
    /// The block size
    #[arg(long, default_value = "64")]
    nb: NonZero<usize>,
    /// The grid, as PxQ [default: the most nearly square]
    #[arg(long, value_parser = options::grid)]
    grid: Option<(usize, usize)>,
    /// Where the solver runs; host and task are the same
    #[arg(long, ignore_case = true, default_value = "task")]
    target: Target,
}

fn tolerance(text: &str) -> Local<f64> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && *x >= 0.0).ok_or("expected a number that is at least 0".into())
}

struct Solution<T: Scalar> {
    values: Vec<T::Real>,
    /// The eigenvectors, if the user asked for them.
    z: Option<Matrix<'static, T>>,
}

/// The arguments, contexts and files of a solve, all validated before any matrix is read.
struct Job<'a> {
    arguments: &'a SolveArguments,
    solver: Context,
    files: Files,
    h: InputFile<'a>,
    s: Option<InputFile<'a>>,
    element: Element,
    which: Spectrum,
    values: Option<OutputFile<'a>>,
    vectors: Option<OutputFile<'a>>,
}

/// Reads, solves and writes, and returns the exit status. Collective over all ranks.
pub fn run(arguments: &SolveArguments) -> Result<u8> {
    let job = Job::new(arguments)?;
    match job.element {
        Element { complex: false, double: false } => job.run::<f32>(),
        Element { complex: false, double: true } => job.run::<f64>(),
        Element { complex: true, double: false } => job.run::<Complex<f32>>(),
        Element { complex: true, double: true } => job.run::<Complex<f64>>(),
    }?;
    Ok(0)
}

impl<'a> Job<'a> {
    fn new(arguments: &'a SolveArguments) -> Result<Self> {
        let grid = world::grid(arguments.grid)?;
        let target = if arguments.target == Target::Devices { slate::Target::Devices } else { slate::Target::Host };
        let mut solver = Options::new().target(target).context(&grid)?;
        show_progress(&mut solver, true);
        let files = Files::new(&grid, "solve")?;

        // Memory is needed for the input matrices and one copy. Z counts as another, unless an index range limits its
        // width.
        let squares = if arguments.overlap.is_some() { 3.0 } else { 2.0 };
        let has_square_z = arguments.vectors.is_some()
            && arguments.lowest.is_none()
            && !matches!(arguments.subset.spectrum(0), Spectrum::Indices(_));
        let matrices = squares + f64::from(has_square_z);
        let h = InputFile::open(&files, &arguments.matrix, matrices)?;
        let s = arguments.overlap.as_deref().map(|path| InputFile::open(&files, path, matrices)).transpose()?;
        let n = h.order;
        let which = arguments.lowest.map_or(arguments.subset.spectrum(n), |lowest| (..lowest.get()).into());
        if let Some(InputFile { path, order, .. }) = s.as_ref().filter(|s| s.order != n) {
            return files.refuse(path, format!("it is {order} x {order}, but {} is {n} x {n}", h.path.display()));
        }
        let complaint = match &which {
            Spectrum::Indices(indices) if arguments.lowest.is_some() && indices.end > n => {
                Some(format!("it has {n} eigenvalues, but --lowest asks for {}", indices.end))
            }
            Spectrum::Indices(indices) if indices.end > n || indices.is_empty() => Some(format!(
                "it has {n} eigenvalues, but --il and --iu ask for {} to {}",
                indices.start + 1,
                indices.end
            )),
            &Spectrum::Values { above, up_to } if above.partial_cmp(&up_to).is_none_or(Ordering::is_ge) => {
                Some(format!("--vl {above} is not under --vu {up_to}"))
            }
            _ => None,
        };
        complaint.map_or(Ok(()), |complaint| files.refuse::<_, slate::Error>(h.path, complaint))?;
        let element = s.as_ref().map_or(h.element, |s| s.element.or(h.element));
        let columns =
            n as f64 * squares + if arguments.vectors.is_some() { max_vectors(&which, n) as f64 } else { 0.0 };
        files.agree(h.path, memory::check(files.all(), n, columns * n as f64 * element.bytes() as f64))?;

        let mut taken = vec![Taken { role: "the matrix", path: h.source.path }];
        taken.extend(s.as_ref().map(|s| Taken { role: "the overlap", path: s.source.path }));
        let values = arguments.values.as_deref().map(|path| OutputFile::new(&files, path, &taken)).transpose()?;
        taken.extend(arguments.values.as_deref().map(|path| Taken { role: "the output of --values", path }));
        let vectors = arguments.vectors.as_deref().map(|path| OutputFile::new(&files, path, &taken)).transpose()?;
        Ok(Self { arguments, solver, files, h, s, element, which, values, vectors })
    }

    fn run<T: Scalar>(&self) -> Result<()> {
        let files = &self.files;
        let Solution { values, z } = self.solve::<T>()?;
        // The outputs are written to temporary files, which are renamed only after both are complete.
        let mut drafts = Vec::new();
        if let Some(output) = &self.values {
            let mine = if files.is_first() { &values[..] } else { &[] };
            drafts.push(output.draft(files, &[values.len()], 0, mine)?);
        }
        if let Some((output, z)) = self.vectors.as_ref().zip(z) {
            drafts.push(output.draft_matrix(files, z.view().slice(.., ..values.len())?)?);
        }
        drafts.into_iter().try_for_each(|draft| draft.publish(files))?;
        if self.values.is_none() {
            self.say(summary(if let Spectrum::Indices(indices) = &self.which { indices.start } else { 0 }, &values));
        }
        Ok(())
    }

    fn solve<T: Scalar>(&self) -> Result<Solution<T>> {
        let ctx = &self.solver;
        let n = self.h.order;
        let triangle = self.arguments.uplo.map(Into::into);
        let nb = self.arguments.nb.get();
        let layout = |cols| Layout::new(n, cols).blocks(nb.min(n.max(1)), nb.min(n.max(1)));
        let read = |input: &InputFile<'_>| -> Result<Matrix<'static, T>> {
            let mut slab = input.read::<T>(&self.files, triangle)?;
            hermitian::enforce(&self.files, input, &mut slab, triangle, self.arguments.asymmetry)?;
            let stored = slab.matrix.view();
            Ok(slate::redistribute(ctx, if input.is_by_rows() { stored.transpose() } else { stored }, layout(n))?)
        };
        let mut h = read(&self.h)?;
        let mut s = self.s.as_ref().map(read).transpose()?;
        let mut z = self
            .vectors
            .as_ref()
            .map(|_| Matrix::zeros(ctx.grid(), layout(max_vectors(&self.which, n))))
            .transpose()?;

        let a = h.view_mut().hermitian(Uplo::Lower);
        let vectors = z.as_mut().map(Matrix::view_mut);
        let (outcome, seconds) = timed(|| match s.as_mut().map(|s| s.view_mut().hermitian(Uplo::Lower)) {
            Some(b) => slate::hegv(ctx, Pencil::AxLambdaBx, a, b, self.which.clone(), vectors),
            None => slate::heev(ctx, a, self.which.clone(), vectors),
        });
        let values = outcome.or_else(|failure| match (failure.kind(), failure.index(), &self.s) {
            (ErrorKind::NotPositiveDefinite, Some(k), Some(s)) => {
                let pivot = s.place(k, k);
                let order = k + 1;
                let cause = format!("its leading {order} x {order} block is the first that is not");
                self.files.refuse::<_, slate::Error>(
                    s.path,
                    format!("element {pivot}: the overlap is not positive definite: {cause}"),
                )
            }
            _ => self.files.refuse(self.h.path, failure),
        })?;
        if !values.iter().all(|value| value.parts().0.is_finite()) {
            return self
                .files
                .refuse(self.h.path, format!("an eigenvalue is too large for {}; scale the matrix", self.element));
        }
        let element = self.element;
        let (p, q) = ctx.grid().shape();
        let target = ctx.target();
        let what = if z.is_some() { "eigenpairs" } else { "eigenvalues" };
        self.say(format!("{} of {n} {what} in {seconds:.3} s ({element}, {p}x{q} grid, {target})", values.len()));
        Ok(Solution { values, z })
    }

    fn say(&self, text: impl Display) {
        if self.files.is_first() {
            // Write errors are ignored, because a closed pipe must not end this rank while the others continue.
            let _ = writeln!(std::io::stdout(), "{text}");
        }
    }
}

/// Returns the maximum number of eigenvectors that `which` can select.
fn max_vectors(which: &Spectrum, n: usize) -> usize {
    if let Spectrum::Indices(indices) = which { indices.len() } else { n }
}

/// Formats the lowest and highest few values, with indices that count from `first`.
fn summary<R: Scalar>(first: usize, values: &[R]) -> String {
    const AT_EACH_END: usize = 5;
    let digits = if size_of::<R>() == 8 { 15 } else { 6 };
    let line = |(i, value): (usize, &R)| format!("{i:>8}  {:>23.digits$e}", value.parts().0);
    let mut lines: Vec<_> = (first..).zip(values).map(line).collect();
    if lines.len() > 2 * AT_EACH_END {
        lines.splice(AT_EACH_END..lines.len() - AT_EACH_END, [format!("{:>8}", "...")]);
    }
    lines.join("\n")
}
