//! Checking and fixing a file, with those that it names. Fixing twice must change nothing more.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use trainconf::check::{self, ChangedFile, CheckOptions, render};
use trainconf::finding::Severity;
use trainconf::launch::FileKind;
use trainconf::source::Source;
use trainconf::system::InMemory;
use trainconf_fuzz::{assert_printable, options_from};

/// A form feed ends each file of the input. The first is checked, as whatever its content shows it to be.
const NAMES: [&str; 4] = ["/job/entry", "/job/ds.json", "/job/recipe.yaml", "/job/accelerate.yaml"];

fn holding(sources: impl Iterator<Item = Source>, options: &CheckOptions) -> CheckOptions {
    let (mut files, mut options) = (InMemory::above(Arc::clone(&options.launch.system)), options.clone());
    sources.for_each(|source| files.put(source));
    (options.launch.system, options.launch.cwd) = (Arc::new(files), Some("/job".into()));
    options
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [release, host, world_size, risky, ..] = trainconf::identity::fingerprint::digest(bytes);
    let (path, risky) = (Path::new(NAMES[0]), risky % 2 == 0);
    let files = NAMES.into_iter().zip(bytes.split(|byte| *byte == b'\x0c'));
    let sources = files.filter_map(|(name, bytes)| Source::decode(Path::new(name), bytes).ok());
    let options = holding(sources, &options_from(&[release, host, world_size]));
    let Ok(report) = check::check_file(path, &options) else { return };
    assert_printable(&render::text::report(&report, true, false));
    assert_printable(&render::github::report(&report, Severity::Note));
    render::json::report(&report);

    let Ok(fixed) = check::fix_file(path, &options, risky) else { return };
    for ChangedFile { before, after } in &fixed.result {
        let is_script = report.kind == FileKind::Script && before.path == path;
        assert!(is_script || before.load().is_err() || after.load().is_ok(), "unreadable: {:?}", after.text);
    }
    if !fixed.result.is_empty() {
        let changed = fixed.result.iter().map(|file| Source::clone(&file.after));
        let again = check::fix_file(path, &holding(changed, &options), risky).unwrap();
        assert!(again.applied.is_empty(), "fixing does not settle: {}", again.applied[0].rule);
    }
});
