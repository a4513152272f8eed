//! Tokens, keys and passwords: which names hold them, where a text has one, and how they are kept out of output.

mod find;
mod mask;
mod names;
mod shapes;

pub use find::{Secret, in_text, in_trace};
pub use mask::Mask;
pub use names::is_secret_name;
pub use shapes::replace_shapes;
