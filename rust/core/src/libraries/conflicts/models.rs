//! Models that a release of Transformers cannot load.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::spans::Spans;
use crate::value::Map;

/// What of a model's config decides whether Transformers can read it.
#[derive(Clone, Debug, Deserialize)]
pub struct Model {
    pub model_type: String,
    pub rope_type: Option<String>,
}

#[derive(Deserialize)]
struct Written {
    rope_types: BTreeMap<String, Spans>,
    hub: BTreeMap<String, Model>,
}

static WRITTEN: LazyLock<Written> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/conflicts/models.toml")).expect("models.toml is valid")
});

/// The releases that lack each type. One that all have, or that none has, is not listed.
static LACKING: LazyLock<BTreeMap<String, Spans>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../data/conflicts/model_types.json"))
        .expect("model_types.json is valid")
});

impl Model {
    /// None for a model that brings code of its own.
    pub fn of_config(config: &Map) -> Option<Self> {
        let rope_type = config.get("rope_scaling").and_then(|scaling| scaling.child("rope_type")?.as_text());
        let model_type = config.get("model_type")?.as_text().filter(|_| config.get("auto_map").is_none())?;
        Some(Self { model_type: model_type.to_owned(), rope_type: rope_type.map(str::to_owned) })
    }

    /// A well-known model, by its name on the Hub.
    pub fn on_hub(name: &str) -> Option<Self> {
        WRITTEN.hub.iter().rfind(|(start, _)| name.starts_with(*start)).map(|(_, model)| model.clone())
    }

    /// Each key that some releases cannot read, with its value and those releases.
    pub fn refusals(&self) -> impl Iterator<Item = (&'static str, &str, &'static Spans)> {
        let by_type =
            LACKING.get(&self.model_type).map(|spans| ("model_type", self.model_type.as_str(), spans));
        let by_rope = self
            .rope_type
            .as_deref()
            .and_then(|name| Some(("rope_type", name, WRITTEN.rope_types.get(name)?)));
        by_type.into_iter().chain(by_rope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_on_the_hub_is_of_a_type_that_some_release_lacks() {
        for (name, model) in &WRITTEN.hub {
            assert!(model.refusals().next().is_some(), "{name}");
        }
        assert_eq!(Model::on_hub("Qwen/Qwen2.5-VL-7B-Instruct").unwrap().model_type, "qwen2_5_vl");
        assert_eq!(Model::on_hub("Qwen/Qwen2.5-7B").unwrap().model_type, "qwen2");
    }
}
