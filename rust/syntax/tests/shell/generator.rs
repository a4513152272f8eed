//! Seeded scripts in which every value is known. They call only `show` and tools that work on text.

use fastrand::Rng;

const START: &str = r#"A=alpha B='two words' C= D=/data/set.v1/train.json N=8 M=3
L=(one "t w o" three)
declare -A H=([k]=v [other]="x y")
unset U
f() { local A=$1 Z; shift; show "$A" "$#" "$@" "${Z-none}"; B+=f; return ${#A}; }
"#;

/// A file that the scripts source and run.
pub const LIBRARY: &str = "C=\"lib $1\"\nshow \"$A\" \"$(basename \"${BASH_SOURCE[0]}\")\" \"$@\"\n";

/// In these forms, `@W` is a word, `@V` a variable, `@N` arithmetic, `@T` a test, `@S` a statement and `@I` a
/// counter that no statement inside the form uses.
const WORDS: &[&str] = &[
    "x",
    "--lr=1e-5",
    "''",
    "\"\"",
    "'a  b'",
    "a\\ b",
    "é",
    "$@V",
    "\"$@V\"",
    "${@V}_s",
    "\"p $@V q\"",
    "@W@W",
    "$'a\\tb\\x41'",
    "\"a\\\"\\$b\\c\"",
    "a\\\nb",
    "${U:-@W}",
    "${C:-d e}",
    "\"${C:-'d' e}\"",
    "${@V:+set}",
    "\"${U-$@V}\"",
    "${U:=made}",
    "${#@V}",
    "${D##*/}",
    "${D%/*}",
    "${D%%.*}",
    "${D#/*/}",
    "\"${@V%[a-e]}\"",
    "\"${@V/a/_}\"",
    "\"${@V//[aeo]/$N}\"",
    "${D//\\//-}",
    "\"${@V// /}\"",
    "${@V/#a/b}",
    "${D/%json/yaml}",
    "\"${@V:1:3}\"",
    "${D: -4}",
    "${D:2:-2}",
    "${@V^^}",
    "${@V^}",
    "\"${@V,,}\"",
    "\"${L[@]}\"",
    "${L[@]}",
    "\"${L[*]}\"",
    "\"<${L[@]}>\"",
    "${#L[@]}",
    "\"${L[1]}\"",
    "\"${L[-1]}\"",
    "\"${L[N-8]}\"",
    "${!L[@]}",
    "\"${L[@]:1:2}\"",
    "\"${L[@]/#/-}\"",
    "\"${H[other]}\"",
    "${H[$A]:-no}",
    "${#H[@]}",
    "$((@N))",
    "$[@N]",
    "{a,b}",
    "x{1..3}",
    "{08..10}",
    "{a,b{c,d}}e",
    "{5..1..2}",
    "{x}",
    "\"$(echo @W)\"",
    "$(echo $@V @W)",
    "`echo $@V`",
    "\"$(printf '%s-%03d,' a $N b $M)\"",
    "$(printf %.2f $N)",
    "$(dirname $D)",
    "$(basename \"$D\" .json)",
    "$(seq 2 $M)",
    "$(seq -s, 0 3)",
    "$(expr $N \\* 2 + $M)",
    "$(pwd)",
    "$PWD",
    "$(cd \"$(dirname \"$0\")\" && pwd)",
    "$(realpath \"$0\")",
    "$(readlink -f .)",
    "$(echo 0,1,2 | tr ',' '\\n' | wc -l)",
    "$(echo \"$@V\" | tr a-z A-Z)",
    "$(echo $@V | wc -w)",
    "$(echo $D | cut -d/ -f2,4)",
    "$(cut -c1-3 <<< $D)",
    "$(echo $D | awk -F/ '{print $NF}')",
    "$(awk -F. '{print NF}' <<< \"$D\")",
    "$(seq 5 | head -n 2 | tail -1)",
    "$(echo $D | sed 's/[a-e]/_/g')",
    "$(echo $D | grep -o a | wc -l)",
    "\"$(cat <<E\n$@V \\$ \"q\" \\\n z\nE\n)\"",
    "$(case $A in a*) echo yes;; *) echo no;; esac)",
    "$(@T && echo y || echo n)",
    "\"$(g=$@V; echo \"$g\")\"",
];
const NUMBERS: &[&str] = &[
    "N",
    "$M",
    "2",
    "0",
    "010",
    "0x1f",
    "@N + @N",
    "@N * @N",
    "(@N - @N)",
    "@N / 3",
    "@N % 5",
    "(@N < @N)",
    "2 ** 3",
    "(@N ? @N : @N)",
    "(@N && @N)",
    "!(@N)",
    "1 << 4",
    "${#L[@]}",
    "(K = @N)",
];
const TESTS: &[&str] = &[
    "true",
    "false",
    "[ -z \"$@V\" ]",
    "[ -n \"$@V\" ]",
    "[ \"$@V\" = \"$@V\" ]",
    "[ $N -gt $M ]",
    "test \"$@V\" != alpha",
    "[ \"$N\" -eq 8 -a ! -z \"$@V\" ]",
    "[[ $@V == a* ]]",
    "[[ $@V != \"a*\" && -n $@V ]]",
    "[[ ! ( $N -lt 4 || $@V ) ]]",
    "[[ $D =~ \\.(json|yaml)$ ]]",
    "[[ $@V < $@V ]]",
    "[[ -v U ]]",
    "((@N))",
    "! f a >/dev/null",
    "{ @T || @T; }",
    "[ -d /  ]",
];
const STATEMENTS: &[&str] = &[
    "show @W",
    "show @W @W \\\n  @W",
    "show @W @W @W # note",
    "@V=@W",
    "@V+=@W",
    "export @V",
    "export X=@W",
    "X=@W show @W",
    "@V=@W Y=$A show \"$A\"",
    "unset X",
    "export -n A",
    "L+=(@W @W)",
    "L=(a\n  @W # note\n  c)",
    "L[1]=@W",
    "L[2 - 1]=@W",
    "H+=([a b]=@W); show \"${H[a b]}\"",
    "H[$N]=@W",
    "N=$((@N))",
    "((M = (M + 1) % 6))",
    "let 'K = N * 2'; show $K",
    "declare -i J=N+1; J+=2; show $J",
    "f @W @W; show $?",
    "f",
    "if @T; then\n@S\nfi",
    "if @T; then @S\nelif @T; then @S\nelse @S\nfi",
    "@T && P=yes || P=no; show $P",
    "for @I in @W b; do\nshow \"$@I\"\n@S\ndone",
    "for ((@I = 0; @I < 3; @I++)); do\n((@I == 1)) && continue\n@S\ndone",
    "@I=0; while [ $@I -lt 2 ]; do\n@S\n@I=$((@I + 1))\ndone",
    "until false; do for x in 1 2; do show $x; break 2; done; done",
    "case \"$@V\" in\n  al*|'') @S\n;;\n  (*\\ *) show blank ;&\n  [/]*) @S\n;;\n  *) show other\nesac",
    "(\n@S\n@S\n)",
    "( (show @W) )",
    "{ @S\n}",
    "(cd \"$ROOT\"; cd sub; show in; exit 3); show $?",
    "cd \"$ROOT/sub\"",
    "cd \"$ROOT\"",
    "pushd \"$ROOT/sub\" >/dev/null; show in; popd >/dev/null",
    "set -a; X=@W; set +a",
    "show bg & wait",
    "(set -e; show a; false; show b)",
    "(set -u; show a; show $U; show b)",
    "echo x | { read -r v; show $v; }",
    "IFS=, read -ra R <<< \"a,b c,,d\"; show \"${R[@]}\"",
    "read -r P Q <<< \"$@V $D x\"; show \"$P\" \"$Q\"",
    "(IFS=/; show $D \"${L[*]}\")",
    "(IFS=', '; P='a , b,,c '; show $P)",
    "mapfile -t R < <(seq 3); show \"${R[@]}\"",
    "read -r -d '' P <<EOF\n  --a $N\n  --b '$@V'\nEOF\nshow $P \"$P\"",
    "P=$(cat <<-'EOF'\n\t$A \\\n\tb\n\tEOF\n)\nshow \"$P\"",
    "cat <<EOF > \"${ROOT}/made.txt\"\nn $N\nm $M\nEOF\nwhile read -r p q; do show $q $p; done < \"$ROOT/made.txt\"",
    "P=\"show --n $N \\\n  'q r' \\$A\"; eval \"$P\"; $P",
    "eval '@V=\"e $N\"'",
    "P=A; show \"${!P}\"",
    "bash -c 'show \"$0\" \"$@\" \"${X-}\"; cd /' name @W",
    "sh -c \"show $N \\\"a b\\\"\"",
    "source \"$ROOT/lib.sh\" given",
    "A=in bash \"$ROOT/lib.sh\" @W one",
    "(set -- @W b c; shift; show $# \"$@\" \"${@:2}\" \"$*\")",
    "(set -- -ab -n 4 -mx rest; while getopts abn:m: o; do show $o $OPTARG; done; shift $((OPTIND - 1)); show \"$@\")",
    "(set -- --n 4 --v; while [[ $# -gt 0 ]]; do case $1 in --n) N=$2; shift 2;; *) shift;; esac; done; show $N)",
    "[[ $D =~ ^/([a-z]+)/(.*)$ ]] && show \"${BASH_REMATCH[@]}\"",
    "printf -v P '%s=%5s|' @W x; show \"$P\"",
    "function g {\n  declare -n r=$1; r=(\"${r[@]}\" z)\n}; g L",
    "time show @W 2>&1 | cat >/dev/null",
];

pub fn script(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let statements: Vec<String> = (0..8).map(|_| pick(STATEMENTS, &mut rng, 0)).collect();
    format!("{START}{}\nshow \"$A\" \"$B\" \"$C\" $N \"${{L[@]}}\"\n", statements.join("\n"))
}

fn pick(forms: &[&str], rng: &mut Rng, depth: usize) -> String {
    // The first few forms of each list end soon.
    let form = forms[rng.usize(..if depth > 2 { 4 } else { forms.len() })];
    let mut pieces = form.split('@');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let filled = match piece.chars().next() {
            Some('W') => pick(WORDS, rng, depth + 1),
            Some('N') => pick(NUMBERS, rng, depth + 1),
            Some('T') => pick(TESTS, rng, depth + 1),
            Some('S') => pick(STATEMENTS, rng, depth + 1),
            Some('V') => ["A", "B", "C"][rng.usize(..3)].to_owned(),
            Some('I') => format!("i{depth}"),
            _ => {
                text += &format!("@{piece}");
                continue;
            }
        };
        // Two words in a row must not make a new name.
        let glue = if form == "@W@W" { "''" } else { "" };
        text += &format!("{filled}{glue}{}", &piece[1..]);
    }
    text
}
