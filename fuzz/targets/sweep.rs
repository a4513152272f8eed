//! A constraint on the first line, and an axis in Hydra's spelling on the second.
#![no_main]

use trainconf::launch::LaunchOptions;
use trainconf::libraries::deepspeed::DEEPSPEED;
use trainconf::map;
use trainconf::sweep::{Sweep, SweepOptions, hydra};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (constraint, axis) = text.split_once('\n').unwrap_or((text, "params.seed=0,1"));
    let Ok(axis) = hydra::axis(axis) else { return };
    let constraints = vec![constraint.to_owned()];
    let launch =
        LaunchOptions { world_size: Some(2), deepspeed: Some(DEEPSPEED.newest()), ..Default::default() };
    let options = SweepOptions { check: launch.into(), constraints, ..Default::default() };
    let Ok(sweep) = Sweep::new(map! { "train_batch_size" => 8 }, vec![axis], options) else { return };
    assert!(sweep.point(sweep.size() - 1).is_ok());
    if sweep.size() <= 16 {
        let _ = sweep.runs();
    }
});
