//! The readers and the editor. `scripts/record_parsers.py` writes the `.jsonl` files in `recorded`.

mod edit_cases;
mod edit_properties;
mod limits;
mod readers;
mod rewrite_whole;
mod support;
