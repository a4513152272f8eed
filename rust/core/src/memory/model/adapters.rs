//! LoRA adapters, and the weights that PEFT's `target_modules` pick for them.

use foldhash::HashSet;
use regex_lite::Regex;

use super::build::{Group, Weight};
use super::parameters::TensorKind;
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::text::{brief, listing};

const ALL_LINEAR: &str = "all-linear";
/// No module's name has these.
const PATTERN_SIGNS: [char; 9] = ['*', '+', '?', '|', '(', '[', '\\', '^', '$'];

#[derive(Clone, Debug)]
pub struct Lora {
    pub rank: u64,
    /// The paths of the adapted weights, in order.
    pub targets: Vec<String>,
    pub has_dropout: bool,
}

impl Lora {
    pub fn adapts(&self, path: &str) -> bool {
        self.targets.binary_search_by(|target| target.as_str().cmp(path)).is_ok()
    }

    /// The shapes of the two matrices that a weight gets, if it is adapted.
    pub(super) fn matrices(&self, weight: &Weight) -> Option<[[u64; 2]; 2]> {
        self.matrices_at(&weight.path, &weight.shape)
    }

    pub fn matrices_at(&self, path: &str, shape: &[u64]) -> Option<[[u64; 2]; 2]> {
        let (rank, outputs, inputs) = match *shape {
            _ if !self.adapts(path) => return None,
            [outputs, inputs] => (self.rank, outputs, inputs),
            // Each expert has a rank of its own, and twice that where two projections are one tensor.
            [experts, outputs, inputs] => {
                let joined = if path.ends_with("gate_up_proj") { 2 } else { 1 };
                ((experts * joined).saturating_mul(self.rank).min(1 << 40), outputs, inputs)
            }
            // A convolution.
            [outputs, ref inputs @ ..] if inputs.len() > 2 => (self.rank, outputs, inputs.iter().product()),
            _ => return None,
        };
        Some([[rank, inputs], [outputs, rank]])
    }
}

impl Shape {
    /// The paths of the weights that these names pick, or without names of those that PEFT picks by itself.
    pub fn adapted_by(&self, names: Option<&[String]>, has_dropout: bool) -> Result<Vec<String>> {
        let skips_towers = names.is_none() && self.family.lora_skips_towers;
        let named: Vec<(String, &Weight)> = (self.weights.iter())
            .filter(|weight| !skips_towers || weight.group != Group::Tower)
            .flat_map(|weight| self.names_of(weight).into_iter().map(move |name| (name, weight)))
            .collect();
        let matched = match names {
            Some([pattern]) if pattern.contains(PATTERN_SIGNS) => Some(self.matched_by(pattern, &named)?),
            _ => None,
        };
        let names = self.checked_names(matched.as_deref().or(names), &named)?;
        // Where it translates the names of experts, PEFT takes all-linear for the last names of the linear layers.
        let is_by_name = self.family.expert_names.is_some() && !self.has_experts_apart;
        let start = |path: &str| path.rfind('.').filter(|_| is_by_name).map_or(0, |dot| dot + 1);
        let linear = named.iter().filter(|(_, weight)| weight.shape.len() < 4);
        let linear: HashSet<_> = linear.map(|(path, _)| &path[start(path)..]).collect();
        let is_linear = |path: &str| linear.contains(&path[start(path)..]);
        let is_picked = |path: &str| {
            names.iter().any(|name| picks(name, path) && (name != ALL_LINEAR || is_linear(path)))
        };
        let picked: Vec<_> = named.iter().filter(|(path, _)| is_picked(path)).collect();
        for (path, weight) in &picked {
            let refusal = |key, cause: &str| Err(Error::config(key, cause));
            let name = path.rsplit('.').next().unwrap_or_default();
            if self.family.lora_refused.iter().any(|refused| refused == name) {
                return refusal(
                    "lora_targets",
                    &format!("PEFT refuses to adapt {name} in this type of model"),
                );
            }
            if weight.kind != TensorKind::Linear && weight.shape.len() < 4 && has_dropout {
                let cause =
                    format!("PEFT has no dropout for {name}, which Transformers 5 holds in no linear layer");
                return refusal("lora_dropout", &cause);
            }
            let is_left_out = |(other, its): &(String, &Weight)| its.path == weight.path && !is_picked(other);
            if weight.kind == TensorKind::Experts && named.iter().any(is_left_out) {
                let cause = "PEFT adapts the experts' gate and up projections only together, since they are one tensor";
                return refusal("lora_targets", cause);
            }
        }
        let mut paths: Vec<_> = picked.iter().map(|(_, weight)| weight.path.to_string()).collect();
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// The paths that a regular expression matches in full, as PEFT takes a lone text.
    fn matched_by(&self, pattern: &str, named: &[(String, &Weight)]) -> Result<Vec<String>> {
        let refusal = |cause: &str| {
            Error::config("lora_targets", format!("the pattern \"{}\" {cause}", brief(pattern)))
        };
        let regex = Regex::new(&format!("^(?:{pattern})$")).map_err(|_| {
            refusal("is faulty, or has a lookaround or a backreference, which are not covered")
        })?;
        // A pattern without digits can tell layers apart only by the length of their numbers.
        let has_digits = pattern.contains(|letter: char| letter.is_ascii_digit());
        let numbers = (0..self.depth().max(1)).filter(|number| has_digits || [0, 10, 100].contains(number));
        let mut paths: Vec<_> = named.iter().map(|(path, _)| path).collect();
        paths.sort_unstable();
        paths.dedup();
        let mut matched = Vec::new();
        for path in paths {
            let mut layers =
                numbers.clone().map(|number| regex.is_match(&path.replace('*', &number.to_string())));
            let is_match = layers.next() == Some(true);
            if layers.any(|other| other != is_match) {
                return Err(refusal("picks only some of the layers, which is not covered"));
            }
            matched.extend(is_match.then(|| path.clone()));
        }
        if matched.is_empty() { Err(refusal("matches no projection of this model")) } else { Ok(matched) }
    }

    /// The given names or the default ones, of which each given one must pick something.
    fn checked_names<'a>(
        &self,
        names: Option<&'a [String]>,
        named: &[(String, &Weight)],
    ) -> Result<&'a [String]> {
        let is_known = |name: &String| named.iter().any(|(path, _)| picks(name, path));
        let fault = match names {
            None if self.family.lora_targets.iter().any(is_known) => return Ok(&self.family.lora_targets),
            None => "must be given, since PEFT has no default among the projections".to_owned(),
            Some([]) => "an empty list names no projection".to_owned(),
            Some(names) => match names.iter().find(|name| !is_known(name)) {
                Some(name) => format!("\"{}\" names no projection", brief(name)),
                None => return Ok(names),
            },
        };
        let mut known: Vec<_> = named.iter().filter_map(|(path, _)| path.rsplit("*.").next()).collect();
        known.sort_unstable();
        known.dedup();
        let known = listing(known, "and");
        Err(Error::config(
            "lora_targets",
            format!("{fault} of this model; it has {known}, or say {ALL_LINEAR}"),
        ))
    }

    /// The paths by which a weight can be picked. PEFT still knows experts and routers by their names as linear layers.
    fn names_of(&self, weight: &Weight) -> Vec<String> {
        let (module, tensor) = weight.path.rsplit_once('.').unwrap_or_default();
        let of_experts = |names: &[&String]| names.iter().map(|name| format!("{module}.{name}")).collect();
        match (weight.kind, &self.family.expert_names, tensor) {
            (TensorKind::Linear, ..) => vec![weight.path.to_string()],
            (TensorKind::Experts, Some([gate, up, _]), "gate_up_proj") => of_experts(&[gate, up]),
            (TensorKind::Experts, Some([.., down]), "down_proj") => of_experts(&[down]),
            (TensorKind::Other, _, "weight") if weight.shape.len() >= 4 => vec![module.to_owned()],
            (TensorKind::Other, Some(_), "weight") if module.ends_with(".gate") => vec![module.to_owned()],
            _ => Vec::new(),
        }
    }
}

/// As in PEFT, a name matches the end of a module's path.
fn picks(name: &str, path: &str) -> bool {
    name == ALL_LINEAR || path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
