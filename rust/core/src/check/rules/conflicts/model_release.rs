//! Models that the release of Transformers cannot load.

use super::release_conflict::place_of;
use super::usage::{model, runs_framework};
use crate::check::rules::prelude::*;
use crate::libraries::conflicts::Package;

rule! {
    /// The release of Transformers does not know the model.
    ///
    /// `AutoConfig` raises on a `model_type` that it has no class for, and a config raises on a kind of rotary
    /// embedding that came later. The model is known from the `config.json` of its folder, or from its name if it is a
    /// well-known one on the Hub. A model with code of its own is not judged. This is a warning where the program may
    /// load the model with a class of its own.
    "model-release", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (model, origin) = model(launch)?;
    let stack = launch.stack(&options.launch, |_| false);
    let pin = stack.get(Package::named("transformers")?)?;
    let (key, value, lacking) = model.refusals().find(|(.., lacking)| lacking.contains(pin.release))?;
    let calls = || launch.program.iter().flat_map(|program| program.declared.library_calls());
    let uses_auto_class = calls().any(|name| name.ends_with(".from_pretrained"))
        && !calls().any(|name| name.ends_with(".register"));
    let doubt = match pin.allowed.iter().rfind(|release| !lacking.contains(**release)) {
        _ if pin.is_preview => Some("a preview may differ".to_owned()),
        Some(other) => Some(format!("the pins also allow {other}, which does")),
        None if runs_framework(launch) || uses_auto_class => None,
        None => Some("this fails unless the program has a class of its own for it".to_owned()),
    };
    out.add(Severity::error_if(doubt.is_none()), || {
        let since = lacking.end_after(pin.release).map(|first| format!(", which came in {first}"));
        let told = format!("{pin} does not know the {key} \"{value}\"{}", since.unwrap_or_default());
        let message = doubt.iter().fold(told, |told, doubt| format!("{told}; {doubt}"));
        Finding::new(origin, message).also(place_of(pin), format!("this gives {pin}"))
    });
    Some(())
}
