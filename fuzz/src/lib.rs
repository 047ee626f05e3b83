//! What the fuzz targets share. They work in the current folder, which `fuzz/run` makes for them.

pub mod own_format;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Once;

/// Parts the files of a folder within one input.
pub const NEXT_FILE: &[u8] = b"<next file>";

pub const GPROFNG_FILES: [&str; 8] =
    ["log.xml", "map.xml", "data.frameinfo", "overview", "profile", "heaptrace", "synctrace", "iotrace"];

pub fn split<'a>(bytes: &'a [u8], separator: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
    let ends = memchr::memmem::find_iter(bytes, separator).chain([bytes.len()]);
    ends.scan(0, move |start, end| Some(&bytes[std::mem::replace(start, end + separator.len())..end]))
}

/// The files in an input, and then empty ones, so that none is left from the input before.
pub fn sections(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    split(bytes, NEXT_FILE).chain(std::iter::repeat(&[][..]))
}

pub fn file(name: &str, contents: &[u8]) -> PathBuf {
    let path = PathBuf::from(".").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    path
}

/// The name of a small experiment that has every metric. Its system libraries cannot be found, since
/// reading their symbols would take most of each run.
pub fn fixture() -> &'static str {
    const NAME: &str = "fixture.er";
    static COPIED: Once = Once::new();
    COPIED.call_once(|| {
        let original = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/version-1.er"));
        let input = own_format::input(original);
        own_format::write(NAME, &Vec::from_iter(split(&input, b"/usr/lib/")).join(&b"/not/lib/"[..]));
        // The log holds the length of this file, which compressing it again need not keep.
        std::fs::copy(original.join("main.events"), Path::new(NAME).join("main.events")).unwrap();
        std::os::unix::fs::symlink(original.join("archive"), Path::new(NAME).join("archive")).unwrap();
    });
    NAME
}

fn succeeds(arguments: &[&str]) -> bool {
    erprof_display::main(arguments.iter().map(Into::into).collect()) == ExitCode::SUCCESS
}

pub fn display(arguments: &[&str]) {
    succeeds(arguments);
}

/// Runs reports that read the totals and the events. Tells whether the input could be read.
pub fn report(input: &str) -> bool {
    let views = [
        "-header",
        "-statistics",
        "-functions",
        "-limit",
        "9",
        "-calltree",
        "-threads",
        "-seconds",
        "-samples",
    ];
    succeeds(&[&["text"], &views[..], &[input]].concat())
}

/// For `fuzz/seed`: prints the experiment that `ERPROF_PACK` names as one input, and exits.
pub fn pack_if_asked() {
    let Some(folder) = std::env::var_os("ERPROF_PACK").map(PathBuf::from) else { return };
    let read = |name| std::fs::read(folder.join(name)).unwrap_or_default();
    let is_ours = folder.join("experiment").exists();
    let input = if is_ours { own_format::input(&folder) } else { GPROFNG_FILES.map(read).join(NEXT_FILE) };
    let mut out = std::io::stdout();
    std::process::exit(out.write_all(&input).and_then(|()| out.flush()).is_err().into());
}
