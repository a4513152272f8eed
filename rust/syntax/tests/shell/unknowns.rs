//! What only a run could tell stays unknown, and takes no more than it must.

use crate::{follow, follow_with, runs};

#[test]
fn unknown_values_and_conditions() {
    for (script, expected) in [
        ("run $N \"$N\" --lr=$LR/x $((N * 2))", "?... ? --lr=?/x... ?"),
        ("run ${N:-8} ${1:-4} ${N+set} \"$@\" \"${A[@]}\" $#", "8 4 0"),
        ("M=$N; run ${M:-8}", "8"),
        ("if [ -z \"$N\" ]; then N=2; fi; run $N", "2"),
        ("[ \"x$N\" = x ] && N=2; run $N", "2"),
        ("N=1; while getopts n: o; do N=$OPTARG; done; while (($#)); do N=$1; shift; done; run $N", "1"),
        ("case $1 in --fast) run a;; *) run b;; esac", "b"),
        ("case $1 in a) run a;; *) exit 1;; esac", "maybe a"),
        ("if [ $# -lt 1 ]; then echo usage; exit 1; fi; run \"$1\" \"$@\"", "? ?..."),
        (": ${M:?needed}; run \"$M\" \"${M:-x}\"", "? ?"),
        ("if [ \"$MODE\" = a ]; then X=1 Y=2; run a; else X=1 Y=3; fi; run $X \"$Y\"", "maybe a; 1 ?"),
        ("X=1; if probe; then X=2; exit 1; fi; run $X", "1"),
        ("X=1; probe || { X=2; exit 1; }; run $X", "1"),
        ("if probe; then run a; exit 0; fi; run b", "maybe a; maybe b"),
        ("X='--a 1'; probe && X=\"$X --b\"; run $X --c", "--a 1 ?... --c"),
        ("X=(--a 1); probe && X+=(--b 2); X+=(--c); run \"${X[@]}\"", "--a 1 ?... --c"),
        ("f() { X=1; probe && return; X=2; run in; }; f; run \"$X\"", "maybe in; ?"),
        ("i=0 K=k; while probe; do run $i $K; i=$((i + 1)); done; run $i $K", "maybe ?... k; ?... k"),
        ("for i in 1 2; do probe && break; X=$i; done; run \"$X\"", "?"),
        ("while true; do run a && break; sleep 1; done; run b", "a; b"),
        ("for h in $(hostname); do run \"$h\"; done", "maybe ?"),
        ("mkdir -p out && cd out && run a", "a"),
        ("run $(basename $HOME/a/b.json) ~/x data/*.json --only=*", "b.json ?/x ?... --only=*"),
        ("C=\"run --a $(hostname) --b 2\"; eval $C; bash -c \"$C\"", "--a ?... --b 2; --a ?... --b 2"),
        ("A=1; source missing.sh; B=2; run $A $B \"${N:-8}\"", "1 2 ?"),
        ("source ~/.bashrc; eval \"$(conda shell.bash hook)\"; run ${N:-8}", "8"),
        ("[ -f .env ] && source .env; run ${N:-8}", "8"),
        ("run $(echo 'scale=3; 2 / 16' | bc) $(bc <<< '1.5 * 4') $(echo '7 / 2' | bc)", ".125 6.0 3"),
    ] {
        let trace = follow(script);
        assert_eq!(runs(&trace), expected, "{script}");
        assert!(trace.faults.is_empty(), "{script}");
    }
}

#[test]
fn an_unknown_says_why() {
    let trace = follow("run --n=${NPROC}x $(nvidia-smi -L | wc -l) $2");
    let unknowns: Vec<_> =
        trace.commands[1].words[1..].iter().map(|word| word.text.clone().unwrap_err()).collect();
    assert_eq!(
        (&*unknowns[0].reason, &*unknowns[0].prefix, &*unknowns[0].suffix),
        ("$NPROC is not set", "--n=", "x")
    );
    assert!(unknowns[1].reason.contains("`nvidia-smi`"));
    assert_eq!(unknowns[2].reason, "the argument $2 is not given");
}

#[test]
fn gaps_and_stops_have_places() {
    let trace = follow("source gone.sh\ncd $WORK\nrun\nexit 2\nrun");
    assert_eq!(trace.gaps[0].place.text(), "source gone.sh");
    assert_eq!((trace.commands.len(), &trace.commands[0].cwd), (1, &None));
    assert_eq!(trace.stop.unwrap().line(), 4);
}

#[test]
fn other_scripts_are_followed() {
    let files = [
        ("/repo/sub/go.sh", "cd $(dirname $0); run $1 \"$N\" \"$M\""),
        ("/repo/sub/x.sh", "#!/usr/bin/python\nrun"),
    ];
    let trace = follow_with("export N=1; M=2; ./sub/go.sh a; sub/x.sh", &files);
    assert_eq!(runs(&trace), "a 1 ?");
    assert_eq!(trace.commands[0].cwd, Some("/repo/sub".into()));
    assert_eq!(trace.commands[1].cwd, Some("/repo".into()));
}
