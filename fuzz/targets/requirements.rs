//! A file of pins, read as each of the kinds that a project can have.
#![no_main]

use std::path::Path;

use trainconf_syntax::requirements::{Requirements, Wanted};
use trainconf_syntax::source::Source;

const NAMES: &str = "requirements.txt pyproject.toml uv.lock Pipfile.lock environment.yml setup.py setup.cfg";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in NAMES.split(' ') {
        let Ok(source) = Source::decode(Path::new(name), bytes) else { continue };
        let Ok(Requirements { listed, included, unread }) = Requirements::of(&source) else { continue };
        let others = included.iter().chain(&unread).map(|(_, span)| span);
        for span in listed.iter().map(|each| &each.span).chain(others) {
            assert!(source.text.get(span.clone()).is_some(), "{span:?} is not in {name}");
        }
        for each in &listed {
            if let Wanted::Range(range) = &each.wanted {
                range.edges().into_iter().for_each(|edge| _ = range.allows(edge));
            }
        }
    }
});
