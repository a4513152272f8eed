//! Shell arithmetic, in 64 bits that wrap around.

use brush_parser::ast::{
    ArithmeticExpr as Expression, ArithmeticTarget as Target, BinaryOperator as Binary,
    UnaryAssignmentOperator as Step, UnaryOperator as Unary,
};

use crate::limits::SCRIPT_EXPRESSION_BYTES;
use crate::read::Span;
use crate::shell::fault::FaultKind;
use crate::shell::run::{Setting, Shell};
use crate::shell::state::{Flow, Status};
use crate::shell::text::{HOLE, HoleKind, Text};

/// Stands for an unknown piece while an expression is parsed.
const UNKNOWN_NAME: &str = "__unknown__";

/// Why there is no number.
enum Stop {
    Unknown(Text),
    /// Bash refuses too.
    Error(String),
}

type Number = Result<i64, Stop>;

/// The evaluation of one expression.
struct Calculation<'s, 'a> {
    shell: &'s mut Shell<'a>,
    /// The expression and each value that it has read.
    inputs: Text,
}

impl Shell<'_> {
    fn calculate_fully(&mut self, expression: &Text) -> (Number, Text) {
        let mut calculation = Calculation { shell: self, inputs: expression.clone() };
        (calculation.text(expression), calculation.inputs)
    }

    /// The value of an expression, or an unknown.
    pub fn calculate(&mut self, expression: &Text) -> Result<i64, Text> {
        self.calculate_fully(expression).0.map_err(|stop| match stop {
            Stop::Unknown(text) => text.blurred(HoleKind::Number),
            Stop::Error(cause) => Text::unknown(cause, HoleKind::Number),
        })
    }

    pub fn calculate_text(&mut self, expression: &Text) -> Text {
        self.calculate(expression).map_or_else(|unknown| unknown, |number| Text::computed(number.to_string()))
    }

    /// What `$((...))` gives. Where that fails, Bash drops the command.
    pub(super) fn calculate_expansion(&mut self, expression: &Text, span: &Span) -> Text {
        match self.calculate_fully(expression) {
            (Ok(number), inputs) => Text::computed(number.to_string()).derived_from(&inputs),
            (Err(Stop::Unknown(text)), inputs) => text.blurred(HoleKind::Number).derived_from(&inputs),
            (Err(Stop::Error(cause)), _) => {
                self.fault(FaultKind::Arithmetic(cause), self.place(span), None);
                (self.state.flow, self.state.status) = (Flow::Abandon, Status::FAILURE);
                Text::default()
            }
        }
    }
}

fn unfollowed(expression: &str) -> Stop {
    let start: String = expression.trim().chars().take(60).collect();
    Stop::Unknown(Text::unknown(format!("the arithmetic `{start}` could not be followed"), HoleKind::Number))
}

impl Calculation<'_, '_> {
    fn text(&mut self, text: &Text) -> Number {
        let source = text.as_str().trim();
        match source.parse() {
            Ok(number) if number == 0 || !source.trim_start_matches(['-', '+']).starts_with('0') => {
                return Ok(number);
            }
            _ if source.is_empty() => return Ok(0),
            _ if source.len() == 1 && text.hole().is_some() => return Err(Stop::Unknown(text.clone())),
            _ => {}
        }
        // The parser reads what is inside `[ ]` a dozen times, at each level.
        let mut open = 0;
        let depths = source.bytes().map(|byte| {
            open = (open + i32::from(byte == b'[') - i32::from(byte == b']')).max(0);
            open
        });
        let depth = depths.max().unwrap_or(0).unsigned_abs();
        if source.len() > SCRIPT_EXPRESSION_BYTES
            || depth > 2
            || !self.shell.spend(source.len() * 8_usize.pow(depth))
        {
            return Err(unfollowed(source));
        }
        let Ok(expression) = brush_parser::arithmetic::parse(&source.replace(HOLE, UNKNOWN_NAME)) else {
            return Err(match text.hole() {
                Some(_) => Stop::Unknown(text.clone()),
                None if source.contains('.')
                    && source.chars().all(|c| c.is_ascii_alphanumeric() || " _.+-*/()".contains(c)) =>
                {
                    Stop::Error(format!("`{source}` has a point, and bash knows only whole numbers"))
                }
                None => unfollowed(source),
            });
        };
        let mut result = Err(unfollowed(source));
        let inputs = &mut self.inputs;
        self.shell.deeper(|shell| {
            let mut inner = Calculation { shell, inputs: std::mem::take(inputs) };
            result = stacker::maybe_grow(8 << 20, 32 << 20, || inner.value(&expression));
            *inputs = inner.inputs;
        });
        result
    }

    fn value(&mut self, expression: &Expression) -> Number {
        match expression {
            Expression::Literal(number) => Ok(*number),
            Expression::Reference(target) => self.read(target, false),
            Expression::UnaryOp(operator, operand) => self.value(operand).map(|number| match operator {
                Unary::UnaryPlus => number,
                Unary::UnaryMinus => number.wrapping_neg(),
                Unary::BitwiseNot => !number,
                Unary::LogicalNot => i64::from(number == 0),
            }),
            Expression::BinaryOp(operator, left, right) => match (operator, self.value(left)) {
                (Binary::LogicalAnd, Ok(0)) => Ok(0),
                (Binary::LogicalOr, Ok(number)) if number != 0 => Ok(1),
                (Binary::Comma, _) => self.value(right),
                (_, left) => {
                    let right = self.value(right);
                    apply(*operator, left?, right?)
                }
            },
            Expression::Conditional(condition, yes, no) => {
                let side = if self.value(condition)? != 0 { yes } else { no };
                self.value(side)
            }
            Expression::Assignment(target, value) => {
                let value = self.value(value);
                self.write(target, value)
            }
            Expression::BinaryAssignment(operator, target, value) => {
                let (old, value) = (self.read(target, true), self.value(value));
                self.write(target, old.and_then(|old| apply(*operator, old, value?)))
            }
            Expression::UnaryAssignment(step, target) => {
                let change =
                    if matches!(step, Step::PrefixIncrement | Step::PostfixIncrement) { 1 } else { -1 };
                let new = self.read(target, true).map(|old| old.wrapping_add(change));
                let new = self.write(target, new)?;
                Ok(if matches!(step, Step::PrefixIncrement | Step::PrefixDecrement) {
                    new
                } else {
                    new.wrapping_sub(change)
                })
            }
        }
    }

    /// A counter that was never set starts from 0; any other such variable is left to the caller.
    fn read(&mut self, target: &Target, is_counter: bool) -> Number {
        let (Target::Variable(name) | Target::ArrayElement(name, _)) = target;
        if name.contains(UNKNOWN_NAME) {
            return Err(Stop::Unknown(self.inputs.clone()));
        }
        let mut text = match target {
            Target::Variable(_) => self.shell.scalar(name),
            Target::ArrayElement(_, index) => {
                let index = self.index(name, index)?;
                self.shell.element(name, &index).unwrap_or_default()
            }
        };
        if is_counter && text.left_to_caller().is_some() {
            return Ok(0);
        }
        self.shell.note_read(name, self.shell.here.clone(), [&mut text]);
        if self.inputs.len() < SCRIPT_EXPRESSION_BYTES {
            self.inputs.push(&text);
        }
        self.text(&text)
    }

    fn index(&mut self, name: &str, index: &Expression) -> Result<Text, Stop> {
        let is_associative =
            self.shell.state.variables.get(name).is_some_and(|variable| variable.is_associative);
        Ok(Text::computed(match index {
            Expression::Reference(Target::Variable(key)) if is_associative && !key.contains(UNKNOWN_NAME) => {
                key.clone()
            }
            _ => self.value(index)?.to_string(),
        }))
    }

    fn write(&mut self, target: &Target, number: Number) -> Number {
        let value = match &number {
            Ok(number) => Text::computed(number.to_string()).derived_from(&self.inputs),
            Err(Stop::Unknown(text)) => text.blurred(HoleKind::Number),
            Err(Stop::Error(_)) => return number,
        };
        match target {
            Target::Variable(name) => self.shell.assign_text(name, value),
            Target::ArrayElement(name, index) => {
                let index = Some(self.index(name, index)?);
                self.shell.assign(Setting { index, ..Setting::new(name, value) });
            }
        }
        number
    }
}

fn apply(operator: Binary, left: i64, right: i64) -> Number {
    Ok(match operator {
        Binary::Divide | Binary::Modulo if right == 0 => return Err(Stop::Error("division by 0".into())),
        Binary::Power if right < 0 => return Err(Stop::Error("the exponent is less than 0".into())),
        Binary::Power => left.wrapping_pow(u32::try_from(right).map_err(|_| unfollowed("**"))?),
        Binary::Multiply => left.wrapping_mul(right),
        Binary::Divide => left.wrapping_div(right),
        Binary::Modulo => left.wrapping_rem(right),
        Binary::Add => left.wrapping_add(right),
        Binary::Subtract => left.wrapping_sub(right),
        Binary::ShiftLeft => left.wrapping_shl(right as u32),
        Binary::ShiftRight => left.wrapping_shr(right as u32),
        Binary::BitwiseAnd => left & right,
        Binary::BitwiseXor => left ^ right,
        Binary::BitwiseOr => left | right,
        Binary::Comma => right,
        Binary::LessThan => i64::from(left < right),
        Binary::LessThanOrEqualTo => i64::from(left <= right),
        Binary::GreaterThan => i64::from(left > right),
        Binary::GreaterThanOrEqualTo => i64::from(left >= right),
        Binary::Equals => i64::from(left == right),
        Binary::NotEquals => i64::from(left != right),
        Binary::LogicalAnd => i64::from(left != 0 && right != 0),
        Binary::LogicalOr => i64::from(left != 0 || right != 0),
    })
}
