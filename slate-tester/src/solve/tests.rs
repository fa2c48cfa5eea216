//! Unit tests of the parsers: the notations that they accept, and seeded fuzzing.

use std::io::BufReader;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use slate_core::files::{Local, npy};
use slate_testkit::for_cases;

use super::lines::Lines;
use super::market::Market;
use super::table::Table;
use crate::number::Number;

const SAMPLES: [&str; 4] = [
    "%%MatrixMarket matrix coordinate complex hermitian\n% note\n3 3 3\n1 1 2 0\n3 1 1.5D0 -1e-2\n3 3 4 0\n",
    "%%MatrixMarket matrix array real symmetric\r\n\r\n2 2\r\n1.0\r\n-2.5d+01\r\n3\r\n",
    "%%MatrixMarket matrix array integer general\n2 2\n1\n2\n2\n1\n",
    "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 3\n",
];

/// Troublesome fragments that the fuzzer inserts, separated by `|`.
const FRAGMENTS: &str = "0|1|7|-|+|.|e|D|%| |\n|\r|\0|é|\u{feff}|nan|1e999|4294967296|18446744073709551615|\
                         99999999999999999999999|(|)|[[[[[[[[[[[[[[[[[[[[[[[[|{|'|,|\\|j|0x";

#[derive(Debug, PartialEq)]
struct Contents {
    order: usize,
    entries: Vec<(usize, usize, Number)>,
    /// The number of the last line, if that line is unterminated.
    unterminated_line: Option<u64>,
}

/// Parses Matrix Market text through a read buffer of `capacity` bytes.
fn market(bytes: &[u8], capacity: usize) -> Local<Contents> {
    let market = Market::parse(Lines::new(BufReader::with_capacity(capacity, bytes)), Some(bytes.len() as u64))?;
    let order = market.order;
    let mut entries = Vec::new();
    let unterminated_line = market.read(|i, j, value| entries.push((i, j, value)))?;
    Ok(Contents { order, entries, unterminated_line })
}

/// Generates one of the `samples` with a few short ranges replaced by a random byte or a troublesome fragment.
fn damaged(samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let fragments: Vec<Vec<u8>> = FRAGMENTS.split('|').map(Into::into).collect();
    let edit = (any::<Index>(), 0..3usize, prop_oneof![select(fragments), vec(any::<u8>(), 0..2)]);
    (select(samples), vec(edit, 1..4)).prop_map(|(mut bytes, edits)| {
        for (at, len, new) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + len), new);
        }
        bytes
    })
}

fn assert_is_one_clean_line(message: &str) {
    assert!(!message.contains(char::is_control) && message.len() < 500, "{message:?}");
}

#[test]
fn numbers_are_read_as_c_and_fortran_write_them() {
    let value = |word: &str| {
        let text = format!("%%MatrixMarket matrix array real general\n1 1\n{word}\n");
        market(text.as_bytes(), 64).map(|contents| contents.entries[0]).map(|(_, _, value)| value.re).ok()
    };
    let good = [("+.5", 0.5), ("5.", 5.0), ("-1.5D+02", -150.0), ("1d3", 1e3), ("2Q-1", 0.2), ("0.25-100", 0.25e-100)];
    for (word, expected) in good {
        assert_eq!(value(word), Some(expected), "{word}");
    }
    for word in ["1,5", "1-100", "1.5-3", "1.5e", "D3", "1D2D3", "NaN", "-inf", "1D999", "0x10", "****", "1.0+2.0"] {
        assert_eq!(value(word), None, "{word}");
    }
}

#[test]
fn a_text_cut_anywhere_is_refused_or_suspected() {
    for sample in SAMPLES {
        assert!(matches!(market(sample.as_bytes(), 64), Ok(Contents { unterminated_line: None, .. })));
        for len in 0..=sample.trim_end().len() {
            assert!(
                !matches!(market(&sample.as_bytes()[..len], 64), Ok(Contents { unterminated_line: None, .. })),
                "{:?}",
                &sample[..len]
            );
        }
    }
}

#[test]
fn damaged_text_gives_sound_entries_or_names_a_line_whatever_the_buffer() {
    let mut accepted = 0;
    for_cases(20_000, (damaged(SAMPLES.map(Into::into).into()), 1..9usize), |(bytes, capacity)| {
        let outcome = market(&bytes, capacity);
        assert_eq!(outcome, market(&bytes, 1000));
        match outcome {
            Ok(Contents { order: n, entries, .. }) => {
                assert!(entries.iter().all(|&(i, j, value)| i < n && j < n && value.is_finite()));
                accepted += 1;
            }
            Err(message) => {
                assert!(message.starts_with("line "), "{message}");
                assert_is_one_clean_line(&message);
            }
        }
    });
    assert!(accepted > 200, "only {accepted} cases got to the end");
}

#[test]
fn a_damaged_numpy_header_describes_its_file_or_is_refused() {
    let samples = ["'<f8', 'fortran_order': False, 'shape': (2, 2)", "'>c8', 'fortran_order': True, 'shape': (2, 2)"];
    let texts = damaged(samples.map(|rest| format!("{{'descr': {rest}, }}    \n").into()).into());
    let file = |text: Vec<u8>| [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], &text, &[0; 32]].concat();
    // The header is corrupted before its length is computed, so that the corruption reaches the parser.
    let files =
        texts.prop_map(file).prop_flat_map(|bytes| prop_oneof![3 => Just(bytes.clone()), 1 => damaged(vec![bytes])]);
    let mut accepted = 0;
    for_cases(5000, files, |bytes| match npy::Array::parse(&bytes, Some(bytes.len() as u64), npy::Shapes::Square) {
        Ok(array) => {
            assert!(array.end() == bytes.len() as u64);
            accepted += 1;
        }
        Err(message) => assert_is_one_clean_line(&message),
    });
    assert!(accepted > 20, "only {accepted} cases got to the end");
}

#[test]
fn a_damaged_table_gives_a_whole_matrix_or_one_clean_line() {
    let samples = [
        "# title\n1 2e0\n2 -3\n",
        "a,b\r\n\"1\",2\r\n2,3\r\n",
        " (1+0j)  (2.5e-01+-1j)\n (0.25+1j)  (3-0j)\n",
        "1;2;\n2;3;\n",
        "2 2\n(1,0) (2,-1)\n(2,1) (3,0)\n",
        "2 1 + 0im 2 - 1im\n2 + 1im 3 + 0im\n",
    ];
    let mut accepted = 0;
    for_cases(5000, damaged(samples.map(Into::into).into()), |bytes| {
        let mut elements = 0;
        let read = Table::survey(Lines::new(&bytes[..]), 100.0).and_then(|table| {
            table.read(Lines::new(&bytes[..]), 0..table.order, None, |_, _, _| elements += 1).map(|_| table.order)
        });
        match read {
            Ok(order) => {
                assert_eq!(elements, order * order);
                accepted += 1;
            }
            Err(message) => assert_is_one_clean_line(&message),
        }
    });
    assert!(accepted > 200, "only {accepted} cases got to the end");
}

#[test]
fn a_shape_in_brackets_does_not_count_as_a_complex_number_for_the_size() {
    let table = Table::survey(Lines::new(&b"(3, 3)\n1 0 0\n0 1 0\n0 0 1\n"[..]), 3.0).unwrap();
    assert_eq!((table.order, table.element.complex), (3, false));
}
