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
    /// So is a list of stages or of micro batches while `autotuning` is on, which `deepspeed --autotuning` searches.
    "wrong-type", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    let written = has_problem(s, entry, Problem::Type)?;
    if is_search_space(s, entry, written) {
        out.warning(|| {
            s.about(entry.key.id, |key| {
                format!("{key} is a list, which only `deepspeed --autotuning` takes; any other launch fails")
            })
        });
        return Some(());
    }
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

/// Upstream: `tune` and `tune_space` in autotuning/autotuner.py.
fn is_search_space(s: &Settings, entry: &Entry, written: &Value) -> bool {
    let allowed = match entry.key.id {
        keys::STAGE => 0..=3,
        keys::MICRO_BATCH => 1..=i64::MAX,
        _ => return false,
    };
    let is_allowed = |item: &Value| matches!(item, Value::Int(number) if allowed.contains(number));
    written.as_list().is_some_and(|items| !items.is_empty() && items.iter().all(is_allowed))
        && s.is_on(keys::AUTOTUNING_ENABLED)
}
