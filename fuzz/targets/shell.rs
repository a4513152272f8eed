//! A Bash script, in a folder where every file has the same text.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use trainconf_syntax::shell::{Files, Start, evaluate};
use trainconf_syntax::source::Source;

struct Copies(Arc<Source>);

impl Files for Copies {
    fn read(&self, _: &Path) -> Option<Arc<Source>> {
        Some(self.0.clone())
    }

    fn is_file(&self, path: &Path) -> bool {
        path.extension().is_some()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.extension().is_none()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::decode(Path::new("/repo/run.sh"), bytes).map(Arc::new) else { return };
    let trace =
        evaluate(&source, &Start { cwd: "/repo".into(), variables: Vec::new() }, &Copies(source.clone()));
    for word in trace.commands.iter().flat_map(|command| &command.words) {
        let text = word.known().unwrap_or_default();
        assert!(word.written_at(0..text.len()).is_none_or(|place| place.text() == text));
    }
    for fault in &trace.faults {
        assert!(source.text.get(fault.place.span.clone()).is_some());
        assert!(fault.commands.iter().all(|index| *index < trace.commands.len()));
    }
});
