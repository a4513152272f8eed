//! What a config means in one run: its host, `"auto"`, the settings in effect, the run id and differences.

mod diff;
pub mod effective;
mod fill;
mod run_id;
mod settings;
mod target;
mod training;

pub use diff::{Difference, diff};
pub(crate) use fill::{AUTO_STAGE, from_hidden_size, trainer_value};
pub use fill::{HostFacts, resolve};
pub use run_id::{RunId, SCHEME, combine_run_id, require_scheme, run_id};
pub use settings::{Given, Reading, Settings, Stranger};
pub use target::{Host, ModelKind, Script, Target};
pub use training::{BatchState, Device, Dtype, Optimizer};
