//! Byte order marks and UTF-16.

use crate::check::rules::prelude::*;
use crate::launch::FileKind;
use crate::read::Reader;
use crate::source::Encoding;

rule! {
    /// The file is saved in an encoding that its host cannot read.
    ///
    /// No host reads UTF-16, which Windows PowerShell writes by default. Python's `json`, and so the Trainer and
    /// Accelerate, also refuse a UTF-8 byte order mark. The fix saves the file as plain UTF-8.
    "file-encoding", File(check)
}

fn check(file: &ParsedFile, out: &mut Findings) {
    let encoding = match file.source.encoding {
        Encoding::Utf8Bom if file.reader == Reader::StrictJson => "UTF-8 with a byte order mark",
        Encoding::Utf16 { .. } => "UTF-16",
        _ => return,
    };
    // The script itself opens a DeepSpeed config in YAML, and may decode it well.
    let certain = file.is_json() || file.kind == FileKind::Launcher;
    let reader =
        if certain { format!("{} cannot read", file.host) } else { "`open` misreads by default".to_owned() };
    let fix = Fix::in_config(&file.origin(KeyPath::root()), "save it as plain UTF-8", certain, Change::Utf8);
    out.add(Severity::error_if(certain), || {
        Finding::new(file.origin(KeyPath::root()), format!("the file is saved as {encoding}, which {reader}"))
            .with(fix)
    });
}
