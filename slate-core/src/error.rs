//! The error that a routine returns. It is the same on every rank.

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operands' shapes do not fit the operation, or an index is outside its matrix.
    Shape,
    /// A grid does not fit its communicator, or operands are on different grids.
    Grid,
    /// An argument has a value that it may not have.
    Argument,
    /// An argument that must be the same on all ranks differs between them.
    Inconsistent,
    /// The input holds NaN or Inf.
    NotFinite,
    /// A matrix or a workspace could not be allocated.
    OutOfMemory,
    /// An iteration did not converge. The outputs are undefined.
    NoConvergence,
    /// The requested target, or another resource, is not available.
    Unavailable,
    /// A matrix is not positive definite. [`Error::index`] gives the first pivot that is not positive.
    NotPositiveDefinite,
    /// A triangular factor has a zero on its diagonal, at [`Error::index`].
    Singular,
    /// The result has failed its check by a random probe. The outputs are wrong.
    Verification,
    /// A file cannot be read or written, or does not hold what it should.
    File,
    /// A rank has [cancelled](crate::context::Context::canceller) the call. The outputs are undefined.
    Cancelled,
}

impl ErrorKind {
    /// Every kind. A kind's index here is its code in messages between ranks.
    const ALL: [Self; 13] = [
        Self::Shape,
        Self::Grid,
        Self::Argument,
        Self::Inconsistent,
        Self::NotFinite,
        Self::OutOfMemory,
        Self::NoConvergence,
        Self::Unavailable,
        Self::NotPositiveDefinite,
        Self::Singular,
        Self::Verification,
        Self::File,
        Self::Cancelled,
    ];
}

/// An error. A collective routine returns an equal error on every rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// The routine that failed. The text starts with it, if it is known.
    routine: Option<&'static str>,
    message: String,
    index: Option<usize>,
    operand: Option<char>,
}

impl Error {
    /// What went wrong. The error's `Display` text says where, and what to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The index on the diagonal at which a factorization failed, counted from 0. LAPACK's `INFO` is this plus one.
    pub fn index(&self) -> Option<usize> {
        self.index
    }

    /// The letter of the matrix whose elements caused the error, such as `'A'` or `'B'`, if there is one.
    pub fn operand(&self) -> Option<char> {
        self.operand
    }

    pub(crate) fn at(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    pub(crate) fn with_operand(self, operand: char) -> Self {
        Self { operand: Some(operand), ..self }
    }

    /// Returns this error with `message` as its whole text.
    pub(crate) fn with_message(self, message: String) -> Self {
        Self { routine: None, message, ..self }
    }

    /// Returns this error as one of `routine`.
    pub(crate) fn in_routine(self, routine: &'static str) -> Self {
        Self { routine: Some(routine), message: self.to_string(), ..self }
    }

    /// Serializes the error for another rank: the kind, the index and the operand as 64-bit words, and then the
    /// message.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let kind = ErrorKind::ALL.iter().position(|&kind| kind == self.kind).expect("every kind is listed");
        let words =
            [kind as u64, self.index.map_or(u64::MAX, |index| index as u64), self.operand.map_or(u64::MAX, u64::from)];
        [words.map(u64::to_le_bytes).as_flattened(), self.to_string().as_bytes()].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let (words, text) = bytes.split_at(3 * size_of::<u64>());
        let [kind, index, operand] = std::array::from_fn(|k| u64::from_le_bytes(words.as_chunks().0[k]));
        Self {
            kind: ErrorKind::ALL[kind as usize],
            routine: None,
            message: String::from_utf8_lossy(text).into(),
            index: (index != u64::MAX).then_some(index as usize),
            operand: u32::try_from(operand).ok().and_then(char::from_u32),
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.routine {
            Some(routine) => write!(f, "{routine}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// The text of an error without the name of the routine, for an interface that knows the routine by another name.
pub fn cause_of(failure: &Error) -> &str {
    &failure.message
}

/// The result of this library's routines.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an error.
pub fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error { kind, routine: None, message: message.into(), index: None, operand: None }
}

/// Fails with `NotFinite` unless `size`, the magnitude of an operand's largest element, is finite.
pub fn require_finite(routine: &'static str, operand: char, size: f64) -> Result<()> {
    let failure =
        || error(ErrorKind::NotFinite, format!("{operand} holds NaN or Inf")).with_operand(operand).in_routine(routine);
    size.is_finite().then_some(()).ok_or_else(failure)
}

/// Returns an error of the given kind from the enclosing function unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error($crate::error::ErrorKind::$kind, format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
