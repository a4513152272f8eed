//! The YAML builder.
#![no_main]

use trainconf::read::Reader;
use trainconf_fuzz::read;

libfuzzer_sys::fuzz_target!(|text: &str| {
    read(text, Reader::MeantYaml);
    read(text, Reader::PyYaml);
});
