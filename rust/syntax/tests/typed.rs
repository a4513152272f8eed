//! Typed options: what is read, and how each refusal is worded.

use std::path::Path;

use serde::Deserialize;
use trainconf_syntax::source::Source;
use trainconf_syntax::typed::{Fraction, OneOrMany, Whole, from_file, from_map, from_value};
use trainconf_syntax::{Map, Value, map};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct Job {
    steps: u32,
    resume: bool,
    stage: Option<Whole<0, 3>>,
    dropout: Option<Fraction>,
    betas: Option<[f64; 2]>,
    device: Option<Device>,
    axes: OneOrMany<Axis>,
    extra: Map,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Device {
    Cpu,
    Nvme,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Axis {
    name: String,
    #[serde(default)]
    count: i64,
}

fn source(text: &str) -> Source {
    Source::decode(Path::new("job.yaml"), text.as_bytes()).unwrap()
}

fn job(text: &str) -> Result<Job, String> {
    from_map(&source(text).load().unwrap().config).map_err(|error| error.to_string())
}

#[test]
fn null_is_absent_and_a_float_may_be_whole() {
    let read = job("{steps: 4.0, resume: null, stage: 3e0, device: cpu, betas: [0, 0.5]}").unwrap();
    let (stage, device, betas) = (Some(Whole(3)), Some(Device::Cpu), Some([0.0, 0.5]));
    assert_eq!(read, Job { steps: 4, stage, device, betas, ..Job::default() });
}

#[test]
fn one_item_stands_for_a_list() {
    let axes = OneOrMany(vec![Axis { name: "lr".into(), count: 0 }]);
    assert_eq!(job("axes: {name: lr, count: null}").unwrap().axes, axes);
    assert_eq!(job("axes: [{name: lr}]").unwrap().axes, axes);
}

#[test]
fn a_free_section_keeps_its_nulls_and_kinds_of_number() {
    let extra = job("extra: {b: null, a: [1, 1.0]}").unwrap().extra;
    assert_eq!(format!("{extra:?}"), r#"{"b": Null, "a": List([Int(1), Float(1.0)])}"#);
}

#[test]
fn refusals_name_the_key_and_the_cause() {
    for (text, message) in [
        ("steps: 2.5", "steps: must be a whole number, not 2.5"),
        ("steps: true", "steps: must be a whole number, not true"),
        ("steps: -1", "steps: must be 0 or more, not -1"),
        ("steps: 5e9", "steps: must be from 0 to 4294967295, not 5000000000.0"),
        ("resume: 1", "resume: must be true or false, not 1"),
        ("stage: 4", "stage: must be a whole number from 0 to 3, not 4"),
        ("dropout: high", "dropout: must be a number from 0 to 1, not \"high\""),
        ("betas: [1]", "betas: must be a list of 2 items, not [1]"),
        ("betas: [1, x]", "betas.1: must be a number, not \"x\""),
        ("device: 1", "device: must be \"cpu\" or \"nvme\", not 1"),
        ("device: nvmee", "device: must be \"cpu\" or \"nvme\", not \"nvmee\"; did you mean \"nvme\"?"),
        ("extra: []", "extra: must be a mapping, not []"),
        ("step: null", "step: there is no such option; did you mean steps?"),
        ("axes: {size: 1}", "axes.size: there is no such option; there are name and count"),
        ("axes: [{name: a}, {name: 1}]", "axes.1.name: must be text, not 1"),
        ("axes: [{name: null}]", "axes.0: the key name is missing"),
    ] {
        assert_eq!(job(text).unwrap_err(), message);
    }
    let error = from_value::<Job>(&map! { "resume" => 1 }.into(), "jobs.first").unwrap_err();
    assert_eq!(error.to_string(), "jobs.first.resume: must be true or false, not 1");
}

#[test]
fn a_file_adds_its_name_line_and_column() {
    let file = source("steps: 1\naxes:\n  - name: lr\n    cuont: 2\n");
    let document = file.load().unwrap();
    let message = "job.yaml:4:5: axes.0.cuont: unknown key; did you mean count?";
    assert_eq!(from_file::<Job>(&file, &document, "").unwrap_err().to_string(), message);
    assert_eq!(from_file::<Axis>(&file, &document, "axes.0").unwrap_err().to_string(), message);
    assert_eq!(from_file::<Option<u8>>(&file, &document, "absent").unwrap(), None);
}

#[test]
fn values_are_read_from_other_formats() {
    let read: Map = toml::from_str("a = [1, 'x']\n[b]\nc = 0.5").unwrap();
    assert_eq!(read, map! { "a" => vec![Value::Int(1), "x".into()], "b" => map! { "c" => 0.5 } });
    assert!(toml::from_str::<Map>("a = nan").unwrap_err().message().contains("not NaN"));
}
