//! Broken and oversized scripts end in a fault or a gap.

use crate::{follow, follow_with, generator};

const SCRAPS: [&str; 24] = [
    "\"",
    "'",
    "`",
    "\\",
    "\\\n",
    "\n",
    "\r\n",
    " ",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "$",
    "${",
    "$(",
    ";",
    "|",
    "<<",
    "#",
    "é",
    "99999999999999999999",
    "$(id)",
];

/// A generated script with a few bytes added or cut. It is never given to a shell to run.
pub fn mutated(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut script = generator::script(seed);
    for _ in 0..rng.usize(1..4) {
        let starts: Vec<usize> = script.char_indices().map(|(at, _)| at).collect();
        let first = rng.usize(..starts.len());
        let last = (first + rng.usize(..3)).min(starts.len() - 1);
        script.replace_range(
            starts[first]..starts[last],
            if rng.u8(..4) == 0 { "" } else { SCRAPS[rng.usize(..SCRAPS.len())] },
        );
    }
    script
}

#[test]
fn mutated_scripts_give_places_inside_their_text() {
    let count = std::env::var("SHELL_SEEDS").map_or(1000, |count| count.parse::<u64>().unwrap() * 10);
    for seed in 0..count {
        let trace = follow(&mutated(seed));
        let words = trace.commands.iter().flat_map(|command| &command.words);
        let faults = trace.faults.iter().map(|fault| &fault.place);
        for place in
            words.clone().map(|word| &word.place).chain(faults).chain(trace.gaps.iter().map(|gap| &gap.place))
        {
            assert!(place.source.text.get(place.span.clone()).is_some(), "seed {seed}");
        }
        for (word, text) in words.filter_map(|word| Some((word, word.known()?))) {
            assert!(word.written_at(0..text.len()).is_none_or(|place| place.text() == text), "seed {seed}");
        }
        assert!(
            trace.faults.iter().flat_map(|fault| &fault.commands).all(|index| *index < trace.commands.len())
        );
    }
}

#[test]
fn each_limit_gives_a_gap() {
    let nested = |open: &str, close: &str| format!("{}x{}", open.repeat(20_000), close.repeat(20_000));
    let scripts = [
        "i=0; while true; do i=$((i + 1)); done".into(),
        "for a in {1..999}; do for b in {1..999}; do run {1..999}; done; done".into(),
        "run {1..99999999999}".into(),
        format!("run {}", "{a,b}".repeat(40)),
        "run $(seq 999999999)".into(),
        "x=ab; for i in {1..60}; do x=$x$x; done".into(),
        "x=(a b); for i in {1..60}; do x=(\"${x[@]}\" \"${x[@]}\"); done".into(),
        "f() { f; f; }; f".into(),
        "x='eval \"$x\"'; eval \"$x\"".into(),
        "x=x+x; run $((x))".into(),
        "source run.sh".into(),
        "bash run.sh".into(),
        "#".repeat(3 << 20),
        nested("$(", ")"),
        nested("\"${a:-", "}\""),
        nested("${a[", "]}"),
        nested("( ", " )"),
        nested("a=(", ")"),
        nested("{ ", "; }"),
        nested("if a; then ", "; fi"),
        format!("{}x", "case a in a) ".repeat(40)),
        format!("[[ {} a ]]", "! ".repeat(20_000)),
    ];
    for script in scripts {
        let start = &script[..script.len().min(60)];
        let follow = || follow_with(&script, &[("/repo/run.sh", &script)]);
        let trace = std::thread::scope(|scope| {
            std::thread::Builder::new()
                .stack_size(256 << 10)
                .spawn_scoped(scope, follow)
                .unwrap()
                .join()
                .unwrap()
        });
        assert!(!trace.gaps.is_empty() && trace.faults.is_empty(), "{start}: {:?}", trace.faults);
    }
}

#[test]
fn deep_arithmetic_is_unknown_or_right() {
    let deep = |open: &str, close: &str, count| {
        crate::runs(&follow(&format!("run $(({}1{}))", open.repeat(count), close.repeat(count))))
    };
    assert_eq!(deep("(", ")", 900), "1");
    assert_eq!(deep("!!", "", 900), "1");
    assert_eq!(deep("a[", "]", 30), "?");
}
