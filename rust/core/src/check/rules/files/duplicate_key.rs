//! Keys that a section holds twice.

use crate::check::rules::prelude::*;

rule! {
    /// A key is written twice in one section.
    ///
    /// DeepSpeed refuses such a file, and so does OmegaConf, which reads some frameworks' recipes. The Trainer,
    /// Accelerate and PyYAML keep the later value without a word. The fix removes the earlier one, and is safe only
    /// if every repeated key has the same value each time.
    "duplicate-key", File(check)
}

fn check(file: &ParsedFile, out: &mut Findings) {
    let Some(document) = file.document() else { return };
    let safe = document
        .duplicates
        .iter()
        .all(|twice| document.config.find(twice.path.steps()) == Some(&twice.earlier.node.value));
    for twice in &document.duplicates {
        let (line, _) = file.source.position(twice.earlier.key_span.start);
        let outcome = file
            .refuses_repeats
            .map_or("and that value is lost".into(), |parser| format!("and {parser} refuses a repeated key"));
        let fix =
            Fix::in_config(&file.origin(KeyPath::root()), "keep the later one", safe, Change::DropDuplicates);
        out.add(Severity::error_if(file.refuses_repeats.is_some()), || {
            Finding::about(file.origin(twice.path.clone()), |key| {
                format!("{key} is also set on line {line}, {outcome}")
            })
            .at(twice.later.clone())
            .with(fix)
        });
    }
}
