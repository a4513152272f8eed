//! Checking and fixing the text of a file. Fixing twice must change nothing more.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use trainconf::check::{self, ChangedFile, render};
use trainconf::finding::Severity;
use trainconf::launch::FileKind;
use trainconf::source::Source;
use trainconf::system::InMemory;
use trainconf_fuzz::{assert_printable, options_from};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [release, host, world_size, risky, ..] = trainconf::identity::fingerprint::digest(bytes);
    let (options, risky) = (options_from(&[release, host, world_size]), risky % 2 == 0);
    let path = Path::new("config");
    let Ok(source) = Source::decode(path, bytes) else { return };
    let holding = |source: &Source| {
        let (mut files, mut options) = (InMemory::above(Arc::clone(&options.launch.system)), options.clone());
        files.put(source.clone());
        options.launch.system = Arc::new(files);
        options
    };
    let Ok(report) = check::check_file(path, &holding(&source)) else { return };
    assert_printable(&render::text::report(&report, true, false));
    assert_printable(&render::github::report(&report, Severity::Note));

    let Ok(fixed) = check::fix_file(path, &holding(&source), risky) else { return };
    let Some(ChangedFile { after, .. }) = fixed.result.first() else { return };
    let was_config = report.kind != FileKind::Script && source.load().is_ok();
    assert!(!was_config || after.load().is_ok(), "unreadable: {:?}", after.text);
    let again = check::fix_file(path, &holding(after), risky).unwrap();
    assert!(again.applied.is_empty(), "{:?} does not settle: {}", after.text, again.applied[0].rule);
});
