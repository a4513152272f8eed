//! The secrets among all that was read for an input.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Input, LaunchOptions};
use crate::secrets::Mask;
use crate::source::Source;

impl Input {
    /// What to hide wherever this input is shown. `others` are further files that will be quoted.
    pub fn mask<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Arc<Source>>,
        options: &LaunchOptions,
    ) -> Mask {
        let mut others = others.peekable();
        let has_files = self.file.is_some() || self.launches.iter().any(|launch| !launch.files.is_empty());
        if !has_files && others.peek().is_none() && options.env.is_empty() {
            return Mask::default();
        }
        let configs = self.launches.iter().flat_map(|launch| &launch.files).map(|file| &file.source);
        let scripts =
            self.trace.iter().flat_map(|trace| &trace.commands).map(|command| &command.place.source);
        let mut seen = HashSet::default();
        let sources = self.origin.source().into_iter().chain(configs).chain(scripts).chain(others);
        let texts = sources.filter(|source| seen.insert(&source.path)).map(|source| source.text.as_str());
        Mask::new(texts, self.trace.as_ref(), &options.env)
    }
}
