//! Rules about several parts of a launch together, or about what the caller asks of it.

pub mod budget_not_checked;
pub mod changed_default;
pub mod deepspeed_file;
pub mod will_not_fit;

rules![deepspeed_file, changed_default, will_not_fit, budget_not_checked];
