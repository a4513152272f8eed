//! Rules about the text of a file.

pub mod duplicate_key;
pub mod file_encoding;
pub mod misread_value;
pub mod syntax_error;
pub mod unknown_kind;

rules![unknown_kind, syntax_error, file_encoding, duplicate_key, misread_value,];
