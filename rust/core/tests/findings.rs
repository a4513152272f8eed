//! Snapshots of what `check` reports and what `fix` writes, for every rule.
//!
//! Each `findings/GROUP.txt` holds model-written cases, and `findings/GROUP.snap` their outcomes:
//!
//! ```text
//! === the case's name
//! deepspeed=0.17.0 world_size=2 trainer.fp16=true
//! --- ds.json
//! {"the file": "that is checked"}
//! --- other.json
//! {"a file": "that lies beside it"}
//! ```
//!
//! The line of options may be left out. To accept a change, run this test with `INSTA_UPDATE=always` and read the diff.

use std::fs;
use std::path::{Path, PathBuf};

use trainconf::finding::Finding;

/// Rules about a whole run or a file. They point at a key only to show where to start looking.
const NOT_ABOUT_THEIR_KEY: [&str; 9] = [
    "budget-not-checked",
    "gpu-count",
    "missing-file",
    "model-release",
    "node-count",
    "recipe-missing-file",
    "release-defect",
    "will-not-fit",
    "world-size",
];
/// The keys of a launcher file at which a finding points if its value is written nowhere.
const STAND_INS: [&str; 2] = ["distributed_type", "deepspeed_config"];

struct Case<'a> {
    name: &'a str,
    options: Vec<(&'a str, &'a str)>,
    /// Names and contents. The first file is the one that is checked.
    files: Vec<(&'a str, String)>,
}

struct Outcome {
    report: String,
    wording_faults: Vec<String>,
    after_safe_fixes: Vec<u8>,
    after_all_fixes: Vec<u8>,
}

/// All that this test uses of the crate.
mod adapter {
    use std::path::Path;
    use std::sync::Arc;

    use trainconf::check::{self, CheckOptions as Options, render, rules};
    use trainconf::launch::Versions;
    use trainconf::libraries::deepspeed::{Host, ModelKind};
    use trainconf::memory::{LaunchBudget, Sizing};
    use trainconf::read::{Reader, parse};
    use trainconf::source::Source;
    use trainconf::system::{Disk, PythonProgram, System};
    use trainconf::{Map, map};

    use super::Outcome;

    /// Only Python can read a program, so in these cases a program's file holds what that reading would give.
    #[derive(Debug)]
    struct ProgramsAsFacts;

    impl System for ProgramsAsFacts {
        fn read(&self, path: &Path) -> trainconf::Result<Arc<Source>> {
            Disk.read(path)
        }

        fn is_file(&self, path: &Path) -> bool {
            Disk.is_file(path)
        }

        fn is_folder(&self, path: &Path) -> bool {
            Disk.is_folder(path)
        }

        fn names_in(&self, folder: &Path) -> Vec<String> {
            Disk.names_in(folder)
        }

        fn read_program(&self, program: &PythonProgram) -> Option<Map> {
            let source = Disk.read(&program.cwd.join(program.name)).ok()?;
            Some(parse(&source.text, Reader::StrictJson).ok()?.config).filter(|facts| !facts.is_empty())
        }
    }

    pub fn rule_names() -> Vec<&'static str> {
        rules::all().map(|rule| rule.name).collect()
    }

    pub fn check_and_fix(file: &Path, given: &[(&str, &str)]) -> Outcome {
        let options = options(file.parent().unwrap(), given);
        let bytes = std::fs::read(file).unwrap();
        let fixed = |unsafe_too| {
            let changed = check::fix_file(file, &options, unsafe_too).unwrap().result;
            let own = changed.iter().find(|changed| changed.after.path == file);
            own.map_or_else(|| bytes.clone(), |changed| changed.after.to_bytes())
        };
        let report = check::check_file(file, &options).unwrap();
        let faults = report.findings.iter().filter_map(super::wording_fault);
        Outcome {
            report: render::text::report(&report, true, false),
            wording_faults: faults.collect(),
            after_safe_fixes: fixed(false),
            after_all_fixes: fixed(true),
        }
    }

    fn options(folder: &Path, given: &[(&str, &str)]) -> Options {
        let release = |name| Some(trainconf::libraries::deepspeed::DEEPSPEED.release(name).unwrap());
        let mut options = Options::default();
        options.launch.deepspeed = release("0.20.3");
        options.launch.system = Arc::new(ProgramsAsFacts);
        let mut trainer = Vec::new();
        for &(name, value) in given {
            match name {
                "deepspeed" => options.launch.deepspeed = release(value),
                "upgrade_from" => {
                    options.upgrade_from = Some(Versions::of_upgrade(&value.into(), folder, &Disk).unwrap())
                }
                "versions" => {
                    options.launch.versions = Versions::of_value(&value.into(), folder, &Disk).unwrap()
                }
                "host" => options.launch.host = Some(Host::named(value).unwrap()),
                "world_size" => options.launch.world_size = Some(value.parse().unwrap()),
                "client_optimizer" => options.launch.client_optimizer = Some(value.parse().unwrap()),
                "model_kind" => options.launch.model_kind = Some(ModelKind::named(value).unwrap()),
                "cwd" => options.launch.cwd = Some(folder.join(value).components().collect()),
                "ignore" => options.ignore.push(rules::named(value).unwrap()),
                "gpu_gib" => {
                    let model = trainconf::launch::ConfigOrFile::File(folder.join("model.json"));
                    let sizing = Sizing::new(Some(model), &map! {"seq_len" => 2048}).unwrap();
                    options.budget =
                        Some(LaunchBudget::new(sizing, value.parse::<u64>().unwrap() << 30).unwrap());
                }
                _ => trainer.push(format!("\"{}\": {value}", name.strip_prefix("trainer.").expect(name))),
            }
        }
        if !trainer.is_empty() {
            let arguments: Map =
                parse(&format!("{{{}}}", trainer.join(",")), Reader::StrictJson).unwrap().config;
            options.launch.training_arguments = Some(arguments);
        }
        options
    }
}

/// Why a message would not read well without its path, as JSON and annotations show it.
fn wording_fault(finding: &Finding) -> Option<String> {
    let (message, path) = (&finding.message, finding.path().to_string());
    let name = finding.path().name().trim_start_matches('-');
    let may_be_unnamed = NOT_ABOUT_THEIR_KEY.contains(&finding.rule) || STAND_INS.contains(&name);
    let fault = if ["it ", "its ", "they "].iter().any(|word| message.starts_with(word)) {
        "starts with a pronoun"
    } else if !may_be_unnamed && !message.contains(name) {
        "does not name its key"
    } else if !path.is_empty() && message.starts_with(&format!("{path}:")) {
        "has its key as a heading, not in the sentence"
    } else {
        return None;
    };
    Some(format!("{} at {path} {fault}: {message}", finding.rule))
}

fn cases(text: &str) -> Vec<Case<'_>> {
    let mut cases = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        if let Some(name) = line.strip_prefix("=== ") {
            cases.push(Case { name, options: Vec::new(), files: Vec::new() });
            continue;
        }
        let case = cases.last_mut().expect("a group starts with a case's name");
        if let Some(name) = line.strip_prefix("--- ") {
            case.files.push((name, String::new()));
        } else if let Some((_, content)) = case.files.last_mut() {
            *content += &format!("{line}\n");
        } else {
            case.options.extend(line.split(' ').map(|option| option.split_once('=').expect(option)));
        }
    }
    cases
}

/// A file's name may be followed by the encoding to save it in.
fn write(folder: &Path, heading: &str, content: &str) -> PathBuf {
    let (name, encoding) = heading.split_once(' ').unwrap_or((heading, "utf-8"));
    let bytes = match encoding {
        "utf-8" => content.as_bytes().to_vec(),
        "utf-8-bom" => format!("\u{feff}{content}").into_bytes(),
        "utf-16" => format!("\u{feff}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "crlf" => content.replace('\n', "\r\n").into_bytes(),
        "latin-1" => content.chars().map(|letter| u8::try_from(letter).unwrap()).collect(),
        _ => panic!("there is no encoding {encoding}"),
    };
    let path = folder.join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn outcome_of(case: &Case) -> String {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> =
        case.files.iter().map(|(name, content)| write(folder.path(), name, content)).collect();
    let outcome = adapter::check_and_fix(&paths[0], &case.options);
    assert_eq!(outcome.wording_faults, [""; 0], "in the case \"{}\"", case.name);
    let mut text = format!("=== {}\n{}", case.name, outcome.report);
    for (title, before, after) in [
        ("the safe fixes", &fs::read(&paths[0]).unwrap(), &outcome.after_safe_fixes),
        ("all fixes", &outcome.after_safe_fixes, &outcome.after_all_fixes),
    ] {
        if before != after {
            text += &format!("--- after {title}\n{}", String::from_utf8_lossy(after));
        }
    }
    text.replace(&format!("{}{}", folder.path().display(), std::path::MAIN_SEPARATOR), "")
        .replace(&*folder.path().to_string_lossy(), "the folder")
}

fn group_files(extension: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/findings");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn assert_group(name: &str) {
    let file = group_files("txt").into_iter().find(|path| path.file_stem().unwrap() == name).unwrap();
    let outcomes: Vec<_> = cases(&fs::read_to_string(file).unwrap()).iter().map(outcome_of).collect();
    insta::with_settings!({snapshot_path => "findings", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, outcomes.join("\n"));
    });
}

/// One test for each group, so that a change in one does not hide a change in another.
macro_rules! groups {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            assert_group(stringify!($name));
        })+

        #[test]
        fn every_group_has_a_test() {
            assert_eq!(group_files("txt").len(), [$(stringify!($name)),+].len());
        }
    };
}

groups!(
    arguments,
    files,
    keys,
    batch,
    precision,
    optimizer,
    zero,
    features,
    defects,
    rare_features,
    hosts,
    older_hosts,
    secrets,
    launcher,
    launcher_deepspeed,
    launcher_fsdp,
    recipes,
    conflicts,
    script_shell,
    script_launchers,
    script_slurm
);

#[test]
fn every_rule_has_a_snapshot() {
    let snapshots: String =
        group_files("snap").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let mut missing = adapter::rule_names();
    missing.retain(|name| !snapshots.contains(&format!("[{name}]: ")));
    assert!(missing.is_empty(), "these rules need a case in tests/findings: {missing:?}");
}
