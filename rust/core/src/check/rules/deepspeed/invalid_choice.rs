//! Values that are none of the choices.

use super::bad_value::{has_problem, unexpected};
use super::prelude::*;

rule! {
    /// A value is not one of those that its key allows.
    ///
    /// Some keys mind case (`"CPU"` is no device), and dtypes are spelt differently from key to key:
    /// `communication_data_type` takes only `fp32`, `fp16` and `bf16`. Where DeepSpeed falls back to a default instead
    /// of failing, as for `warmup_type`, this is a warning.
    "invalid-choice", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let written = has_problem(s, entry, Problem::Choice)?;
    out.add(Severity::error_if(s.refuses(entry.key)), || {
        let finding = unexpected(s, entry);
        match written
            .as_text()
            .and_then(|text| closest(text, entry.key.choices.iter().filter_map(Value::as_text)))
        {
            Some(near) if finding.fix.is_none() => finding.choose(near),
            _ => finding,
        }
    });
    Some(())
}
