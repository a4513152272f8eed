//! docs/rules.md, made from the rules' own text.

use crate::check::rules;

const HEAD: &str = "\
# Rules

`trainconf explain RULE` prints the same text. A rule's name never changes, and `--ignore RULE` silences it.
The tests run every example. A mended one shows only the files that change.
This page is generated from the rules' source: `trainconf explain --markdown > docs/rules.md`.

| Rule | Finds |
|---|---|
";

/// The whole page.
pub fn page() -> String {
    let rules = rules::sorted();
    let index = rules.iter().map(|rule| format!("| [{0}](#{0}) | {1} |\n", rule.name, rule.summary()));
    let sections = rules.iter().map(|rule| format!("\n## {}\n\n{}\n", rule.name, rule.explanation()));
    [HEAD.to_owned()].into_iter().chain(index).chain(sections).collect()
}
