//! Overrides, one to a line.
#![no_main]

use trainconf::{Value, limits, map};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut config = map! { "a" => map! { "b" => 1 }, "c" => vec![Value::Null] };
    for line in text.lines() {
        match config.with_override(line) {
            Ok(changed) => config = changed,
            Err(error) => assert!(!error.to_string().contains(char::is_control)),
        }
    }
    assert!(Value::Map(config).depth() <= limits::DEPTH);
});
