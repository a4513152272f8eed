//! Values that PyYAML reads otherwise than they are meant.

use crate::check::rules::prelude::*;
use crate::libraries::deepspeed::DEEPSPEED;
use crate::schema::{Key, ValueType};

rule! {
    /// PyYAML reads a value of a DeepSpeed config differently from how it looks.
    ///
    /// No host reads a DeepSpeed config in YAML, so the script loads it, most often with PyYAML. That reads `1e-4` and
    /// `5e8` as text, `no` as false and `010` as 8. The fix spells the value so that every reader agrees. It is
    /// safe only for a number that was read as text.
    "misread-value", File(check)
}

fn check(file: &ParsedFile, out: &mut Findings) {
    for (path, meant, read) in &file.misread {
        let as_text = if read.as_text().is_some() { "the text " } else { "" };
        // Where a number is needed, the text either fails or is converted to that same number.
        let needs_number =
            |key: &Key| matches!(key.kind, ValueType::Int | ValueType::Float | ValueType::FloatOrList);
        let key = [path.clone(), path.parent()]
            .iter()
            .find_map(|path| DEEPSPEED.newest().schema.find(&path.to_string()));
        let safe = read.as_text().is_some() && meant.as_number().is_some() && key.is_some_and(needs_number);
        out.warning(|| {
            Finding::about(file.origin(path.clone()), |key| {
                format!("PyYAML reads {key} as {as_text}{read}, not as {meant}")
            })
            .with(Fix::set(file.origin(path.clone()), meant.clone(), safe))
        });
    }
}
