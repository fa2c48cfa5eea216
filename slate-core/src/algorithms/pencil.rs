//! The generalized eigenproblems.

/// The forms of the generalized eigenproblem, for a Hermitian A and a positive definite B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pencil {
    /// `A x = λ B x`, LAPACK's type 1. The vectors have `Zᴴ B Z = I`.
    AxLambdaBx,
    /// `A B x = λ x`, type 2. The vectors have `Zᴴ B Z = I`.
    ABxLambdaX,
    /// `B A x = λ x`, type 3. The vectors have `Zᴴ B⁻¹ Z = I`.
    BAxLambdaX,
}
