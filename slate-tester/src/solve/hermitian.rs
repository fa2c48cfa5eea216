//! Checks that a file's matrix is Hermitian. The solver reads only one triangle, so it would not notice asymmetry.

use slate::{Scalar, Uplo};
use slate_core::comm::Reduction;
use slate_core::files::{Files, Slab};
use slate_core::scalar::{magnitude, real};

use super::input::InputFile;
use crate::result::Result;

/// The largest allowed `|aᵢⱼ - conj(aⱼᵢ)|`, relative to the geometric mean of the largest elements in columns i and j.
/// If the user's tolerance is larger, it is used instead.
const LOCAL_TOLERANCE: f64 = 1e-3;

/// Checks that A is finite and nearly Hermitian, and replaces it with (A + Aᴴ) / 2. Collective.
///
/// The check fails if an element of A - Aᴴ exceeds `tolerance` times the largest element of A, or is large relative to
/// its own row and column. If `triangle` is given, A is the Hermitian matrix that this triangle defines.
pub fn enforce<T: Scalar>(
    files: &Files,
    input: &InputFile<'_>,
    a: &mut Slab<T>,
    triangle: Option<Uplo>,
    tolerance: Option<f64>,
) -> Result<()> {
    let tolerance = tolerance.unwrap_or(if input.element.double { 1e-12 } else { 1e-5 });
    let mut adjoint = Slab::of(files, a.matrix.view().adjoint())
        .or_else(|failure| files.refuse::<_, slate::Error>(input.path, failure))?;
    let n = input.order;
    let (columns, mine) = a.mine();
    let (_, mirrored) = adjoint.mine();
    let indices = |k: usize| {
        let down = k % n;
        let across = columns.start + k / n;
        if input.is_by_rows() { (across, down) } else { (down, across) }
    };
    let describe = |(i, j): (usize, usize), x: T| format!("element {} is {}", input.place(i, j), show(input, x));

    // Whether the strictly lower and the strictly upper triangle have any nonzero element.
    let mut are_filled = [0; 2];
    for (k, &x) in mine.iter().enumerate() {
        let (i, j) = indices(k);
        are_filled[usize::from(i < j)] |= i32::from(i != j && magnitude(x) > 0.0);
    }
    files.all().all_reduce(&mut are_filled, Reduction::Max);
    let only_filled = match are_filled {
        [1, 0] => Some((Uplo::Lower, "only its lower triangle is filled; for that, pass --uplo l")),
        [0, 1] => Some((Uplo::Upper, "only its upper triangle is filled; for that, pass --uplo u")),
        _ => None,
    };
    if let Some(uplo) = triangle {
        if let Some((_, advice)) = only_filled.filter(|&(filled, _)| filled != uplo) {
            return files
                .refuse(input.path, format!("{advice}, or else clear that triangle, if the matrix is diagonal"));
        }
        for (k, (x, y)) in mine.iter_mut().zip(&mut *mirrored).enumerate() {
            match indices(k) {
                (i, j) if i == j => {}
                (i, j) if (i > j) == (uplo == Uplo::Lower) => *y = *x,
                _ => *x = *y,
            }
        }
    }
    let hint = only_filled.filter(|_| triangle.is_none()).map_or_else(String::new, |(_, advice)| format!("; {advice}"));

    let stray = mine.iter().position(|&x| !magnitude(x).is_finite());
    let complaint = stray.map(|k| describe(indices(k), mine[k]) + ", which is not finite" + &hint);
    files.agree(input.path, complaint.map_or(Ok(()), Err))?;

    let mut largest = 0f64;
    let mut widest = 0.0;
    let mut widest_at = None;
    for (k, (&x, &y)) in mine.iter().zip(&*mirrored).enumerate() {
        largest = largest.max(magnitude(x));
        let gap = magnitude(x - y);
        if gap > widest {
            widest = gap;
            widest_at = Some(k);
        }
    }
    let mut maxima = [largest, widest];
    files.all().all_reduce(&mut maxima, Reduction::Max);
    let [largest_of_all, widest_of_all] = maxima;
    let asymmetry = widest / largest_of_all;
    let contrast = |k: usize| {
        let (i, j) = indices(k);
        let other = if i == j { "is on the diagonal".into() } else { describe((j, i), mirrored[k].conjugate()) };
        format!("the matrix is not Hermitian: {}, but {other}", describe((i, j), mine[k]))
    };
    let complaint = widest_at.filter(|_| widest == widest_of_all && asymmetry > tolerance).map(|k| {
        let allowance = format!("--asymmetry allows {tolerance:e}");
        format!("{}. That is off by {asymmetry:.1e} of the largest element, and {allowance}{hint}", contrast(k))
    });
    files.agree(input.path, complaint.map_or(Ok(()), Err))?;

    // One huge element, such as padding, makes the test above blind to asymmetry elsewhere. So each difference is also
    // compared with the size of its own row and column.
    let mut sizes = vec![0.0; n];
    for (k, (&x, &y)) in mine.iter().zip(&*mirrored).enumerate() {
        let size = &mut sizes[columns.start + k / n];
        *size = magnitude(x).max(magnitude(y)).max(*size);
    }
    files.all().all_reduce(&mut sizes, Reduction::Max);
    let is_unlike = |k: &usize| {
        let (i, j) = indices(*k);
        magnitude(mine[*k] - mirrored[*k]) > LOCAL_TOLERANCE.max(tolerance) * sizes[i].sqrt() * sizes[j].sqrt()
    };
    let advice = "That is small only beside the largest element; mend the file, or name its sound triangle with --uplo";
    let complaint = (0..mine.len()).find(is_unlike).map(|k| format!("{}. {advice}", contrast(k)));
    files.agree(input.path, complaint.map_or(Ok(()), Err))?;

    // This form of the average leaves an element unchanged, bit for bit, if it already matches its mirror image.
    mine.iter_mut().zip(mirrored).for_each(|(x, y)| *x += (*y - *x) * real(0.5));
    Ok(())
}

/// Formats an element for a message, in the file's precision and as real or complex like the file.
fn show<T: Scalar>(input: &InputFile<'_>, x: T) -> String {
    let part = |x: f64| if input.element.double { format!("{x:?}") } else { format!("{:?}", x as f32) };
    let (re, im) = x.parts();
    if input.element.complex {
        format!("{}{}{}i", part(re), if im < 0.0 { '-' } else { '+' }, part(im.abs()))
    } else {
        part(re)
    }
}
