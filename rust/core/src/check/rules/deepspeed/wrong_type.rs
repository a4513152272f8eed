//! Values of the wrong type.

use super::bad_value::{has_problem, unexpected};
use super::prelude::*;

rule! {
    /// A value has a type that its key does not take.
    ///
    /// In sections such as `zero_optimization`, DeepSpeed converts what it can (`"2"` and `2e8` are fine as integers)
    /// and refuses the rest at once. Elsewhere it converts nothing, and a quoted number fails only where it is first
    /// used, often at the first optimizer step. That is an error if the use is certain, and a warning otherwise.
    ///
    /// A batch size must be a whole number, and not a boolean, because no data loader takes anything else.
    /// DeepSpeed does train with a fraction as its accumulation, wrongly, so that is a warning except under the Trainer.
    "wrong-type", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let written = has_problem(s, entry, Problem::Type)?;
    out.add(Severity::error_if(s.refuses(entry.key)), || {
        if let Some(steps) = s.fractional_accumulation().filter(|_| entry.key.id == keys::ACCUMULATION) {
            let effect = format!("divides the loss by {steps}, and steps only at whole multiples of it");
            return s.about(keys::ACCUMULATION, |key| {
                format!("{key} must be a whole number; DeepSpeed {effect}")
            });
        }
        let (key, finding) = (entry.key, unexpected(s, entry));
        match written {
            Value::Bool(on) if key.child("enabled").is_some() => finding.respell(map! {"enabled" => *on}),
            Value::Bool(on) if key.child("device").is_some() => {
                finding.choose(map! {"device" => if *on { "cpu" } else { "none" }})
            }
            Value::Int(0..=3) if key.id == keys::ZERO => finding.respell(map! {"stage" => written.clone()}),
            Value::Bool(on) if key.id == keys::ZERO => finding.respell(map! {"stage" => i64::from(*on)}),
            // Before 0.15 DeepSpeed itself dropped the fraction of a bucket size.
            Value::Float(size) if key.parent == keys::ZERO && key.kind == ValueType::Int && *size > 3.0 => {
                finding.respell(*size as i64)
            }
            Value::Null if finding.fix.is_none() => finding.removable(false),
            _ => finding,
        }
    });
    Some(())
}
