//! Merges an override into a config, solves its batch and saves it.
//!
//! Run it with `cargo run --example main_job -- FOLDER`.

use trainconf::libraries::deepspeed::batch;
use trainconf::libraries::deepspeed::batch::{KnownNumbers, Topology};
use trainconf::{load, map, save};

fn main() -> trainconf::Result<()> {
    let folder = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, Into::into);
    let base = map! { "train_batch_size" => 512, "zero_optimization" => map! { "stage" => 2 } };
    let given = KnownNumbers { global_batch: Some(512), micro_batch: Some(4), accumulation: None };
    let batch = batch::solve(Topology::of(16), given)?;
    let config = base
        .merge(&map! { "gradient_accumulation_steps" => batch.accumulation })
        .with_override("zero_optimization.stage=3")?;
    let path = save(&config, folder, None)?;
    assert_eq!(load(&path)?, config);
    println!("{}", path.display());
    Ok(())
}
