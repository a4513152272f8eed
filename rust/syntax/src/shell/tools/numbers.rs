//! `seq`, `expr` and `bc`.

use crate::limits::{SCRIPT_EXPRESSION_BYTES, SCRIPT_WORDS};
use crate::shell::builtins::Flags;
use crate::shell::run::Shell;
use crate::shell::text::Text;
use crate::shell::word::Word;

impl Shell<'_> {
    pub(super) fn seq(&mut self, arguments: &[Word]) -> Option<Text> {
        let flags = Flags::new(arguments, "s");
        let numbers = flags.operands.iter().map(|word| word.known()?.parse::<i64>().ok().map(i128::from));
        let (first, step, last) =
            match numbers.collect::<Option<Vec<_>>>().filter(|_| flags.are_among("s"))?[..] {
                [last] => (1, 1, last),
                [first, last] => (first, 1, last),
                [first, step, last] if step != 0 => (first, step, last),
                _ => return None,
            };
        if (last - first).signum() == -step.signum() {
            return Some(Text::default());
        }
        let count = (last - first) / step + 1;
        let between = flags.get('s').map_or(Some("\n"), Text::known).filter(|between| between.len() < 16)?;
        if count > SCRIPT_WORDS as i128 || !self.spend(count as usize) {
            return Some(
                self.past_limit(format!("`seq` gives more than {SCRIPT_WORDS} words, which is the limit")),
            );
        }
        let all: Vec<String> = (0..count).map(|index| (first + index * step).to_string()).collect();
        Some(Text::computed(all.join(between) + "\n"))
    }

    pub(super) fn expr(&mut self, arguments: &[Word]) -> Option<i64> {
        let term = |word: &Word| match word.known()? {
            sign @ ("+" | "-" | "*" | "/" | "%" | "(" | ")" | "<" | "<=" | ">" | ">=" | "!=") => {
                Some(sign.to_owned())
            }
            number => number.parse::<i64>().ok().map(|number| number.to_string()),
        };
        let terms: Vec<String> = arguments.iter().map(term).collect::<Option<_>>()?;
        self.calculate(&Text::computed(terms.join(" "))).ok()
    }
}

/// A number as `bc` holds it: its digits, and how many of them follow the point.
#[derive(Clone, Copy)]
struct Decimal(i128, u32);

impl Decimal {
    fn at_scale(self, scale: u32) -> Option<i128> {
        let factor = 10_i128.checked_pow(scale.abs_diff(self.1))?;
        if scale >= self.1 { self.0.checked_mul(factor) } else { Some(self.0 / factor) }
    }
}

/// What `bc` prints for sums, products, quotients and comparisons, with an optional `scale=`.
pub fn bc(input: &str, has_library: bool) -> Option<Text> {
    let text: String = input.split_whitespace().collect();
    let (scale, mut rest) = match text.strip_prefix("scale=").and_then(|rest| rest.split_once(';')) {
        Some((scale, rest)) => (scale.parse().ok().filter(|scale| *scale < 38)?, rest),
        None => (if has_library { 20 } else { 0 }, text.as_str()),
    };
    if input.len() > SCRIPT_EXPRESSION_BYTES || input.trim().contains('\n') {
        return None;
    }
    let Decimal(digits, scale) = operation(&mut rest, 0, scale).filter(|_| rest.is_empty())?;
    let mut shown = format!("{:01$}", digits.unsigned_abs(), scale as usize);
    if scale > 0 {
        shown.insert(shown.len() - scale as usize, '.');
    }
    let shown = if digits == 0 { "0" } else { &shown };
    Some(Text::computed(format!("{}{shown}\n", if digits < 0 { "-" } else { "" })))
}

fn operation(rest: &mut &str, level: usize, scale: u32) -> Option<Decimal> {
    const LEVELS: [&[&str]; 3] = [&["<=", ">=", "==", "!=", "<", ">"], &["+", "-"], &["*", "/"]];
    let Some(signs) = LEVELS.get(level) else { return operand(rest, scale) };
    let mut left = operation(rest, level + 1, scale)?;
    while let Some(sign) = signs.iter().find(|sign| rest.starts_with(**sign)) {
        *rest = &rest[sign.len()..];
        let right = operation(rest, level + 1, scale)?;
        let common = left.1.max(right.1);
        let (first, second) = (left.at_scale(common)?, right.at_scale(common)?);
        left = match *sign {
            "+" => Decimal(first.checked_add(second)?, common),
            "-" => Decimal(first.checked_sub(second)?, common),
            "*" => {
                let kept = (left.1 + right.1).min(common.max(scale));
                Decimal(Decimal(left.0.checked_mul(right.0)?, left.1 + right.1).at_scale(kept)?, kept)
            }
            "/" => Decimal(Decimal(first, 0).at_scale(scale)?.checked_div(second)?, scale),
            "!=" => Decimal(i128::from(first != second), 0),
            _ => Decimal(
                i128::from(sign.contains(['<', '=', '>'][(first.cmp(&second) as i8 + 1) as usize])),
                0,
            ),
        };
    }
    Some(left)
}

fn operand(rest: &mut &str, scale: u32) -> Option<Decimal> {
    if let Some(inside) = rest.strip_prefix('(') {
        *rest = inside;
        let value = operation(rest, 0, scale)?;
        *rest = rest.strip_prefix(')')?;
        return Some(value);
    }
    let length = rest
        .char_indices()
        .take_while(|(at, c)| c.is_ascii_digit() || *c == '.' || (*at, *c) == (0, '-'))
        .count();
    let (whole, fraction) = rest[..length].split_once('.').unwrap_or((&rest[..length], ""));
    *rest = &rest[length..];
    Some(Decimal(format!("{whole}{fraction}").parse().ok()?, fraction.len() as u32))
}
