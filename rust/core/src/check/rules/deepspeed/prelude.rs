//! The names and the questions that rules share.

use super::suggest;
pub use crate::check::rules::prelude::*;
pub use crate::libraries::deepspeed::{DEEPSPEED, Device, Dtype, ModelKind, Settings, keys};
pub use crate::map;
pub use crate::schema::{Class, ClassFamily, Entry, Key, KeyId, Problem, State, Style, ValueType};
pub use crate::text::{closest, listing};
pub use crate::value::Map;

/// The written value of an entry, if it has this problem.
#[inline]
pub fn has_problem<'a>(s: &Settings, entry: &'a Entry, problem: Problem) -> Option<&'a Value> {
    let (written, reading) = s.read(entry);
    matches!(reading, State::Bad(found) if *found == problem).then_some(written)
}

/// Says what an entry's value must be, and offers to respell it if its meaning is evident.
pub fn unexpected(s: &Settings, entry: &Entry) -> Finding {
    let (key, written) = (entry.key, s.read(entry).0);
    let as_text = if written.as_text().is_some() && key.choices.is_empty() && key.kind != ValueType::Dtype {
        "the text "
    } else {
        ""
    };
    let finding = s.about(key.id, format!("it must be {}, not {as_text}{written}", key.expectation()));
    let miscased_auto =
        written.as_text().is_some_and(|text| text.eq_ignore_ascii_case("auto")) && s.host().fills(key);
    match key.respelt(written) {
        Some(meant) => finding.respell(meant),
        None if miscased_auto => finding.respell("auto"),
        None => finding,
    }
}

/// Whether a value switches its feature off: it is false or not positive, or every `enabled` in it is off.
pub fn is_disabled(value: &Value) -> bool {
    fn has_switch_on(value: &Value) -> bool {
        value
            .as_map()
            .into_iter()
            .flatten()
            .any(|(name, inner)| name == "enabled" && inner.is_truthy() || has_switch_on(inner))
    }
    fn has_switch(value: &Value) -> bool {
        value.as_map().into_iter().flatten().any(|(name, inner)| name == "enabled" || has_switch(inner))
    }
    !value.is_truthy()
        || value.as_number().is_some_and(|number| number < 0.0)
        || has_switch(value) && !has_switch_on(value)
}

/// Whether the run has an optimizer, from the config or from the script.
pub fn trains(s: &Settings) -> bool {
    s.uses_client_optimizer() || s.has(keys::OPTIMIZER_TYPE)
}

/// Whether one of ZeRO's own optimizers is built. For a bf16 model with fp32 gradients, stage 1 uses another.
pub fn uses_zero_optimizer(s: &Settings) -> Option<bool> {
    Some(match s.stage()? {
        0 => false,
        1 if s.dtype(keys::ACCUMULATION_DTYPE) == Some(Dtype::Fp32)
            && s.device(keys::OPTIMIZER_DEVICE)? != Device::Cpu =>
        {
            s.model_dtype()? != Dtype::Bf16
        }
        _ => trains(s),
    })
}

/// Whether the run is known to have an optimizer that is not DeepSpeed's CPU Adam.
pub fn builds_other_than_cpu_adam(s: &Settings) -> bool {
    // A host swaps the script's optimizer for a CPU one, unless the config forbids that.
    let keeps_torch_optimizer = s.script().client_optimizer == Some(true)
        && (s.host() == Host::DeepSpeed || s.is_off(keys::FORCE_CPU_OPTIMIZER));
    keeps_torch_optimizer || s.optimizer().is_some_and(|optimizer| !optimizer.is("DeepSpeedCPUAdam"))
}

/// Reports each name in a `params` section that its constructor does not take.
pub fn report_parameters(
    s: &Settings,
    section: KeyId,
    class: Option<&Class>,
    takes: impl Fn(&str) -> bool,
    out: &mut Findings,
) {
    let known = s
        .entries()
        .iter()
        .filter(|entry| entry.key.parent == section)
        .map(|entry| (entry.key.name, Some(entry), None));
    let unknown = s
        .unknown_keys()
        .iter()
        .filter(|unknown| unknown.section.id == section)
        .map(|unknown| (unknown.name.as_str(), None, Some(&unknown.value)));
    for (name, entry, value) in known.chain(unknown).filter(|(name, ..)| !takes(name)) {
        out.error(|| {
            let value = value.or(entry.map(|entry| s.read(entry).0));
            let (path, dotted) = (s.origin(section).child(name), s.schema.key(section).path);
            let near = || s.schema.find(&format!("{dotted}.{}", closest(name, class?.parameters())?));
            let meant =
                DEEPSPEED.meant(&format!("{dotted}.{name}")).flatten().and_then(|path| s.schema.find(path));
            let meant = meant
                .filter(|key| key.parent != section || takes(key.name))
                .or_else(near)
                .filter(|key| key.name != name);
            let hint = meant.map(|key| format!("; did you mean {}?", key.path)).unwrap_or_default();
            let moved = meant
                .filter(|key| value.is_some_and(|value| suggest::suits(key, value)))
                .and_then(|key| suggest::free_place(s, key))
                .map(|to| Fix::relocate(path.clone(), to, true));
            let fix = moved.unwrap_or_else(|| Fix::remove(path.clone(), false));
            let taker = class.filter(|class| !class.takes(name)).map_or("DeepSpeed", |class| class.name);
            Finding::new(path, format!("{taker} takes no such parameter{hint}")).on_key().with(fix)
        });
    }
}
