//! Writes results. A file appears whole or not at all.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Lets `content` write to `path`, or to standard output if that is absent or `-`.
pub fn write(
    path: Option<&Path>,
    content: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    match path.filter(|path| *path != Path::new("-")) {
        None => buffered(io::stdout().lock(), content),
        Some(path) => {
            replace(path, content).with_context(|| format!("cannot write {}", path.display()))
        }
    }
}

/// An error if `output` or standard output is the file `input`, under whatever name. A stream counts
/// as the file that it is redirected to.
pub fn spare(input: &Path, output: Option<&Path>) -> Result<()> {
    let identity = |path: &Path| {
        let found = fs::metadata(path).ok()?;
        found.is_file().then(|| (found.dev(), found.ino()))
    };
    let read = identity(if input == "-" {
        "/dev/stdin".as_ref()
    } else {
        input
    });
    let named = output.filter(|path| *path != "-");
    let named = named.map(|path| (path, path.to_string_lossy()));
    let stream = (Path::new("/dev/stdout"), "standard output".into());
    for (path, name) in named.into_iter().chain([stream]) {
        ensure!(
            read.is_none() || read != identity(path),
            "{name} is also the input, and would be overwritten; choose another output"
        );
    }
    Ok(())
}

fn buffered(to: impl Write, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut to = BufWriter::new(to);
    content(&mut to)?;
    Ok(to.flush()?)
}

fn replace(path: &Path, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    // A device or a pipe is written in place, and a link keeps pointing where it did.
    let (path, permissions) = match fs::metadata(path) {
        Ok(found) if !found.is_file() => return buffered(fs::File::create(path)?, content),
        Ok(found) => (fs::canonicalize(path)?, Some(found.permissions())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (std::path::absolute(path)?, None),
        // `absolute` would turn `file/.`, which names nothing, into `file`.
        Err(error) => return Err(error.into()),
    };
    let folder = path.parent().unwrap_or(&path);
    // `create_new` gives the usual permissions, where a temporary file's would be private.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    buffered(draft.as_file_mut(), content)?;
    draft.persist(&path)?;
    Ok(())
}
