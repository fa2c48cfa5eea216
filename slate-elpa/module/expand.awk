# Completes the Fortran module. Fortran has no templates, so each routine needs a procedure for each precision and each
# memory. The input is elpa_constants.h, followed by elpa.f90.in, whose lines of the form @part@ are replaced.

BEGIN {
    split("f d fc dc", letters)
    split("float double float_complex double_complex", words)
    split("real(c_float) real(c_double) complex(c_float) complex(c_double)", types)

    routine("eigenvectors", "eigenvectors", 4, "a ev q")
    routine("eigenvalues", "eigenvalues", 4, "a ev")
    routine("generalized_eigenvectors", "generalized_eigenvectors", 4, "a b ev q is_already_decomposed")
    routine("generalized_eigenvalues", "generalized_eigenvalues", 4, "a b ev is_already_decomposed")
    routine("skew_eigenvectors", "skew_eigenvectors", 2, "a ev q")
    routine("skew_eigenvalues", "skew_eigenvalues", 2, "a ev")
    routine("cholesky", "cholesky", 4, "a")
    routine("invert_triangular", "invert_trm", 4, "a")
    routine("hermitian_multiply", "hermitian_multiply", 4, "uplo_a uplo_c ncb a b nrows_b ncols_b c nrows_c ncols_c")
    for (k = 1; k <= 2; k++) specific("solve_tridiagonal_" letters[k], k, "d e q", 0, "solve_tridiagonal")
}

# The plain method takes arrays. A method that names the precision takes arrays, or device pointers.
function routine(method, symbol, precisions, arguments,    k) {
    for (k = 1; k <= precisions; k++) {
        specific(symbol "_a_h_a_" letters[k], k, arguments, 0, method " " method "_" words[k])
        specific(symbol "_d_ptr_" letters[k], k, arguments, 1, method "_" words[k])
    }
}

function add(part, depth, line) {
    parts["@" part "@"] = parts["@" part "@"] sprintf("%" 4 * depth "s%s\n", "", line)
}

# Adds the procedure that calls the C function elpa_NAME in precision k, and binds it to each of the methods.
function specific(name, k, arguments, is_on_gpu, methods,    list, count, i, dummies, passed) {
    add("bindings", 2, "procedure, private :: " name)
    count = split(methods, list)
    for (i = 1; i <= count; i++) add("bindings", 2, "generic :: " list[i] " => " name)

    count = split(arguments, list)
    for (i = 1; i <= count; i++) dummies = dummies list[i] ", "
    add("functions", 2, "subroutine c_" name "(handle, " dummies "status) &")
    add("functions", 3, "bind(c, name='elpa_" name "')")
    add("functions", 3, "import")
    add("functions", 3, "type(c_ptr), value :: handle")
    for (i = 1; i <= count; i++) add("functions", 3, type_in_c(list[i]) ", value :: " list[i])
    add("functions", 3, "integer(c_int), intent(out) :: status")
    add("functions", 2, "end subroutine c_" name)

    add("procedures", 1, "subroutine " name "(self, " dummies "error)")
    add("procedures", 2, "class(elpa_t) :: self")
    for (i = 1; i <= count; i++) passed = passed declare(list[i], k, is_on_gpu) ", "
    add("procedures", 2, "integer, optional, intent(out) :: error")
    add("procedures", 2, "integer(c_int) :: status")
    add("procedures", 2, "call c_" name "(self%handle, &")
    add("procedures", 3, passed "status)")
    add("procedures", 2, "call require(status, error)")
    add("procedures", 1, "end subroutine " name "\n")
}

function type_in_c(argument) {
    return argument ~ /^uplo/ ? "integer(c_signed_char)" : argument ~ /^(n|is_)/ ? "integer(c_int)" : "type(c_ptr)"
}

# Declares an argument, and returns the expression that is passed to C. A matrix has two dimensions so that the generic
# methods accept it, but only its address is used.
function declare(argument, k, is_on_gpu) {
    if (argument ~ /^uplo/) {
        add("procedures", 2, "character, intent(in) :: " argument)
        return "code(" argument ")"
    }
    if (argument ~ /^is_/) {
        add("procedures", 2, "logical, intent(in) :: " argument)
        return "merge(1_c_int, 0_c_int, " argument ")"
    }
    if (argument ~ /^n/ || is_on_gpu) {
        add("procedures", 2, (argument ~ /^n/ ? "integer(c_int)" : "type(c_ptr)") ", intent(in) :: " argument)
        return argument
    }
    if (argument ~ /^(ev|d|e)$/) add("procedures", 2, types[2 - k % 2] ", target :: " argument "(*)")
    else add("procedures", 2, types[k] ", target :: " argument "(1, *)")
    return "c_loc(" argument ")"
}

FILENAME ~ /\.h$/ {
    if ($2 == "=") {
        add("constants", 1, "integer(c_int), parameter :: " tolower($1) " = " ($3 + 0))
        add("public", 1, "public :: " tolower($1))
    }
    next
}

$0 in parts {
    printf "%s", parts[$0]
    next
}

{ print }
