//! Reports as text for people, as JSON, and as GitHub annotations.

pub mod github;
pub mod json;
pub mod rules_page;
pub mod survey;
pub mod text;
