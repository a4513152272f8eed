//! A launch as plain data, which is what Python's `Launch` holds.

use std::path::Path;

use super::{FileKind, Launch, LaunchOptions};
use crate::finding::Holder;
use crate::map;
use crate::system;
use crate::value::Map;

impl Launch {
    /// What is not known is null or absent, and `unknown` says why.
    pub fn summary(&self, options: &LaunchOptions) -> Map {
        let invocation = self.invocation.as_ref();
        let program =
            invocation.and_then(|invocation| invocation.program.as_ref()).map(|program| &program.name);
        let reasons = [
            ("program", program.and_then(|name| name.reason())),
            ("nodes", self.processes.nodes.reason()),
            ("world_size", self.processes.world_size.reason()),
        ];
        let flags = invocation.iter().flat_map(|invocation| &invocation.program_flags.values);
        let unknown =
            (reasons.into_iter().chain(flags.map(|flag| (flag.name.as_str(), flag.value.reason()))))
                .filter_map(|(name, reason)| Some((name, reason?.to_string())));
        map! {
            "launcher" => invocation.map(|invocation| invocation.launcher.name()),
            "program" => program.and_then(|name| name.value().cloned()),
            "nodes" => self.processes.nodes.value().copied(),
            "world_size" => self.world_size(),
            "deepspeed_config" => self.path_of(FileKind::DeepSpeed),
            "accelerate_config" => self.path_of(FileKind::Launcher),
            "recipe" => self.recipe.as_ref().and_then(|recipe| self.path_of(FileKind::Recipe(recipe.framework))),
            "arguments" => self.recipe_arguments().merge(&invocation.map(|invocation| invocation.arguments()).unwrap_or_default()),
            "versions" => self.releases.exact(options),
            "unknown" => unknown.collect::<Map>(),
        }
    }

    fn path_of(&self, kind: FileKind) -> Option<String> {
        let file =
            self.files.iter().find(|file| file.kind == kind && matches!(file.holder, Holder::File(_)))?;
        let absolute = |path: &Path| system::absolute(path).ok();
        Some(absolute(&file.source.path)?.to_string_lossy().into_owned())
    }
}
