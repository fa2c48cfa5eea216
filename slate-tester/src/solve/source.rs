//! Provides the bytes of an input: an uncompressed file, a gzip file, or one array of a `.npz` archive.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use slate_core::files::{Local, head_of, open_regular, unreadable};
use zip::ZipArchive;

const BUFFER: usize = 1 << 20;

enum Compression {
    Gzip,
    /// A member of a zip archive, identified by its name.
    Member(String),
}

pub struct Source<'a> {
    /// The path of the file, without any `:NAME` suffix.
    pub path: &'a Path,
    file: File,
    compression: Option<Compression>,
    /// The uncompressed length in bytes. It is unknown for gzip.
    pub len: Option<u64>,
}

impl<'a> Source<'a> {
    /// Opens an input. `spelled` is a file name, or `FILE:ARRAY` for one array of an archive.
    pub fn open(spelled: &'a Path) -> Local<Self> {
        let parts = spelled.to_str().and_then(|text| text.rsplit_once(':')).filter(|_| !spelled.exists());
        let (path, name) = parts.map_or((spelled, None), |(file, name)| (Path::new(file), Some(name)));
        let file = open_regular(path)?;
        let head = head_of(&file)?;
        let (compression, len) = if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            let mut archive = ZipArchive::new(&file).map_err(damaged)?;
            let member = choose(&archive, path, name)?;
            let len = archive.by_name(&member).map_err(damaged)?.size();
            (Some(Compression::Member(member)), Some(len))
        } else if let Some(name) = name {
            return Err(format!("it is not a .npz archive, so it has no array '{name}'"));
        } else if head.starts_with(b"\x1f\x8b") {
            (Some(Compression::Gzip), None)
        } else {
            (None, Some(file.metadata().map_err(unreadable)?.len()))
        };
        Ok(Self { path, file, compression, len })
    }

    /// Returns the file if it is uncompressed, and so allows random access.
    pub fn plain(&self) -> Option<&File> {
        self.compression.is_none().then_some(&self.file)
    }

    /// Calls `read` with a stream of the uncompressed bytes, from the start. The checksum of compressed data is
    /// verified only when `read` reaches the end.
    pub fn read<R>(&self, read: impl FnOnce(&mut dyn BufRead) -> Local<R>) -> Local<R> {
        let mut file = &self.file;
        file.rewind().map_err(unreadable)?;
        match &self.compression {
            None => read(&mut BufReader::with_capacity(BUFFER, file)),
            Some(Compression::Gzip) => read(&mut BufReader::with_capacity(BUFFER, MultiGzDecoder::new(file))),
            Some(Compression::Member(name)) => {
                let mut archive = ZipArchive::new(file).map_err(damaged)?;
                read(&mut BufReader::with_capacity(BUFFER, archive.by_name(name).map_err(damaged)?))
            }
        }
    }
}

fn damaged(cause: zip::result::ZipError) -> String {
    format!("it is a zip archive that cannot be read, and may be truncated: {cause}")
}

/// Returns the archive member that holds the array `name`. Without a name, the archive must hold exactly one array.
fn choose(archive: &ZipArchive<&File>, path: &Path, name: Option<&str>) -> Local<String> {
    const MOST_LISTED: usize = 12;
    let arrays = Vec::from_iter(archive.file_names().filter_map(|member| member.strip_suffix(".npy")));
    let listed =
        arrays.iter().take(MOST_LISTED).map(|array| array.escape_debug().to_string()).collect::<Vec<_>>().join(", ");
    let file = path.display();
    if ["format", "shape", "data"].iter().all(|part| arrays.contains(part)) && name.is_none() {
        let python =
            format!("import numpy, scipy.sparse; numpy.save('dense.npy', scipy.sparse.load_npz('{file}').toarray())");
        return Err(format!("it holds one of SciPy's sparse matrices; convert it with: python3 -c \"{python}\""));
    }
    match (name, &arrays[..]) {
        (_, []) => Err("it is a zip archive with no NumPy array; unpack it, or save a spreadsheet as CSV".into()),
        (None, [only]) => Ok(format!("{only}.npy")),
        (None, _) => {
            Err(format!("it holds several arrays ({listed}); name one, as in {file}:{}", arrays[0].escape_debug()))
        }
        (Some(name), _) if arrays.contains(&name) => Ok(format!("{name}.npy")),
        (Some(name), _) => Err(format!("it has no array '{name}', but only {listed}")),
    }
}
