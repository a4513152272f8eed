//! Real Bash runs generated scripts with a stand-in command, and the evaluator must foretell each call.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use trainconf_syntax::shell::{FaultKind, Start, evaluate};
use trainconf_syntax::source::Source;

use crate::{Memory, follow, generator};

const WATCHED: [&str; 5] = ["A", "B", "C", "X", "Y"];
const SHOW: &str = r#"#!/bin/sh
{ printf '%s|' "$(pwd)" "${A-unset}" "${B-unset}" "${C-unset}" "${X-unset}" "${Y-unset}" "$@"; printf '\0'; } >> "$ROOT/calls"
"#;

fn bash(root: &Path, arguments: &[&str]) -> bool {
    let mut command = Command::new("timeout");
    command.args(["20", "bash"]).args(arguments).current_dir(root).env_clear();
    command
        .env("ROOT", root)
        .env("PATH", format!("{}:/usr/bin:/bin", root.display()))
        .env("LC_ALL", "C.UTF-8");
    command.stdin(Stdio::null()).output().unwrap().status.success()
}

/// `SHELL_SEEDS` asks for a longer run.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SHELL_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn words_folders_and_variables_are_those_of_bash() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let path = |name: &str| root.join(name).to_str().unwrap().to_owned();
    fs::create_dir(path("sub")).unwrap();
    fs::write(path("lib.sh"), generator::LIBRARY).unwrap();
    fs::write(path("show"), SHOW).unwrap();
    fs::set_permissions(path("show"), fs::Permissions::from_mode(0o755)).unwrap();
    let start =
        Start { cwd: root.clone(), variables: vec![("ROOT".into(), Ok(root.to_str().unwrap().into()))] };
    let mut differences = Vec::new();
    for seed in seeds(100) {
        let script = generator::script(seed);
        fs::write(path("run.sh"), &script).unwrap();
        fs::write(path("calls"), "").unwrap();
        bash(&root, &[&path("run.sh")]);
        let calls = fs::read_to_string(path("calls")).unwrap();
        let expected: Vec<&str> = calls.split_terminator('\0').collect();
        assert!(!expected.is_empty(), "bash ran nothing of:\n{script}");

        let source = Arc::new(Source::decode(&root.join("run.sh"), script.as_bytes()).unwrap());
        let trace = evaluate(
            &source,
            &start,
            &Memory(&[(&path("lib.sh"), generator::LIBRARY), (&path("sub/x"), "")]),
        );
        let foretold = trace.commands.iter().map(|command| {
            let cwd = command.cwd.clone().unwrap_or_default().display().to_string();
            let variables = WATCHED
                .map(|name| command.exported(name).map_or("unset".into(), |word| word.text_with("<?>")));
            let words = command.words[1..].iter().map(|word| word.text_with("<?>"));
            [cwd].into_iter().chain(variables).chain(words).map(|text| text + "|").collect::<String>()
        });
        let foretold: Vec<String> = foretold.collect();
        let is_expected = |kind: &FaultKind| matches!(kind, FaultKind::Unbound(_));
        if let Some(at) = (0..=expected.len())
            .find(|at| expected.get(*at).copied() != foretold.get(*at).map(String::as_str))
        {
            let place = trace.commands.get(at).map(|command| command.place.text());
            differences.push(format!(
                "seed {seed} at {place:?}\n bash {:?}\n ours {:?}",
                expected.get(at),
                foretold.get(at)
            ));
        } else if !trace.gaps.is_empty() || !trace.faults.iter().all(|fault| is_expected(&fault.kind)) {
            differences.push(format!("seed {seed}: {:?} {:?}", trace.gaps, trace.faults));
        }
    }
    assert!(differences.is_empty(), "{} scripts differ:\n{}", differences.len(), differences.join("\n"));
}

#[test]
fn a_syntax_error_is_claimed_only_where_bash_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let (mut claims, mut wrong) = (0, Vec::new());
    for seed in seeds(300) {
        // `bash -n` does not look into the text of these commands, so they are switched off.
        let script =
            format!("eval() {{ :; }}; bash() {{ :; }}; sh() {{ :; }}\n{}", crate::bad_input::mutated(seed));
        let Some(fault) =
            follow(&script).faults.into_iter().find(|fault| matches!(fault.kind, FaultKind::Syntax(_)))
        else {
            continue;
        };
        // With `-n`, bash reads the text and runs none of it. It passes over backquotes, and exits
        // with 0 after some errors inside `[[ ]]`.
        fs::write(folder.path().join("run.sh"), &script).unwrap();
        let line = script.lines().nth(fault.place.line() - 1).unwrap_or_default();
        claims += 1;
        if bash(folder.path(), &["-n", "run.sh"]) && !["`", "[["].iter().any(|sign| line.contains(sign)) {
            let original = generator::script(seed);
            let changed: Vec<&str> =
                script.lines().skip(1).filter(|line| original.lines().all(|old| old != *line)).collect();
            wrong.push(format!("seed {seed}: {} in {line:?}, after changing {changed:?}", fault.message()));
        }
    }
    assert!(claims > 30);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
