//! Words know where their text is written.

use std::path::Path;

use trainconf_syntax::shell::evaluate_nested;

use crate::{Memory, follow, runs};

#[test]
fn text_is_traced_to_where_it_stands() {
    for (script, is_shared) in [
        ("# é\nrun \\\n  1e-5", false),
        ("LR='1e-5'; echo $LR; run $LR", false),
        ("LR=${LR:-1e-5}; X=$LR; run \"$X\"", false),
        ("A=(--lr\n 1e-5); run \"${A[@]}\"", false),
        ("X=$(cat <<EOF\n--lr 1e-5\nEOF\n); run $X", false),
        ("C='run'; C=\"$C --lr 1e-5\"; eval $C", false),
        ("f() { run $1; }; f 1e-5", false),
        ("LR=1e-5; run out/$LR $LR", true),
        ("LR=1e-5; mkdir $LR; run $LR", true),
    ] {
        let trace = follow(script);
        let word = trace.commands.last().unwrap().words.last().unwrap();
        let start = script.find("1e-5").unwrap();
        assert_eq!(word.written_at(0..4).unwrap().span, start..start + 4, "{script}");
        assert_eq!(word.is_shared(0..4), is_shared, "{script}");
    }
}

#[test]
fn computed_and_joined_text_stands_nowhere() {
    let trace = follow("A=1; run $((A + 1)) --n=$A");
    let words = &trace.commands[0].words;
    assert_eq!((words[1].written_at(0..1), words[2].written_at(0..5)), (None, None));
    assert_eq!(words[2].after(4).written_at(0..1).unwrap().span, 2..3);
    assert_eq!(words[1].expansions()[0].name, "A");
}

#[test]
fn a_wrapped_shell_expands_what_was_left_for_it() {
    let trace = follow("export E=e; C=\"run $(hostname) \\$ID $ID \\$E\"\nX=1 srun bash -c \"$C\"");
    let srun = trace.commands.last().unwrap();
    let nested = evaluate_nested(srun, &srun.words[1..], &[("ID".into(), Ok("3".into()))], &Memory(&[]));
    assert_eq!(runs(&nested), "?... 3 ?... e");
    let command = &nested.commands[0];
    assert_eq!(command.exported("X").unwrap().place.text(), "X=1");
    assert!(command.exported("C").is_none());
    let early = command.words[3].expansions();
    assert_eq!(early.iter().map(|read| read.place.text()).collect::<Vec<_>>(), ["$C", "$ID"]);
}

#[test]
fn files_that_the_script_makes_are_known() {
    let trace =
        follow("early; cat > ds.json <<EOF\n{\"n\": $((2 * 4))}\nEOF\nprobe > hosts; cp /else/a.json .; run");
    let written = |command: usize, path| trace.commands[command].written(Path::new(path));
    assert!(written(0, "/repo/ds.json").is_none());
    assert_eq!(written(3, "/repo/ds.json").unwrap().content.unwrap().known(), Some("{\"n\": 8}\n"));
    assert_eq!(written(3, "/repo/hosts").unwrap().content.unwrap().known(), None);
    assert!(written(3, "/repo/a.json").is_some());
}
