//! The text of a file, as its host parses it.

use crate::check::rules::prelude::*;
use crate::edit::has_comments;
use crate::launch::Input;
use crate::launch::template::{any_bare_text, has_placeholder};
use crate::read::{Reader, parse};

rule! {
    /// The host cannot parse the file.
    ///
    /// DeepSpeed reads a file as Hjson, which allows comments and trailing commas. The Trainer and Accelerate read
    /// strict JSON, which allows neither, and Accelerate reads its launcher file with PyYAML. A file that stops in the
    /// middle is often one that another process was still writing.
    ///
    /// The fix rewrites the file as strict JSON and keeps its layout. It is unsafe if that drops comments or puts
    /// quotes around a word. A template, with placeholders such as `${STAGE}`, is not rewritten.
    "syntax-error", File(check), Input(check_decoding)
}

fn check_decoding(input: &Input, out: &mut Findings) -> Option<()> {
    let fault = input.undecodable.as_ref()?;
    let position = fault.position?;
    out.error(|| Finding::new(input.origin.clone(), &fault.cause).at_position(position));
    Some(())
}

fn check(file: &ParsedFile, out: &mut Findings) {
    if file.meant.as_ref().is_ok_and(|meant| meant.blank) {
        return out.error(|| {
            Finding::new(file.origin(KeyPath::root()), "the file is empty, or holds only comments")
        });
    }
    let Err(error) = &file.hosted else { return };
    let text = &file.source.text;
    let mendable = file.is_json() && file.meant.is_ok();
    // Hjson takes a word like `True` as text up to the line's end, and so fails far from the cause.
    let strict =
        (file.reader == Reader::Hjson && mendable).then(|| parse(text, Reader::StrictJson).err()).flatten();
    let error = strict.as_ref().filter(|_| !has_comments(text)).unwrap_or(error);
    let reason = match file.reader {
        Reader::StrictJson => format!(" ({} reads strict JSON)", file.host),
        _ => String::new(),
    };
    let fix = as_strict_json(file);
    out.error(|| {
        Finding::about(file.origin(error.path.clone()), |key| {
            format!("{key} cannot be parsed: {}{reason}", error.cause)
        })
        .at(error.offset..error.offset)
        .with(fix)
    });
}

fn as_strict_json(file: &ParsedFile) -> Option<Fix> {
    let (text, meant) = (&file.source.text, file.meant.as_ref().ok().filter(|_| file.is_json())?);
    // Text without quotes runs to the end of its line, so the quotes would take in the comma after it too.
    if any_bare_text(&meant.root, text, &|word| has_placeholder(word) || word.ends_with(',')) {
        return None;
    }
    let safe = !has_comments(text) && !any_bare_text(&meant.root, text, &|_| true);
    Some(Fix::in_config(
        &file.origin(KeyPath::root()),
        "rewrite the file as strict JSON",
        safe,
        Change::StrictJson,
    ))
}
