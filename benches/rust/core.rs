//! The core without Python, beside the same jobs done on `serde_json` values.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::Value;
use sha2::{Digest, Sha256};
use trainconf::check::{CheckOptions, check};
use trainconf::launch::LaunchOptions;
use trainconf::read::{Reader, parse};
use trainconf::write;

const BASE: &str = include_str!("../workload.json");
const OVER: &str = r#"{"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2}}"#;

fn ours(text: &str) -> trainconf::Map {
    parse(text, Reader::MeantJson).unwrap().config
}

fn theirs(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn merge_values(into: &mut Value, other: &Value) {
    match (into, other) {
        (Value::Object(into), Value::Object(other)) => {
            other.iter().for_each(|(key, value)| merge_values(into.entry(key).or_insert(Value::Null), value));
        }
        (into, other) => *into = other.clone(),
    }
}

fn race<A, B>(criterion: &mut Criterion, job: &str, ours: impl Fn() -> A, theirs: impl Fn() -> B) {
    let mut group = criterion.benchmark_group(job);
    group.bench_function("trainconf", |bencher| bencher.iter(&ours));
    group.bench_function("serde_json", |bencher| bencher.iter(&theirs));
    group.finish();
}

fn core(criterion: &mut Criterion) {
    let (base, over, peer_base, peer_over) = (ours(BASE), ours(OVER), theirs(BASE), theirs(OVER));
    let peer_merge = || {
        let mut merged = peer_base.clone();
        merge_values(&mut merged, &peer_over);
        merged
    };
    assert_eq!(ours(&peer_merge().to_string()), ours(&write::json_line(&base.merge(&over).into())));
    race(criterion, "parse", || ours(black_box(BASE)), || theirs(black_box(BASE)));
    race(criterion, "merge", || base.merge(black_box(&over)), peer_merge);
    race(
        criterion,
        "fingerprint",
        || trainconf::fingerprint(&base),
        || Sha256::digest(peer_base.to_string()),
    );

    let options = CheckOptions::from(LaunchOptions { world_size: Some(16), ..LaunchOptions::default() });
    assert!(check(&base, &options).ok());
    criterion.bench_function("check", |bencher| bencher.iter(|| check(black_box(&base), &options)));
}

criterion_group!(benches, core);
criterion_main!(benches);
