//! Runs `slate-tester solve` as its users do. The tests write and read the files byte by byte, without the library's
//! code.

mod formats;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use slate::Complex;
use slate_testkit::oracle::{self, Dense, adjoint, assert_eigenpairs, assert_eigenvalues, assert_near, noise};
use slate_testkit::standin::machine;
use slate_testkit::{Outcome, mpirun};

const TESTER: &str = env!("CARGO_BIN_EXE_slate-tester");
const OUTPUTS: &str = "--values w.npy --vectors Z.npy";

/// A temporary folder that belongs to the calling test.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("solve").join(test);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.join(name), bytes).unwrap();
        self
    }

    fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn launch(&self, launcher: &mut Command, arguments: &str) -> Outcome {
        Outcome::of(launcher.current_dir(&self.0).args([TESTER, "solve"]).args(arguments.split(' ')))
    }

    fn solve(&self, ranks: usize, arguments: &str) -> Outcome {
        self.launch(&mut mpirun(ranks), arguments)
    }

    /// Asserts that the command fails with exactly one error that contains `phrase`, and creates or removes no file.
    #[track_caller]
    fn refuses(&self, arguments: &str, phrase: &str) {
        let before = self.names();
        // Open MPI would wait a second before it ends a job that failed.
        let outcome = self.launch(mpirun(2).env("OMPI_MCA_odls_base_sigkill_timeout", "0"), arguments);
        outcome.exits(2).says(1, "error: ").says(1, phrase);
        assert_eq!(self.names(), before);
    }

    /// Reads the output files, which must hold `k` eigenpairs of order `n` with the NumPy type `code`.
    fn pairs(&self, code: &str, n: usize, k: usize) -> (Vec<f64>, Dense) {
        let reals = |name: &str, header: String| -> Vec<f64> {
            let bytes = self.get(name);
            let (head, data) = bytes.split_at(10 + u16::from_le_bytes([bytes[8], bytes[9]]) as usize);
            let text = String::from_utf8_lossy(head).replace(' ', "");
            assert!(head.starts_with(b"\x93NUMPY\x01\0") && text.contains(&header), "{header} in {text}");
            match is_double(code) {
                true => data.chunks(8).map(|x| f64::from_le_bytes(x.try_into().unwrap())).collect(),
                false => data.chunks(4).map(|x| f32::from_le_bytes(x.try_into().unwrap()).into()).collect(),
            }
        };
        let real = if is_double(code) { "f8" } else { "f4" };
        let values = reals("w.npy", format!("'<{real}','fortran_order':False,'shape':({k},)"));
        let z = reals("Z.npy", format!("'<{code}','fortran_order':True,'shape':({n},{k})"));
        let z = z.chunks(1 + usize::from(code.contains('c'))).map(|x| Complex::new(x[0], *x.get(1).unwrap_or(&0.0)));
        assert_eq!(values.len(), k);
        (values, Dense::from_shape_vec((k, n), z.collect()).unwrap().reversed_axes())
    }

    #[track_caller]
    fn assert_solved(&self, h: &Dense, code: &str, k: usize) {
        let (values, z) = self.pairs(code, h.nrows(), k);
        assert_eigenvalues(h, 0, &values, epsilon(code));
        assert_eigenpairs(h, &values, &z, epsilon(code));
    }
}

fn is_double(code: &str) -> bool {
    code.ends_with("f8") || code.ends_with("c16")
}

fn epsilon(code: &str) -> f64 {
    if is_double(code) { f64::EPSILON } else { f32::EPSILON.into() }
}

/// Returns a Hermitian matrix whose elements are exact in single precision.
fn sample(seed: u64, n: usize, complex: bool) -> Dense {
    let round = |x: f64| f64::from(x as f32);
    let element = |x: Complex<f64>| Complex::new(round(x.re), if complex { round(x.im) } else { 0.0 });
    oracle::hermitian(n, |i, j| element(noise(seed, i, j)))
}

fn header(code: &str, fortran: bool, shape: &str) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let text = format!("{{'descr': '{code}', 'fortran_order': {order}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\0\x76\0", format!("{text:117}\n").as_bytes()].concat()
}

fn npy(a: &Dense, code: &str, fortran: bool) -> Vec<u8> {
    let mut bytes = header(code, fortran, &format!("{:?}", a.dim()));
    for x in if fortran { a.t() } else { a.view() } {
        for &part in &[x.re, x.im][..1 + usize::from(code.contains('c'))] {
            let mut part =
                if is_double(code) { part.to_le_bytes().to_vec() } else { (part as f32).to_le_bytes().into() };
            if code.starts_with('>') {
                part.reverse();
            }
            bytes.extend(part);
        }
    }
    bytes
}

/// Formats `a` as Matrix Market text. `kind` is the banner's format, field and symmetry.
fn market(a: &Dense, kind: &str) -> String {
    let n = a.nrows();
    let listed = kind.contains("coordinate");
    let entry = |((j, i), x): ((usize, usize), &Complex<f64>)| {
        let place = if listed { format!("{} {} ", i + 1, j + 1) } else { String::new() };
        let im = if kind.contains("complex") { format!(" {:e}", x.im) } else { String::new() };
        (i >= j || kind.contains("general")).then(|| format!("{place}{:e}{im}\n", x.re))
    };
    let entries: Vec<_> = a.t().indexed_iter().filter_map(entry).collect();
    let count = if listed { format!(" {}", entries.len()) } else { String::new() };
    format!("%%MatrixMarket matrix {kind}\n% A comment\n{n} {n}{count}\n{}", entries.concat())
}

fn real_matrix<const N: usize>(rows: [[f64; N]; N]) -> Dense {
    Dense::from_shape_fn((N, N), |(i, j)| rows[i][j].into())
}

#[test]
fn numpy_files_of_every_type_order_and_endianness_are_solved() {
    let folder = Folder::new();
    let mut grids = [(1, "1x1"), (4, "2x2"), (3, "3x1")].into_iter().cycle();
    for code in ["f4", "f8", "c8", "c16"] {
        for (end, fortran) in [('<', false), ('<', true), ('>', false), ('>', true)] {
            let h = sample(1, 23, code.contains('c'));
            let (ranks, grid) = grids.next().unwrap();
            folder.put("H.npy", npy(&h, &format!("{end}{code}"), fortran));
            folder.solve(ranks, &format!("H.npy --nb 4 --grid {grid} {OUTPUTS}")).exits(0).says(1, "23 of 23");
            folder.assert_solved(&h, code, 23);
        }
    }
    assert_eq!(folder.names(), ["H.npy", "Z.npy", "w.npy"]);
}

#[test]
fn a_rank_may_have_nothing_to_read_or_write() {
    let folder = Folder::new();
    for (n, k, option) in [(0, 0, ""), (1, 1, ""), (5, 2, " --lowest 2")] {
        let h = sample(2, n, true);
        folder.put("H.npy", npy(&h, "<c16", false)).solve(4, &format!("H.npy {OUTPUTS}{option}")).exits(0);
        folder.assert_solved(&h, "c16", k);
    }
}

#[test]
fn a_part_may_take_several_reads_and_writes() {
    let folder = Folder::new();
    let n = 750;
    let h = Dense::from_shape_fn((n, n), |(i, j)| if i == j { (n - i) as f64 } else { 0.0 }.into());
    folder.put("H.npy", npy(&h, "<f4", false)).solve(2, &format!("H.npy {OUTPUTS}")).exits(0);
    let (values, z) = folder.pairs("f4", n, n);
    assert!(values.iter().zip(1..).all(|(value, k)| (value - f64::from(k)).abs() < 1e-3));
    let reversal = Dense::from_shape_fn((n, n), |(i, j)| f64::from(i + j + 1 == n).into());
    assert_near("Z", &z.mapv(|x| x.norm().into()), &reversal, 1e-4);
}

#[test]
fn matrix_market_files_of_every_kind_are_solved() {
    let folder = Folder::new();
    for format in ["array", "coordinate"] {
        for kind in ["real general", "real symmetric", "complex general", "complex hermitian"] {
            let h = sample(3, 11, kind.contains("complex"));
            let code = if kind.contains("real") { "f8" } else { "c16" };
            folder.put("H.mtx", market(&h, &format!("{format} {kind}")));
            folder.solve(3, &format!("H.mtx --nb 2 --lowest 7 {OUTPUTS}")).exits(0).says(0, "warning");
            folder.assert_solved(&h, code, 7);
        }
    }
}

#[test]
fn matrix_market_files_are_read_as_people_write_them() {
    let folder = Folder::new();
    let h = real_matrix([[1.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]);
    for (kind, rest, warning) in [
        ("COORDINATE Real SYMMETRIC", "\r\n\r\n% é\r\n 3\t3 3 \r\n1 1 1D0\r\n\r\n2 1 .1d+1 % x\r\n3 2 +1.\r\n\r\n", ""),
        ("coordinate pattern symmetric", "\r3 3 3\r1 1\r1 2\r2 3\r", ""),
        ("array integer hermitian", "\n3 3\n1\n1\n0\n0\n1\n0", "H: line 8 has no line end"),
        ("coordinate real symmetric", "\n3 3 4\n3 2 0.25\n1 1 1\n2 1 1\n3 2 0.75\n", "H: some elements have several"),
    ] {
        folder.put("H", format!("\u{feff}%%matrixmarket Matrix {kind}{rest}"));
        let outcome = folder.solve(2, &format!("H {OUTPUTS}")).exits(0);
        outcome.says(usize::from(!warning.is_empty()), &format!("warning: {warning}"));
        folder.assert_solved(&h, "f8", 3);
    }
}

#[test]
fn without_outputs_or_a_launcher_the_ends_of_the_spectrum_are_printed() {
    let folder = Folder::new();
    let h = Dense::from_shape_fn((30, 30), |(i, j)| f64::from(i == j && i > 0).into());
    let outcome = folder.put("H.npy", npy(&h, "<f4", true)).launch(&mut Command::new("env"), "H.npy").exits(0);
    outcome.says(1, "30 of 30 eigenvalues").says(1, "...").says(1, "      29  ").says(0, "      15  ");
    assert_eq!(folder.names(), ["H.npy"]);
}

#[test]
fn devices_solve_it_too() {
    let folder = Folder::new();
    let h = sample(4, 40, true);
    folder.put("H.npy", npy(&h, "<c16", false));
    folder.launch(mpirun(2).envs(machine("cuda", &[])), &format!("H.npy --target d --nb 8 {OUTPUTS}")).exits(0);
    folder.assert_solved(&h, "c16", 40);
    folder.refuses("H.npy --target d", "no usable GPU");
}

#[test]
fn asymmetry_within_the_tolerance_is_averaged_and_beyond_it_is_located() {
    let folder = Folder::new();
    let mut h = sample(5, 6, false);
    h[(4, 1)] += 1e-14;
    folder.put("H.npy", npy(&h, "<f8", false)).solve(2, "H.npy").exits(0);
    folder.refuses("H.npy --asymmetry 0", "not Hermitian");

    (h[(4, 1)], h[(1, 4)]) = (0.5.into(), 0.25.into());
    folder.put("C.npy", npy(&h, "<f8", false)).put("F.npy", npy(&h, ">f4", true));
    folder.refuses("C.npy", "C.npy: the matrix is not Hermitian: element [1, 4] is 0.25, but element [4, 1] is 0.5");
    folder.refuses("F.npy", "element [4, 1] is 0.5, but element [1, 4] is 0.25");
    folder.put("H.mtx", market(&h, "array real general")).refuses("H.mtx", "(5, 2) is 0.5, but element (2, 5) is 0.25");
    folder.solve(2, &format!("C.npy --asymmetry 0.5 {OUTPUTS}")).exits(0);
    folder.assert_solved(&(&h + &adjoint(&h)).mapv(|x| x / 2.0), "f8", 6);

    let mut h = sample(5, 6, true);
    folder.put("H.mtx", market(&h, "array complex symmetric")).refuses("H.mtx", "not Hermitian");
    h[(5, 5)] = Complex::new(1.0, -0.5);
    folder.put("H.mtx", market(&h, "array complex hermitian")).refuses("H.mtx", "(6, 6) is 1.0-0.5i, but is on the");
}

#[test]
fn bad_numpy_files_are_refused_with_the_place_and_the_cause() {
    let folder = Folder::new();
    let mut h = sample(6, 4, false);
    let good = npy(&h, "<f8", false);
    h[(3, 2)] = f64::NAN.into();
    for (bytes, phrase) in [
        (Vec::new(), "the file is empty"),
        (good[..50].to_vec(), "byte 50: the file is truncated within its header"),
        (good[..255].to_vec(), "byte 255: the file is truncated: a 4 x 4 matrix of float64 ends at byte 256"),
        (good.repeat(2), "byte 256: a 4 x 4 matrix of float64 ends here"),
        (header("<f8", false, "(3, 4)"), "header: the matrix is 3 x 4, which is not square"),
        (header("<f8", false, "(4,)"), "header: the shape is [4]"),
        (header("<f2", false, "(4, 4)"), "header: the type is '<f2'"),
        (
            header("<f8", false, "(9999999999, 9999999999)"),
            "header: a 9999999999 x 9999999999 matrix of float64 is too",
        ),
        (npy(&h, "<f8", false), "element [3, 2] is NaN, which is not finite"),
        (npy(&real_matrix([[3e38; 2]; 2]), "<f4", false), "an eigenvalue is too large for float32"),
        (b"PK\x03\x04".to_vec(), "it is a zip archive"),
    ] {
        folder.put("H.npy", bytes).refuses(&format!("H.npy {OUTPUTS}"), &format!("H.npy: {phrase}"));
    }
}

#[test]
fn bad_matrix_market_files_are_refused_with_the_line_and_the_cause() {
    let folder = Folder::new();
    for (text, phrase) in [
        ("array real skew-symmetric\n2 2\n1\n", "line 1: a skew-symmetric matrix is not Hermitian"),
        ("array real general\r\n\r\n2 3\r\n", "line 3: the matrix is 2 x 3, which is not square"),
        ("array real general\n2 2\n1\n2\n2\n", "line 5: the file is truncated: it ends after 3 of 4 entries"),
        ("array real general\n99999 99999\n1\n", "line 2: the file is truncated, or its size is wrong"),
        ("array real symmetric\n2 2\n1\n2\n2\n1\n", "line 6: there is more than the 3 entries"),
        ("array real symmetric\n2 2\n1\n2 3\n", "line 4: expected <value>, but found '2 3'"),
        ("coordinate real general\n2 2 1\n0 1 1\n", "line 3: the index 0 is not between 1 and 2"),
        ("coordinate real general\n2 2 1\n1 1 1,5\n", "line 3: '1,5' is not a number"),
        ("coordinate real general\n2 2 2\n2 2 1e308\n2 2 1e308\n", "element (2, 2) is inf, which is not finite"),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: this entry and that of line 3 are on opposite"),
        ("coordinate real general\n50000000 50000000 1\n1 1 1\n", "a dense 50000000 x 50000000 problem is too large"),
    ] {
        folder.put("H.mtx", format!("%%MatrixMarket matrix {text}"));
        folder.refuses(&format!("H.mtx {OUTPUTS}"), &format!("H.mtx: {phrase}"));
    }
    folder
        .put("H.txt", "%%Matrix\n1 0\n0 1\n")
        .refuses("H.txt", "H.txt: line 1: it starts with '%%Matrix' in place of");
}

#[test]
fn arguments_that_do_not_fit_the_files_are_refused() {
    let folder = Folder::new();
    folder.put("H.npy", npy(&Dense::eye(3), "<f8", true)).put("S.npy", npy(&Dense::eye(2), "<f8", true));
    folder.refuses("missing.npy", "missing.npy: cannot read it");
    folder.refuses(".", "not a regular file");
    folder.refuses("H.npy --lowest 4", "H.npy: it has 3 eigenvalues, but --lowest asks for 4");
    folder.refuses("H.npy --overlap S.npy", "S.npy: it is 2 x 2, but H.npy is 3 x 3");
    folder.refuses("H.npy --grid 2x2", "a 2x2 grid does not fit");
    folder.refuses("H.npy --asymmetry NaN", "at least 0");
}

#[test]
fn ranks_that_see_different_folders_fail_together() {
    let folder = Folder::new();
    fs::create_dir(folder.0.join("other")).unwrap();
    let apart = |arguments: &str| {
        let both = format!("{arguments} : -n 1 --wdir {}/other {TESTER} solve {arguments}", folder.0.display());
        folder.solve(1, &both).exits(2).says(1, "error: ")
    };
    folder.put("H.npy", npy(&Dense::eye(3), "<f8", true));
    apart("H.npy").says(1, "H.npy: cannot read it").says(1, "(rank 1 on ");
    folder.put("other/H.npy", npy(&Dense::eye(2), "<f8", true));
    apart("H.npy").says(1, "the ranks see different files");
    folder.put("other/H.npy", folder.get("H.npy"));
    apart("H.npy --vectors Z.npy").says(1, "its folder must be shared");
    assert_eq!(folder.names(), ["H.npy", "other"]);
}

#[test]
fn a_bad_output_is_found_before_the_matrix_is_read_and_old_files_survive() {
    let folder = Folder::new();
    folder.put("H.npy", npy(&real_matrix([[f64::NAN]]), "<f8", true)).put("w.npy", "old");
    symlink("H.npy", folder.0.join("link")).unwrap();
    folder.refuses("H.npy --values w.npy --vectors nowhere/Z.npy", "nowhere/Z.npy: cannot write it");
    folder.refuses("H.npy --values new/", "new/: cannot write it");
    folder.refuses("H.npy --vectors .", "not a regular file");
    folder.refuses("H.npy --vectors link", "link: it is also the matrix");
    folder.refuses("H.npy --values x --vectors ./x", "./x: it is also the output of --values");
    folder.refuses(&format!("H.npy {OUTPUTS}"), "not finite");
    assert_eq!(folder.get("w.npy"), b"old");
}

#[test]
fn a_write_that_fails_on_one_rank_leaves_neither_output() {
    let folder = Folder::new();
    folder.put("H.npy", npy(&Dense::eye(100), "<f8", true)).put("w.npy", "old");
    // The file size limit is in blocks of 512 bytes, and falls within the second rank's part of Z. The limit would also
    // break MPI's shared-memory transport, so MPI uses TCP.
    let mut launcher = mpirun(2);
    launcher.env("OMPI_MCA_btl", "self,tcp").env("OMPI_MCA_btl_tcp_if_include", "lo");
    launcher.args(["sh", "-c", "trap '' XFSZ; ulimit -f 120; exec \"$@\"", "sh"]);
    folder.launch(&mut launcher, &format!("H.npy {OUTPUTS}")).exits(2).says(1, "Z.npy: cannot write it");
    assert!(folder.names() == ["H.npy", "w.npy"] && folder.get("w.npy") == b"old");
}

#[test]
fn an_output_is_written_through_a_link_and_keeps_its_permissions() {
    let folder = Folder::new();
    let h = sample(7, 3, false);
    folder.put("H.npy", npy(&h, "<f8", true)).put("w.npy", [0; 999]);
    fs::set_permissions(folder.0.join("w.npy"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("Z.npy", folder.0.join("link")).unwrap();
    folder.solve(2, "H.npy --values w.npy --vectors link").exits(0);
    folder.assert_solved(&h, "f8", 3);
    assert_eq!(folder.0.join("w.npy").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_overlap_may_differ_in_type_and_format() {
    let folder = Folder::new();
    let n = 19;
    let k = 6;
    for (of_h, of_s, code) in [("<f4", "<f4", "f4"), ("<c8", ">f8", "c16"), (">f4", "<c8", "c8"), ("<f4", "", "f8")] {
        let h = sample(8, n, of_h.contains('c'));
        let mut s = sample(9, n, of_s.contains('c'));
        s.diag_mut().fill(16.0.into());
        let file = if of_s.is_empty() { market(&s, "coordinate real symmetric").into() } else { npy(&s, of_s, false) };
        folder.put("H.npy", npy(&h, of_h, true)).put("S", file);
        folder.solve(4, &format!("H.npy --overlap S --lowest {k} --nb 4 {OUTPUTS}")).exits(0);

        let (values, z) = folder.pairs(code, n, k);
        let allowed = oracle::tolerance(n, epsilon(code));
        let scaled = Dense::from_shape_fn((n, k), |(i, j)| z[(i, j)] * values[j]);
        assert_near("residual", &h.dot(&z), &s.dot(&scaled), allowed * oracle::one_norm(&h));
        assert_near("orthogonality", &adjoint(&z).dot(&s).dot(&z), &Dense::eye(k), allowed);
        // By Sylvester's law of inertia, if λ is eigenvalue j of the pencil (from 0), then eigenvalue j of H - λ S is
        // zero.
        for (j, value) in values.iter().enumerate() {
            let zero = oracle::eigenvalues(&(&h - &s.mapv(|x| x * value)))[j];
            assert!(zero.abs() <= allowed * oracle::one_norm(&h), "{j}: {zero}");
        }
    }
}

#[test]
fn an_overlap_that_is_not_positive_definite_is_named_with_its_pivot() {
    let folder = Folder::new();
    let mut s = Dense::eye(5);
    s[(3, 3)] = (-1.0).into();
    folder.put("H.npy", npy(&sample(10, 5, false), "<f8", true)).put("S.npy", npy(&s, "<f8", true));
    let phrase = "S.npy: element [3, 3]: the overlap is not positive definite: its leading 4 x 4 block";
    folder.refuses(&format!("H.npy --overlap S.npy {OUTPUTS}"), phrase);
}

#[test]
fn a_graded_matrix_keeps_its_small_values_and_padding_hides_no_asymmetry() {
    let folder = Folder::new();
    let n = 30;
    let plain = sample(1, n, false) / Complex::from(20.0) + Dense::eye(n);
    let graded = Dense::from_shape_fn((n, n), |(i, j)| plain[(i, j)] * 2f64.powi((i + j) as i32));
    folder.put("H.npy", npy(&graded, "<f8", false)).solve(2, &format!("H.npy {OUTPUTS}")).exits(0).says(0, "warning");
    oracle::assert_relative("values", &folder.pairs("f8", n, n).0, &oracle::graded_eigenvalues(&graded), 1e-12);

    let mut triangle = Dense::from_shape_fn((n, n), |(i, j)| plain[(i, j)] * f64::from(i >= j));
    triangle[(n - 1, n - 1)] = 1e20.into();
    folder.put("H.npy", npy(&triangle, "<f8", true)).refuses("H.npy", "the matrix is not Hermitian: element [1, 0]");
}
