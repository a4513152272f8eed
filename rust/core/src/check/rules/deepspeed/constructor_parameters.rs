//! The `params` of the optimizer and of the scheduler, which go straight to a constructor.

use super::prelude::*;
use super::suggest;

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
    for (name, entry, value) in known.chain(unknown) {
        if let Some((class, span)) =
            class.and_then(|class| Some((class, TorchSpan::of_parameter(class, name)?)))
        {
            report_by_torch(s, section, name, class, span, out);
            continue;
        }
        if takes(name) {
            continue;
        }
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
            Finding::about(path, |key| format!("{taker} does not take {key}{hint}")).on_key().with(fix)
        });
    }
}

/// A parameter that only some releases of torch take. An older DeepSpeed may well run on an older torch.
fn report_by_torch(
    s: &Settings,
    section: KeyId,
    name: &str,
    class: &Class,
    span: TorchSpan,
    out: &mut Findings,
) {
    let torch = s.script().torch;
    if span.holds(torch) {
        return;
    }
    let is_certain = torch.is_some() || s.release().asked >= DEEPSPEED.newest().asked;
    out.add(Severity::error_if(is_certain), || {
        let path = s.origin(section).child(name);
        Finding::about(path.clone(), |key| {
            format!("{} takes {key} only {}", class.name, span.in_words(torch))
        })
        .on_key()
        .with(Fix::remove(path, false))
    });
}
