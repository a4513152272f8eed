//! The core as a Rust program uses it.

use trainconf::edit::{self, Edit};
use trainconf::read::Reader;
use trainconf::{Error, Map, Value, fingerprint, load, map, save};

#[test]
fn a_saved_config_loads_as_it_was() -> trainconf::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let config = map! { "train_batch_size" => 32 }
        .merge(&map! { "zero_optimization" => map! { "stage" => 3 } })
        .with_override("zero_optimization.reduce_bucket_size=5e8")?;
    assert_eq!(load(save(&config, folder.path(), None)?)?, config);
    assert_eq!(fingerprint(&config), "999d6a1a9b99fdfae9c2c4b7bb2596a5");
    Ok(())
}

#[test]
fn an_error_names_its_key_and_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.yaml");
    std::fs::write(&path, "a:\n  b: .nan\n").unwrap();
    let Err(Error::Config(fault)) = load(&path) else { panic!("NaN was accepted") };
    assert_eq!((fault.key.as_str(), fault.position), ("a.b", Some((2, 6))));
}

#[test]
fn a_moved_key_takes_its_comment_along() -> trainconf::Result<()> {
    let edits = [Edit::Move("a".into(), "b.a".into())];
    let edited = edit::rewrite("a: 1  # why\nb:\n  c: 2\n", Reader::PyYaml, &edits)?;
    assert_eq!(edited, "b:\n  c: 2\n  a: 1  # why\n");
    Ok(())
}

#[test]
fn threads_share_a_large_section() {
    let shared: Map = (0..100).map(|at| (format!("k{at}"), at)).collect();
    std::thread::scope(|scope| {
        for at in 0..8 {
            let shared = &shared;
            scope.spawn(move || assert_eq!(shared.get(&format!("k{at}")), Some(&Value::Int(at))));
        }
    });
}
