//! Classes for FSDP to wrap that the model does not have.

use crate::check::rules::prelude::*;
use crate::libraries::accelerate::{keys, when};
use crate::libraries::transformers::fsdp::TrainerFsdp;
use crate::memory::is_model_family;

/// How Transformers ends the name of a model's repeated layer.
const LAYER_ENDINGS: [&str; 3] = ["DecoderLayer", "Block", "Layer"];

rule! {
    /// FSDP is told to wrap a layer of another model.
    ///
    /// Accelerate raises once the model has loaded and has no layer of that class. This is found where
    /// `model_name_or_path` is a folder whose `config.json` describes one plain language model of Transformers, and the
    /// class belongs to another family that trainconf knows. Without the setting, the model's own layer is wrapped.
    "fsdp-wrapped-class", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (config, file) = launch.trainer_files.model_config.as_ref()?;
    let [architecture] = config.get("architectures")?.as_list()? else { return None };
    let family = architecture.as_text()?.strip_suffix("ForCausalLM")?;
    let model_type = config.get("model_type")?.as_text()?;
    // Code of the model's own, or a second model inside it, may bring any layer.
    let is_composite =
        config.iter().any(|(name, value)| name == "auto_map" || value.child("model_type").is_some());
    if is_composite || plain(model_type) != plain(family) {
        return None;
    }
    for (class, origin) in wrapped_classes(launch) {
        let owner = LAYER_ENDINGS.iter().find_map(|ending| class.strip_suffix(ending)).map(plain);
        // A family such as LlavaLlama is built on the one that its name ends in.
        if owner.is_some_and(|owner| {
            !plain(family).ends_with(&owner) && is_model_family(|name| plain(name) == owner)
        }) {
            out.error(|| {
                Finding::about(origin, |key| {
                    format!(
                        "{key} names {class}, which a {family} model does not have, and \
                         Accelerate raises when it finds none to wrap"
                    )
                })
                .also(file.child("model_type"), "this is the model")
                .removable(false)
            });
        }
    }
    Some(())
}

/// A family's name, so that `GPTNeoX` and `gpt_neox` are equal.
fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

fn wrapped_classes(launch: &Launch) -> Vec<(String, Origin)> {
    let own = launch
        .trainer
        .as_ref()
        .and_then(|arguments| TrainerFsdp::of(arguments, launch.trainer_files.fsdp_config.as_ref()));
    if let Some(own) = own {
        return if own.wraps_by_class() { own.classes() } else { Vec::new() };
    }
    let id = keys::FSDP_TRANSFORMER_LAYER_CLS_TO_WRAP;
    let by_class = launch.accelerate.as_ref().filter(|launcher| {
        launcher.holds(when::FSDP)
            && launcher.choice(keys::FSDP_AUTO_WRAP_POLICY) == Some("TRANSFORMER_BASED_WRAP")
    });
    let names = by_class.and_then(|launcher| Some((launcher.choice(id)?, launcher.origin(id))));
    names
        .iter()
        .flat_map(|(names, origin)| names.split(',').map(|name| (name.to_owned(), origin.clone())))
        .collect()
}
