//! Checking and fixing the text of a file. Fixing twice must change nothing more.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use trainconf::check::{self, render};
use trainconf::finding::Severity;
use trainconf::source::Source;
use trainconf_fuzz::{assert_printable, options_from};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A launcher config would have the file that it names opened.
    if String::from_utf8_lossy(bytes).contains("config_file") {
        return;
    }
    let [release, host, world_size, risky, ..] = trainconf::identity::fingerprint::digest(bytes);
    let (options, risky) = (options_from(&[release, host, world_size]), risky % 2 == 0);
    let Ok(source) = Source::decode(Path::new("config"), bytes).map(Arc::new) else { return };
    let Ok(report) = check::check_source(&source, &options) else { return };
    assert_printable(&render::text::report(&report, true, false));
    assert_printable(&render::github::report(&report, Severity::Note));

    let Ok(fixed) = check::fix_source(Arc::clone(&source), &options, risky) else { return };
    assert!(source.load().is_err() || fixed.result.load().is_ok(), "unreadable: {:?}", fixed.result.text);
    let again = check::fix_source(Arc::clone(&fixed.result), &options, risky).unwrap();
    assert!(again.applied.is_empty(), "{:?} does not settle: {}", fixed.result.text, again.applied[0].rule);
});
