//! Tests of compressed files, text tables, files with one triangle, and parts of the spectrum.

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::write::SimpleFileOptions;

use super::*;

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn npz(method: CompressionMethod, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(format!("{name}.npy"), SimpleFileOptions::default().compression_method(method).large_file(true))
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn small() -> Dense {
    real_matrix([[2.0, -1.0, 0.0], [-1.0, 3.0, 4.0], [0.0, 4.0, 1.0]])
}

impl Folder {
    #[track_caller]
    fn solves(&self, bytes: impl AsRef<[u8]>, options: &str, h: &Dense, code: &str) {
        self.put("H", bytes).solve(2, &format!("H{options} {OUTPUTS}")).exits(0).says(0, "warning");
        self.assert_solved(h, code, h.nrows());
    }
}

#[test]
fn packed_files_and_integers_are_solved() {
    let folder = Folder::new();
    let h = sample(1, 11, true);
    let array = npy(&h, "<c16", false);
    folder.solves(gzip(market(&h, "coordinate complex hermitian")), "", &h, "c16");
    folder.solves(gzip(&array), "", &h, "c16");
    folder.solves(npz(Deflated, &[("arr_0", &array)]), "", &h, "c16");
    folder.solves(
        npz(Stored, &[("S", &npy(&Dense::eye(11), "<f4", true)), ("H", &array)]),
        ":H --overlap H:S",
        &h,
        "c16",
    );
    folder.refuses("H", "several arrays (S, H); name one, as in H:S");
    folder.refuses("H:F", "no array 'F', but only S, H");
    folder.refuses("H:H --values H", "it is also the matrix");

    let integers = |code: &str, bytes: fn(f64) -> Vec<u8>| {
        [header(code, false, "(3, 3)"), small().iter().flat_map(|x| bytes(x.re)).collect()].concat()
    };
    folder.solves(integers("<i8", |x| (x as i64).to_le_bytes().into()), "", &small(), "f8");
    folder.solves(integers(">i2", |x| (x as i16).to_be_bytes().into()), "", &small(), "f8");
    folder.solves(
        integers("|u1", |x| vec![x as i8 as u8]),
        "",
        &small().mapv(|x| f64::from(x.re as i8 as u8).into()),
        "f8",
    );
    folder.solves("%%MatrixMarket matrix array unsigned-integer general\n1 1\n7\n", "", &real_matrix([[7.0]]), "f8");
}

#[test]
fn tables_are_read_as_numpy_and_spreadsheets_write_them() {
    let folder = Folder::new();
    for text in [
        "# H\n2.0e+00 -1.0e+00 0.0e+00\n-1.0e+00 3.0e+00 4.0e+00\n0.0e+00 4.0e+00 1.0e+00\n",
        "\u{feff}2,-1,0\r\n\r\n-1, 3, 4\r\n0,4,1\r\n,,\r\n",
        "The chain, 3 sites\n\na;b;c\n\"2\";-1;0;\n-1;3;4;\n0;4;1D0;\n",
        ",0,1,2\n0,2,-1,0\n1,-1,3,4\n2,0,4,1\n",
        "\t0\t1\t2\n0\t2\t-1\t0\n1\t-1\t3\t4\n2\t0\t4\t1\n",
        "# from MatrixMarket\n0,1,2\n2,-1,0\n-1,3,4\n0,4,1\n",
        "2\t-1\t0\r-1\t3\t4\r0\t4\t1\r",
    ] {
        folder.solves(text, "", &small(), "f8");
    }
    let h = oracle::hermitian(2, |i, j| Complex::new(1.0, 0.25 * (i - j) as f64));
    folder.solves(
        gzip(" (1.0e+00+0.0e+00j)  (1.0e+00-2.5e-01j)\n (1.0e+00+2.5e-01j)  (1.0e+00+-0.0e+00j)\n"),
        "",
        &h,
        "c16",
    );
    folder.solves(" (  1.0+  0.0j)  (  1.0 -0.25j)\n (  1.0+ 0.25j)  (  1.0+  0.0j)\n", "", &h, "c16");
    folder.solves("1,1-0.25J\n1+0.25i,1\n", "", &h, "c16");
    for (text, phrase) in [
        ("5,1\n2,1\n1,2\n", "3 rows and 2 columns, which is not square"),
        (",5,6\n5,2,1\n6,1,2\n", "header=False, index=False"),
        ("2;1,5\n1,5;2\n", "line 1: column 2: '1,5' is not a number"),
        ("2,5;1\n1;2\n", "begins with '2,5' was taken for a title"),
        ("2,1\n1,nan\n", "element [1, 1] is NaN"),
        ("a,2,1\nb,1,2\n", "no line begins with a number"),
    ] {
        folder.put("H", text).refuses("H", phrase);
    }
}

#[test]
fn complex_tables_are_read_as_cpp_fortran_abacus_and_julia_write_them() {
    let folder = Folder::new();
    let h = oracle::hermitian(2, |i, j| Complex::new(1.0 + j as f64, 0.25 * (i - j) as f64));
    for (text, options) in [
        ("(1,0) (1,-0.25)\n(1,0.25) (2,0)\n", ""),
        ("(1,0)(1,-0.25)\n(1,0.25)(2,0)\n", ""),
        ("  ( 1.0D0 , 0.0 )  (1.0, -2.5E-001)\n  (1.0,  2.5E-001)  (2.0,0.0)\n", ""),
        ("(1,0),(1,-0.25)\n\"(1,0.25)\",\"(2,0)\"\n", ""),
        ("2 (1,0) (1,-0.25)\n (2,0)\n", " --uplo u"),
        ("1.0 + 0.0im\t1.0 - 0.25im\n1.0 + 2.5e-1im\t2.0 + 0.0im\n", ""),
        ("1.0f0 + 0.0f0im,1.0f0 - 2.5f-1im\n1.0f0 + 0.25f0im,2.0f0 + 0.0f0im\n", ""),
        ("2×2 Matrix{ComplexF64}:\n 1.0+0.0im  1.0-0.25im\n 1.0+0.25im  2.0+0.0im\n", ""),
    ] {
        folder.solves(text, options, &h, "c16");
    }
}

#[test]
fn a_table_may_begin_with_its_order_or_shape() {
    let folder = Folder::new();
    for lead in ["3\n", "3 3\n", "3,3\n", "3 x 3\n", "(3, 3)\n", "3 "] {
        folder.solves(format!("{lead}2 -1 0\n-1 3 4\n0 4 1\n"), "", &small(), "f8");
    }
    folder.solves("3\n2\n-1 3\n0 4 1\n", " --uplo l", &small(), "f8");
    folder.solves("2 2\n2 5\n", "", &real_matrix([[2.0, 2.0], [2.0, 5.0]]), "f8");
    folder.put("H", "4\n2 -1 0\n-1 3 4\n0 4 1\n").refuses("H", "gives the shape 4 x 4, and 3 rows of 3 columns");
    folder.put("H", "3\n2 -1 0\n-1 3 4\n").refuses("H --uplo l", "line 2: this row has 3 numbers");

    let elements = Vec::from_iter(small().iter().flat_map(|x| x.re.to_le_bytes()));
    folder.solves([header("<f8", false, "(3L, 3L)"), elements].concat(), "", &small(), "f8");
}

#[test]
fn a_spreadsheets_negative_number_is_refused() {
    let folder = Folder::new();
    folder.put("H", "2,(0.5)\n(0.5),2\n").refuses("H", "'(0.5)' may be a spreadsheet's negative number");
    folder.put("H", "(0.5),2\n2,1\n").refuses("H", "line 1: column 1: '(0.5)' may be a spreadsheet's");
    folder.put("H", "2,\"(1,234.5)\"\n\"(1,234.5)\",2\n").refuses("H --uplo l", "may be a spreadsheet's negative");
}

#[test]
fn titles_and_fields_have_limits() {
    let folder = Folder::new();
    folder.solves("A title, with a comma\n".repeat(100_000) + "2,-1,0\n-1,3,4\n0,4,1\n", "", &small(), "f8");
    folder.put("H", "t\n".repeat(1_000_001)).refuses("H", "line 1000001: none of the first 1000000 lines");
    folder.put("H", ",".repeat(20 << 20)).refuses("H", "line 1: it has over 1048576 fields");
}

#[test]
fn a_file_with_one_triangle_needs_uplo_to_name_it() {
    let folder = Folder::new();
    let h = sample(2, 7, true);
    let upper = Dense::from_shape_fn((7, 7), |(i, j)| if i <= j { h[(i, j)] } else { f64::NAN.into() });
    folder.solves(npy(&upper, "<c16", false), " --uplo u", &h, "c16");
    folder.solves("2\n-1 3\n0 4 1\n", " --uplo L", &small(), "f8");
    folder.refuses("H", "line 1: this row has 1 of 3 numbers; if the file holds one triangle, --uplo");
    folder.solves("2,-1,0\n,3,4\n,,1\n", " --uplo u", &small(), "f8");
    folder.put("H", "**** -1 0\n3 4\n1\n").refuses("H --uplo u", "may be a row that begins with a bad number");
    folder.solves("2 -1 0\n3 4\n1\n", " --uplo u", &small(), "f8");
    folder.solves(
        "%%MatrixMarket matrix array real general\n3 3\n2\n-1\n0\n0\n3\n4\n0\n0\n1\n",
        " --uplo l",
        &small(),
        "f8",
    );
    folder.refuses("H", "only its lower triangle is filled; for that, pass --uplo l");
    folder.refuses("H --uplo u", "only its lower triangle is filled");
}

#[test]
fn indices_and_values_choose_a_part_of_the_spectrum() {
    let folder = Folder::new();
    let h = sample(3, 20, false);
    let all = oracle::eigenvalues(&h);
    folder.put("H", npy(&h, "<f8", true));
    let interval = format!("--vl {} --vu {}", all[2] + 1e-6, all[8] + 1e-6);
    for (options, first, count) in [("--il 4 --iu 9", 3, 6), (&interval, 3, 6), ("--il 20", 19, 1), ("--vl 99", 20, 0)]
    {
        folder
            .solve(3, &format!("H --nb 2 {options} {OUTPUTS}"))
            .exits(0)
            .says(1, &format!("{count} of 20 eigenpairs"));
        let (values, z) = folder.pairs("f8", 20, count);
        assert_eigenvalues(&h, first, &values, f64::EPSILON);
        assert_eigenpairs(&h, &values, &z, f64::EPSILON);
    }
    folder.refuses("H --il 5 --iu 21", "--il and --iu ask for 5 to 21");
    folder.refuses("H --vl 1 --vu -1", "--vl 1 is not under --vu -1");
    folder.refuses("H --lowest 2 --il 1", "cannot be used with");
}

#[test]
fn other_formats_get_the_line_that_converts_them() {
    let folder = Folder::new();
    folder.put("H.h5", b"\x89HDF\r\n\x1a\n").refuses("H.h5", "h5py.File('H.h5')['NAME']");
    let parts = ["indices", "indptr", "format", "shape", "data"].map(|name| (name, &[][..]));
    folder.put("H.npz", npz(Deflated, &parts)).refuses("H.npz", "scipy.sparse.load_npz('H.npz').toarray()");
    folder.put("H.tar.gz", gzip([&[b'H'; 257][..], b"ustar"].concat())).refuses("H.tar.gz", "tar xf H.tar.gz");
}

#[test]
fn packed_input_that_is_damaged_or_swells_is_refused() {
    let folder = Folder::new();
    let array = npy(&small(), "<f8", true);
    let banner = "%%MatrixMarket matrix coordinate real general\n";
    // Concatenated gzip members form one stream, so this small file decompresses to about 2 GB.
    let swollen =
        |start: &[u8], filler: &str| [gzip(start), gzip(filler.repeat((1 << 20) / filler.len())).repeat(2000)].concat();
    let mut flipped = npz(Stored, &[("H", &array)]);
    let last = flipped.windows(array.len()).position(|window| window == array).unwrap() + array.len() - 8;
    flipped[last] ^= 1;
    let whole = gzip(market(&small(), "array real general"));
    for (bytes, phrase) in [
        (flipped, "checksum"),
        (whole[..whole.len() - 3].to_vec(), "cannot read it"),
        (gzip(&array[..array.len() - 1]), "truncated"),
        (swollen(&array, " "), "ends here, but the file goes on"),
        (swollen(&header("<f8", true, "(9000000, 9000000)"), " "), "too large"),
        (
            swollen(format!("{banner}2 2 1\n").as_bytes(), &("%".repeat(999) + "\n")),
            "far more text than its numbers need",
        ),
        (swollen(format!("{banner}2 2 300000000\n").as_bytes(), "1 1 1\n"), "far more than a 2 x 2 matrix has"),
        (swollen(b"", "0 0\n"), "4 or more rows and 2 columns"),
    ] {
        folder.put("H", bytes).refuses("H", phrase);
    }
}
