//! The bytes of an input: a plain file's, those that gzip has packed, or those of one array in a `.npz` archive.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use slate_core::files::{Local, head_of, open_regular, unreadable};
use zip::ZipArchive;

const BUFFER: usize = 1 << 20;

enum Packing {
    Gzip,
    /// By its name in the archive.
    Member(String),
}

pub struct Source<'a> {
    /// Without an array's name.
    pub path: &'a Path,
    file: File,
    packing: Option<Packing>,
    /// Of the unpacked bytes. gzip does not say.
    pub len: Option<u64>,
}

impl<'a> Source<'a> {
    /// `spelled` is a file's name, or else `FILE:ARRAY`.
    pub fn open(spelled: &'a Path) -> Local<Self> {
        let parts = spelled.to_str().and_then(|text| text.rsplit_once(':')).filter(|_| !spelled.exists());
        let (path, name) = parts.map_or((spelled, None), |(file, name)| (Path::new(file), Some(name)));
        let file = open_regular(path)?;
        let head = head_of(&file)?;
        let (packing, len) = if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            let mut archive = ZipArchive::new(&file).map_err(damaged)?;
            let member = choose(&archive, path, name)?;
            let len = archive.by_name(&member).map_err(damaged)?.size();
            (Some(Packing::Member(member)), Some(len))
        } else if let Some(name) = name {
            return Err(format!("it is not a .npz archive, so it has no array '{name}'"));
        } else if head.starts_with(b"\x1f\x8b") {
            (Some(Packing::Gzip), None)
        } else {
            (None, Some(file.metadata().map_err(unreadable)?.len()))
        };
        Ok(Self { path, file, packing, len })
    }

    /// The file, if its bytes can be read in any order.
    pub fn plain(&self) -> Option<&File> {
        self.packing.is_none().then_some(&self.file)
    }

    /// Gives `read` the bytes from the first on. Packed ones are checked once it has come to their end.
    pub fn read<R>(&self, read: impl FnOnce(&mut dyn BufRead) -> Local<R>) -> Local<R> {
        let mut file = &self.file;
        file.rewind().map_err(unreadable)?;
        match &self.packing {
            None => read(&mut BufReader::with_capacity(BUFFER, file)),
            Some(Packing::Gzip) => read(&mut BufReader::with_capacity(BUFFER, MultiGzDecoder::new(file))),
            Some(Packing::Member(name)) => {
                let mut archive = ZipArchive::new(file).map_err(damaged)?;
                read(&mut BufReader::with_capacity(BUFFER, archive.by_name(name).map_err(damaged)?))
            }
        }
    }
}

fn damaged(cause: zip::result::ZipError) -> String {
    format!("it is a zip archive that cannot be read, and may be truncated: {cause}")
}

/// The member that holds the array of this `name`, or else the only array.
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
