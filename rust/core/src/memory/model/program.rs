//! The steps of a forward pass, as data/models/programs.json has them.
//!
//! A step is a list of an operator and its operands. A text such as `v3` is a variable, which holds a tensor for
//! as long as its name does in Transformers. The first variables are the program's inputs.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

use super::family::Rows;
use super::formula::{call, name};
use crate::value::Value;

static PROGRAMS: Rows<Program> = Rows::new(include_str!("../../../data/models/programs.json"), Program::new);

#[derive(Debug)]
pub struct Program {
    pub body: Step,
    pub variables: usize,
    /// Its function's name, if it applies the rotary embedding, which a fused kernel may do instead.
    pub rotary: Option<&'static str>,
    /// How many steps it has, with those of the programs that it calls.
    pub length: usize,
    /// The names of the module's parts that those steps use. `None` if they use the module as a whole.
    pub parts: Option<Vec<Value>>,
}

#[derive(Debug)]
pub enum Step {
    Variable(usize),
    Constant(Value),
    Call(&'static Program, Vec<Step>),
    Control(Control, Vec<Step>),
    Operation(Operator, Vec<Step>),
}

/// The steps that decide themselves which of their operands run.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Do,
    If,
    Set,
    Unpack,
    /// Runs the steps for each layer of a list.
    Layers,
    /// Writes the result of a sum or a product over its first operand.
    InPlace,
    WithoutAutocast,
    WithoutGradients,
}

/// Those that Python or torch has too mean the same here.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Subtract,
    #[serde(rename = "*")]
    Multiply,
    #[serde(rename = "/")]
    Divide,
    #[serde(rename = "//")]
    FloorDivide,
    #[serde(rename = "%")]
    Remainder,
    #[serde(rename = "==")]
    Equals,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
    In,
    Min,
    Max,
    Not,
    IsNull,
    IsList,
    IsTensor,
    List,
    Len,
    Item,
    /// A shape in which one size gives way to a number, or to a list of any length.
    WithItem,
    /// A slice's start, stop and step.
    Range,
    Ellipsis,
    /// A mapping that layers share, and an entry for it.
    Store,
    Put,

    /// What the run has chosen.
    Attention,
    IsAutocast,
    HasExpertsApart,
    /// A dtype by its name, or the model's.
    Dtype,

    /// A part of the running module, by the names that lead to it.
    Part,
    /// Calls a part: its pass of this number, on these arguments.
    Run,
    Weight,
    Buffer,

    Shape,
    TypeOf,
    NeedsGradient,
    Same,
    Empty,
    EmptyLike,
    Detach,
    Cast,
    /// The same bytes with another shape and dtype.
    Retype,
    Contiguous,
    Reshape,
    Expand,
    Permute,
    Transpose,
    Unsqueeze,
    Split,
    Cat,
    Sum,
    Matmul,
    /// A function of each element, by its name.
    Activate,
    /// Any other kernel: its output, its inputs, what it saves, and the bytes that its backward pass takes besides.
    Kernel,
    Mask,
    /// SDPA or flash attention.
    Attend,
    ExpertsApart,
}

/// Functions of one tensor, as far as their memory differs.
#[derive(Clone, Copy, Debug)]
pub enum Activation {
    SavesInput,
    SavesOutput,
    Softmax,
    NewGelu,
    FastGelu,
    QuickGelu,
    SquaredRelu,
    Square,
    Scale,
    Copy,
}

impl Activation {
    /// By its name in a config, or in a program.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "silu" | "swish" | "gelu" | "gelu_pytorch_tanh" | "mish" | "hardswish" | "leaky_relu" => {
                Self::SavesInput
            }
            "relu" | "sigmoid" | "tanh" => Self::SavesOutput,
            "softmax" => Self::Softmax,
            "gelu_new" | "gelu_accurate" | "gelu_python_tanh" => Self::NewGelu,
            "gelu_fast" => Self::FastGelu,
            "quick_gelu" => Self::QuickGelu,
            "relu2" => Self::SquaredRelu,
            "square" => Self::Square,
            "scale" => Self::Scale,
            "copy" => Self::Copy,
            _ => return None,
        })
    }
}

impl Program {
    pub(super) fn named(name: &str) -> &'static Self {
        PROGRAMS.get(name).unwrap_or_else(|| panic!("the data has no program {name}"))
    }

    fn new(name: &'static str, row: Value) -> Self {
        let mut variables = 0;
        let body = Step::new(&row, &mut variables);
        let mut parts = Some(Vec::new());
        let length = body.survey(&mut parts);
        let rotary = name.split('#').next().filter(|name| name.starts_with("apply_rotary_pos_emb"));
        Self { body, variables, rotary, length, parts }
    }
}

impl Step {
    /// Notes the parts that it uses, and counts its steps.
    fn survey(&self, parts: &mut Option<Vec<Value>>) -> usize {
        let (operands, used, inner) = match self {
            Self::Variable(_) | Self::Constant(_) => return 1,
            Self::Call(program, operands) => (operands, program.parts.as_deref(), program.length),
            Self::Operation(Operator::Part, operands) => match operands.first() {
                Some(Self::Constant(name)) => (operands, Some(std::slice::from_ref(name)), 1),
                _ => (operands, None, 1),
            },
            Self::Operation(Operator::ExpertsApart, operands) => (operands, None, 1),
            Self::Control(_, operands) | Self::Operation(_, operands) => (operands, Some(&[][..]), 1),
        };
        *parts = parts.take().zip(used).map(|(mut parts, used)| {
            parts.extend(Vec::from_iter(used.iter().filter(|name| !parts.contains(name)).cloned()));
            parts
        });
        inner + operands.iter().map(|operand| operand.survey(parts)).sum::<usize>()
    }

    fn new(row: &Value, variables: &mut usize) -> Self {
        if let Some(variable) = row.as_text() {
            let number: usize = variable[1..].parse().expect("a variable has a number");
            *variables = (number + 1).max(*variables);
            return Self::Variable(number);
        }
        let mut steps = |operands: &[Value]| operands.iter().map(|step| Self::new(step, variables)).collect();
        match call(row) {
            ("", _) => Self::Constant(row.clone()),
            ("quote", [constant]) => Self::Constant(constant.clone()),
            ("call", [program, operands @ ..]) => Self::Call(Program::named(name(program)), steps(operands)),
            (word, operands) => match by_name(word) {
                Some(control) => Self::Control(control, steps(operands)),
                None => Self::Operation(by_name(word).expect("the operator is known"), steps(operands)),
            },
        }
    }
}

fn by_name<T: DeserializeOwned>(word: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(word)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_program_is_made_of_known_steps() {
        assert!(super::PROGRAMS.names().all(|name| super::PROGRAMS.get(name).is_some()));
    }
}
