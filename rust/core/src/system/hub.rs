//! The models that the Hugging Face libraries have already fetched. Nothing is fetched here.

use std::path::PathBuf;

use super::System;

/// The cached `config.json` of a model on the Hub. `exported` gives the variables of the job, whose cache is tried
/// before that of this process.
pub fn cached_config(
    system: &dyn System,
    id: &str,
    revision: &str,
    exported: &dyn Fn(&str) -> Option<String>,
) -> Option<PathBuf> {
    let caches = [cache_folder(exported), cache_folder(&|name| std::env::var(name).ok())];
    caches.into_iter().flatten().find_map(|cache| {
        let model = cache.join(format!("models--{}", id.replace('/', "--")));
        // A branch or a tag is a file that holds a commit's hash.
        let reference = model.join("refs").join(revision);
        let named = system.is_file(&reference).then(|| system.read(&reference).ok()).flatten();
        let commit = named.as_ref().map_or(revision, |source| source.text.trim());
        Some(model.join("snapshots").join(commit).join("config.json")).filter(|path| system.is_file(path))
    })
}

/// Upstream: huggingface_hub's constants.py.
fn cache_folder(variable: &dyn Fn(&str) -> Option<String>) -> Option<PathBuf> {
    let below = [
        ("HF_HUB_CACHE", ""),
        ("HUGGINGFACE_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ];
    below.into_iter().find_map(|(name, rest)| Some(PathBuf::from(variable(name)?).join(rest)))
}
