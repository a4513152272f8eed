//! Values that PyYAML reads otherwise than they are meant.

use crate::check::rules::prelude::*;

rule! {
    /// PyYAML reads a value of a DeepSpeed config differently from how it looks.
    ///
    /// No host reads a DeepSpeed config in YAML, so the script loads it, most often with PyYAML. That reads `1e-4` and
    /// `5e8` as text, `no` as false and `010` as 8. The fix spells the value so that every reader agrees.
    "misread-value", File(check)
}

fn check(file: &ParsedFile, out: &mut Findings) {
    for (path, meant, read) in &file.misread {
        let as_text = if read.as_text().is_some() { "the text " } else { "" };
        out.warning(|| {
            Finding::new(
                file.origin(path.clone()),
                format!("PyYAML reads this as {as_text}{read}, not as {meant}"),
            )
            .respell(meant.clone())
        });
    }
}
