//! Broken commands are found and mended, and working ones are left alone.

use trainconf_syntax::shell::FaultKind::{self, *};

use crate::{follow, runs};

#[test]
fn each_cure_gives_the_command_that_was_meant() {
    for (script, kind) in [
        ("run --a 1 \\ \n  --b 2", BlankAfterBackslash),
        ("run --a 1 \\\t\n  --b \\\n  2", BlankAfterBackslash),
        ("C=\"run --a 1 \\ \n  --b 2\"; $C", BlankAfterBackslash),
        ("run --a 1 \\ # why\n  --b 2", CommentAfterBackslash),
        ("run --a 1 \\  # why\n  --b 2", CommentAfterBackslash),
        ("run --a 1 \\ --b 2", EscapedBlank),
        ("run --a 1\\\n--b 2", GluedLines),
        ("run --a 1 \\\n  # --c 3 \\\n  --b 2", CommentInCommand),
        ("run --a 1 # why \\\n  --b 2", CommentInCommand),
        ("run --a 1 \\\n\n  --b 2", BlankLineInCommand),
        ("run --a 1\n  --b 2", MissingBackslash),
        ("C='run --a 1\n  --b 2'; bash -c \"$C\"", MissingBackslash),
        ("X=1 \\\nY=2\nrun --a 1 --b 2", AssignmentsApart(vec!["X".into(), "Y".into()])),
        ("#!/bin/bash\r\nrun --a 1 \\\r\n  --b 2\r\n", CarriageReturns),
        ("run --a 1 \u{2013}b 2", Typographic('\u{2013}')),
        ("run --a 1\u{a0}--b 2", Typographic('\u{a0}')),
    ] {
        let trace = follow(script);
        let [fault] = trace.faults.as_slice() else { panic!("{script}: {:?}", trace.faults) };
        assert_eq!((&fault.kind, fault.commands.first()), (&kind, Some(&0)), "{script}");
        let mut mended = script.to_owned();
        mended.replace_range(fault.place.span.clone(), fault.replacement.as_ref().unwrap());
        let trace = follow(&mended);
        assert_eq!(runs(&trace).replace(" -b", " --b"), "--a 1 --b 2", "{mended}");
        assert!(trace.faults.is_empty(), "{mended}");
    }
}

#[test]
fn other_faults_point_at_their_cause() {
    let syntax = |cause: &str| Syntax(cause.into());
    let cases: [(&str, FaultKind, &str); 17] = [
        ("if true; then\n run", syntax("this if is never closed"), "if"),
        ("run \"a", syntax("this \" is never closed"), "\""),
        ("run\nfi", syntax("`fi` cannot stand here"), "fi"),
        ("X=<your path>\n", syntax("the placeholder <your path> is not filled in"), "<your path>"),
        ("run --a <data> --b 2", Placeholder("<data>".into()), "<data>"),
        ("\u{feff}#!/bin/bash\nrun", ByteOrderMark, ""),
        ("run a.py --b 2 \\\necho done", ExtraBackslash, " \\"),
        ("if a; then\n run \\\nelif b; then run; fi", syntax("`then` cannot stand here"), "then"),
        ("LR = 1e-5", SpacedAssignment("LR".into()), " = "),
        ("export LR =1e-5", SpacedAssignment("LR".into()), " ="),
        ("LR= 1e-5", SpacedAssignment("LR".into()), "= "),
        ("# run \\\n  --a 1", StrayFlags, "--a"),
        ("set -u; f() { run $2; }; f a", Unbound("2".into()), "$2"),
        ("run ${model.name}", BadSubstitution("${model.name}".into()), "${model.name}"),
        ("N=0; run $((8 / N))", Arithmetic("division by 0".into()), "$((8 / N))"),
        (
            "set -e; i=0; ((i++)); run",
            EndsUnderErrexit("arithmetic whose result is 0 counts as a failure".into()),
            "((i++))",
        ),
        ("X=\u{201c}a", Typographic('\u{201c}'), "\u{201c}"),
    ];
    for (script, kind, text) in cases {
        let found: Vec<_> = follow(script)
            .faults
            .iter()
            .map(|fault| (fault.kind.clone(), fault.place.text().to_owned()))
            .collect();
        assert_eq!(found, [(kind, text.to_owned())], "{script}");
    }
}

#[test]
fn a_cut_command_is_what_bash_would_run() {
    let trace = follow("run --a 1 \\ \n  --b 2\nrun next");
    assert_eq!(runs(&trace), "--a 1  ; next");
    assert_eq!(format!("{:?}", trace.faults[0].lost), r#"["--b", "2"]"#);
}

#[test]
fn working_scripts_have_no_fault() {
    for script in [
        "run --a 1 \\\n  # --b 2 \\\n  # --c 3\nrun",
        "run --a 1 \\\n\nrun --b 2 \\",
        "run a\\ b 'c \\ d' \"it\u{2019}s\" `# why` \\\n  --b",
        "A=(\n  --a 1 # why\n\n  --b 2\n)\nC='\n  --c 3\n'\nrun \"${A[@]}\" $C",
        "set -u; run $FROM_CALLER $1 \"$@\"",
        "X= run; echo a = b \u{2014}c; run < in >out; run <in 2>err",
        "# only a comment ends so\r\nrun",
        "if false; then run --a \\ \n --b; fi",
        "for x in a; { run; }",
        "coproc { run; }",
        "f()\n{\n  run\n}\nfunction g()\n{ run; }\n( case a in a) run;; esac )",
        ": <<'END'\nrun \\ \n --a \"\nEND\ncat <<EOF\nnever closed",
        "a=1 \\\nb=2\nrun $a ${b}",
    ] {
        assert!(follow(script).faults.is_empty(), "{script}: {:?}", follow(script).faults);
    }
}
