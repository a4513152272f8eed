//! The JSON and Hjson parser, and the conversion to strict JSON.
#![no_main]

use trainconf::edit;
use trainconf::read::Reader;
use trainconf_fuzz::read;

libfuzzer_sys::fuzz_target!(|text: &str| {
    read(text, Reader::Hjson);
    let meant = read(text, Reader::MeantJson);
    if let Some(strict) = read(text, Reader::StrictJson) {
        assert_eq!(meant.as_ref().map(|meant| &meant.config), Some(&strict.config));
        assert!(!edit::has_comments(text));
        edit::drop_duplicates(text, Reader::StrictJson).unwrap();
    }
    if meant.is_some() {
        assert!(!edit::has_comments(&edit::strict_json(text).unwrap()));
    }
});
