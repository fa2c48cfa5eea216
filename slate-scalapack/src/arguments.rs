//! Reads a call's arguments, one after the other. It notes what must be the same on all ranks, and what is invalid.
//!
//! A routine reads exactly the arguments that ScaLAPACK documents, and its caller has passed those. That is the reason
//! for every `unsafe` block here.

use std::ffi::{c_int, c_void};

use slate::{Diag, Norm, Pencil, Scalar, Side, Trans, Uplo};
use slate_arguments::descriptor::Operand;
use slate_arguments::letters;
use slate_arguments::reason::Fault;
use slate_arguments::shared::Shared;

pub type Word = *mut c_void;

/// The longest routine's arguments, and the lengths of its strings.
pub type Words = [Word; 39];

pub struct Arguments<'a> {
    words: &'a Words,
    /// How many have been read.
    pub position: c_int,
    pub shared: Vec<Shared>,
    /// What else must be the same where it decides whether a call can be forwarded.
    pub extents: Vec<Shared>,
    /// The first that is invalid.
    pub invalid: Option<Fault>,
    pub first_matrix: Option<FirstMatrix>,
    pub is_query: bool,
}

/// What a call takes from its first matrix.
#[derive(Clone, Copy)]
pub struct FirstMatrix {
    /// That of the grid on which the call runs.
    pub context: c_int,
    /// The block size that the verbose line gives.
    pub nb: c_int,
    /// The array's, among the arguments.
    pub position: c_int,
    pub context_position: c_int,
    /// Whether its descriptor is one of 64-bit integers.
    pub has_wide_integers: bool,
}

/// An output argument.
#[derive(Clone, Copy)]
pub struct Output<T>(pub *mut T);

impl<T> Output<T> {
    pub fn set(self, value: T) {
        self.fill([value]);
    }

    /// Sets the first elements of an array that is documented to be that long.
    pub fn fill(self, values: impl IntoIterator<Item = T>) {
        // SAFETY: see the module's note.
        values.into_iter().enumerate().for_each(|(index, value)| unsafe { self.0.add(index).write(value) });
    }
}

/// The shape to store, for this one to be seen.
pub fn stored(trans: Trans, [rows, cols]: [c_int; 2]) -> [c_int; 2] {
    if trans == Trans::No { [rows, cols] } else { [cols, rows] }
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// The words keep ScaLAPACK's contract for the routine that will read them.
    pub unsafe fn new(words: &'a Words) -> Self {
        let shared = Vec::with_capacity(48);
        let extents = Vec::new();
        Self { words, position: 0, shared, extents, invalid: None, first_matrix: None, is_query: false }
    }

    pub fn output<T>(&mut self) -> Output<T> {
        self.position += 1;
        Output(self.words[self.position as usize - 1].cast())
    }

    /// Passes over arguments that are not used.
    pub fn skip(&mut self, count: c_int) {
        self.position += count;
    }

    /// A value that the ranks do not compare.
    pub fn value<T: Copy>(&mut self) -> T {
        // SAFETY: see the module's note.
        unsafe { self.output::<T>().0.read() }
    }

    /// Blames the latest argument unless something `holds`.
    pub fn require(&mut self, holds: bool, what: &'static str) {
        self.require_at(self.position, holds, what);
    }

    pub fn require_at(&mut self, position: c_int, holds: bool, what: &'static str) {
        self.invalid = self.invalid.or((!holds).then_some(Fault { what, position }));
    }

    /// The position of the first argument of this name.
    pub fn position_of(&self, name: &str) -> c_int {
        self.shared.iter().find(|argument| argument.name == name).map_or(0, |argument| argument.position)
    }

    pub fn integer(&mut self, name: &'static str) -> c_int {
        let value = self.value();
        self.shared.push(Shared { position: self.position, name, value });
        value
    }

    pub fn size(&mut self, name: &'static str) -> c_int {
        let size = self.integer(name);
        self.require(size >= 0, "a negative size");
        size
    }

    /// An option, in either case. An invalid one reads as the first.
    pub fn option<C: Copy>(&mut self, name: &'static str, choices: &[(u8, C)]) -> C {
        let letter = self.value::<u8>().to_ascii_uppercase();
        let chosen = letters::choose(letter, choices);
        self.shared.push(Shared { position: self.position, name, value: letter.into() });
        self.require(chosen.is_some(), name);
        chosen.unwrap_or(choices[0].1)
    }

    pub fn uplo(&mut self) -> Uplo {
        self.option("UPLO", letters::UPLO)
    }

    pub fn diag(&mut self) -> Diag {
        self.option("DIAG", &[(b'N', Diag::NonUnit), (b'U', Diag::Unit)])
    }

    pub fn side(&mut self) -> Side {
        self.option("SIDE", &[(b'L', Side::Left), (b'R', Side::Right)])
    }

    pub fn trans(&mut self, name: &'static str) -> Trans {
        self.option(name, letters::TRANS)
    }

    /// IBTYPE, the form of a generalized eigenproblem.
    pub fn pencil(&mut self) -> Pencil {
        let pencil = letters::pencil(self.integer("IBTYPE"));
        self.require(pencil.is_some(), "IBTYPE");
        pencil.unwrap_or(Pencil::AxLambdaBx)
    }

    /// Whether vectors are wanted.
    pub fn job(&mut self, name: &'static str) -> bool {
        self.option(name, &[(b'N', false), (b'V', true)])
    }

    pub fn norm(&mut self) -> Norm {
        use Norm::{Frobenius, Infinity, Max, One};
        self.option(
            "NORM",
            &[(b'M', Max), (b'1', One), (b'O', One), (b'I', Infinity), (b'F', Frobenius), (b'E', Frobenius)],
        )
    }

    /// An array, the corner of a submatrix, and a descriptor.
    pub fn matrix<T: Scalar>(&mut self) -> Operand<T> {
        let Output(array) = self.output::<T>();
        let position = self.position;
        let ia = self.value();
        let ja = self.value();
        let Output(descriptor) = self.output::<c_int>();
        // SAFETY: see the module's note.
        self.note(unsafe { Operand::read(position, array, ia, ja, descriptor) })
    }

    /// Counts a matrix among the arguments.
    pub fn note<T: Scalar>(&mut self, operand: Operand<T>) -> Operand<T> {
        self.shared.extend(operand.shared());
        self.extents.extend(operand.shared_extent());
        self.first_matrix.get_or_insert(FirstMatrix {
            context: operand.context,
            nb: operand.cols.block,
            position: operand.position,
            context_position: operand.context_position(),
            has_wide_integers: operand.has_wide_integers,
        });
        operand
    }

    /// A [matrix](Self::matrix) that is not even looked at unless it is `wanted`.
    pub fn matrix_if<T: Scalar>(&mut self, wanted: bool) -> Option<Operand<T>> {
        if !wanted {
            self.skip(4);
        }
        wanted.then(|| self.matrix())
    }
}
