//! `check`, and what builds on it, with real keys set to awkward values. Every three bytes set one key.
#![no_main]

use trainconf::check::{self, render};
use trainconf::launch::{self, ConfigOrFile};
use trainconf::libraries::deepspeed::HostFacts;
use trainconf::path::KeyPath;
use trainconf::{Map, Value, identity, map};
use trainconf_fuzz::{assert_printable, options_from};

/// What rules read beyond the schema's keys.
const OTHER_KEYS: &str = "optimizer.params.lr optimizer.params.betas optimizer.params.torch_adam \
    optimizer.params.weight_decay scheduler.params.warmup_num_steps scheduler.params.total_num_steps \
    scheduler.params.warmup_max_lr distributed_type compute_environment num_processes num_machines \
    machine_rank mixed_precision gpu_ids deepspeed_config deepspeed_config.zero_stage fsdp_config \
    deepspeed_config.gradient_accumulation_steps fsdp_config.fsdp_version parallelism_config";
const WORDS: &str = "auto cpu nvme none 3 true fp16 bf16 fp32 Adam AdamW Muon WarmupLR WarmupCosineLR \
    DEEPSPEED FSDP LOCAL_MACHINE é\u{1b}";

fn awkward_values() -> Vec<Value> {
    let mut values = vec![Value::Null, true.into(), false.into(), "".into(), Map::default().into()];
    values.extend([i64::MIN, -1, 0, 1, 2, 3, 8, 1 << 32, i64::MAX].map(Value::Int));
    values.extend([f64::NEG_INFINITY, -0.5, 1e-300, 0.5, 4.0, 1e300, f64::INFINITY].map(Value::Float));
    values.extend(WORDS.split(' ').map(Value::from));
    values.extend([vec![].into(), values[..4].to_vec().into(), map! { "enabled" => true }.into()]);
    values
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choices, rest)) = bytes.split_first_chunk() else { return };
    let options = options_from(choices);
    let known = options.launch.deepspeed_release().schema.keys().map(|key| key.path);
    let keys: Vec<&str> = known.chain(OTHER_KEYS.split(' ')).collect();
    let values = awkward_values();
    let mut config = Map::default();
    for &[low, high, value] in rest.as_chunks().0.iter().take(24) {
        let path = KeyPath::dotted(keys[usize::from(u16::from_le_bytes([low, high])) % keys.len()]);
        config = config.set(&path, values[usize::from(value) % values.len()].clone()).unwrap_or(config);
    }
    assert_printable(&render::text::report(&check::check(&config, &options), true, false));

    let given = ConfigOrFile::Config(config.clone());
    let _ = launch::resolve(&given, &options.launch, &HostFacts::default());
    let _ = identity::id_of(&given, &options.launch, &Map::default(), None);
    for risky in [false, true] {
        let fixed = check::fix(&config, &options, risky).unwrap().result;
        let again = check::fix(&fixed, &options, risky).unwrap();
        assert!(again.applied.is_empty(), "{config:?} does not settle: {:?}", again.applied[0]);
    }
});
