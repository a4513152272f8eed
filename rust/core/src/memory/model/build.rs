//! Builds a model from its family's modules: works out their sizes, and lists their parameters.

use std::ops::Range;
use std::sync::Arc;

use smallvec::smallvec;

use super::family::{Family, Module, Role};
use super::formula::{Formula, Index, Scope, call, name};
use super::parameters::TensorKind;
use super::part::{Dimensions, Instance, Layers, Linear, Part, Pass};
use super::program::Program;
use crate::error::Result;
use crate::value::{Text, Value};

/// The parts of a model that are frozen or trained together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// The language model, its output layer, and the projector that leads to it.
    Language,
    /// An encoder of images or sound.
    Tower,
}

/// A parameter, and those like it in other layers.
#[derive(Clone, Debug)]
pub struct Weight {
    /// Its module's path if that is a linear layer or an embedding, and else its own.
    pub path: Text,
    pub shape: Dimensions,
    pub copies: u64,
    pub kind: TensorKind,
    pub group: Group,
    /// Its layer's place in [`Builder::layers`].
    pub layer: Option<usize>,
}

pub struct Builder {
    family: &'static Family,
    pub weights: Vec<Weight>,
    /// How many layers there are of each make.
    pub layers: Vec<u64>,
    /// The make of each layer of the language model.
    pub order: Vec<usize>,
    /// The lists of layers that an image passes through, each with the size of its hidden states.
    pub vision: Vec<(Arc<Part>, u64)>,
    /// What the language model's modules say of themselves: such as `drops`, or a package that they need.
    pub traits: Vec<&'static str>,
    common: Vec<Common>,
}

/// A part of a layer that does not depend on the layer's number, so that all makes share it.
struct Common {
    formula: Formula,
    parent: Text,
    part: Arc<Part>,
    /// Its place in [`Builder::weights`].
    weights: Range<usize>,
}

/// What the modules around a part decide for it.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a Text,
    copies: u64,
    group: Group,
    layer: Option<usize>,
    role: Role,
}

impl Builder {
    pub fn new(family: &'static Family) -> Self {
        Self {
            family,
            weights: Vec::new(),
            layers: Vec::new(),
            order: Vec::new(),
            vision: Vec::new(),
            traits: Vec::new(),
            common: Vec::new(),
        }
    }

    pub fn model(&mut self, formula: Formula, scope: Scope) -> Result<Arc<Part>> {
        let place = Place {
            path: &Text::default(),
            copies: 1,
            group: Group::Language,
            layer: None,
            role: Role::Other,
        };
        self.part(formula, scope, place)?.ok_or_else(|| scope.config.unfit())
    }

    fn part(&mut self, formula: Formula, scope: Scope, place: Place) -> Result<Option<Arc<Part>>> {
        let path = || place.path.clone();
        let part = match call(formula) {
            ("if", [condition, then, otherwise]) => {
                return self.part(if scope.holds(condition)? { then } else { otherwise }, scope, place);
            }
            ("section", [key, inner]) => {
                return self.part(
                    inner,
                    Scope { config: &*scope.config.section(name(key))?, ..scope },
                    place,
                );
            }
            ("base", []) => {
                return self.part(
                    scope.config.family.base.as_ref().ok_or_else(|| scope.config.unfit())?,
                    scope,
                    place,
                );
            }
            ("module", [module]) => Part::Module(self.module(Module::named(name(module)), scope, place)?),
            ("repeat", [Value::Int(level), turns, inner, varying @ ..]) => {
                let first = self.weights.len();
                let layers = self.repeat(*level, turns, inner, varying, scope, place)?;
                let is_layer =
                    |make: &Arc<Part>| matches!(&**make, Part::Module(module) if module.role == Role::Layer);
                let sees = place.group == Group::Tower
                    && !place.path.contains("audio")
                    && layers.makes.iter().flatten().any(is_layer);
                let linear = self.weights[first..].iter().find(|weight| weight.kind == TensorKind::Linear);
                let layers = Arc::new(Part::Layers(layers));
                self.vision
                    .extend(linear.filter(|_| sees).map(|linear| (Arc::clone(&layers), linear.shape[1])));
                return Ok(Some(layers));
            }
            ("linear", [inputs, outputs, has_bias]) => {
                let (inputs, outputs) = (scope.size(inputs)?, scope.size(outputs)?);
                self.add(TensorKind::Linear, place, smallvec![outputs, inputs]);
                if scope.holds(has_bias)? {
                    self.add(TensorKind::Other, place, smallvec![outputs]);
                }
                Part::Linear(Linear { path: path(), inputs, outputs })
            }
            ("embedding", [rows, size]) => {
                let (rows, size) = (scope.size(rows)?, scope.size(size)?);
                self.add(TensorKind::Embedding, place, smallvec![rows, size]);
                Part::Embedding { path: path(), rows, size }
            }
            (kind @ ("tensor" | "fp32_tensor" | "fixed_tensor"), sizes) => {
                let shape = sizes.iter().map(|size| scope.size(size)).collect::<Result<Dimensions>>()?;
                let is_fixed = kind == "fixed_tensor";
                let is_of_experts = place.role == Role::Experts && shape.len() == 3;
                self.add(
                    if is_fixed {
                        TensorKind::Fixed
                    } else if is_of_experts {
                        TensorKind::Experts
                    } else {
                        TensorKind::Other
                    },
                    place,
                    shape.clone(),
                );
                Part::Tensor { path: path(), shape, is_fp32: kind == "fp32_tensor", is_fixed }
            }
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(part)))
    }

    fn module(&mut self, module: &'static Module, scope: Scope, mut place: Place) -> Result<Instance> {
        let language = &self.family.language;
        if module.role == Role::Model
            && !language.starts_with(place.path.as_str())
            && !place.path.starts_with(language)
        {
            place.group = Group::Tower;
        }
        for check in &module.checks {
            match call(check) {
                ("trait", [label, holds]) if place.group == Group::Language && scope.holds(holds)? => {
                    self.traits.push(name(label));
                }
                // Text alone never runs a tower.
                ("activation" | "if", _) if place.group == Group::Tower => {}
                _ => drop(scope.value(check)?),
            }
        }
        let mut parts = Vec::with_capacity(module.parts.len());
        for (own, formula) in module.parts.iter() {
            let part = self.part_of_module(own, formula, scope, Place { role: module.role, ..place })?;
            parts.extend(part.map(|part| (own.as_str(), part)));
        }
        let passes = module.passes.iter().map(|pass| {
            let (_, [program, Value::Int(positional), settings @ ..]) = call(pass) else {
                panic!("a faulty pass")
            };
            // A setting may fail where the pass does not use it.
            let settings =
                settings.iter().map(|setting| scope.attempt(setting).unwrap_or_default()).collect();
            Pass { program: Program::named(name(program)), positional: *positional as usize, settings }
        });
        let is_plain = parts.iter().all(|(_, part)| part.is_plain());
        Ok(Instance {
            role: module.role,
            path: place.path.clone(),
            parts,
            passes: passes.collect(),
            is_plain,
        })
    }

    fn part_of_module(
        &mut self,
        own: &str,
        formula: Formula,
        scope: Scope,
        module: Place,
    ) -> Result<Option<Arc<Part>>> {
        let is_it = |common: &&Common| std::ptr::eq(common.formula, formula) && common.parent == *module.path;
        let first = self.weights.len();
        if let Some(common) = self.common.iter().find(is_it) {
            self.weights.extend_from_within(common.weights.clone());
            for weight in &mut self.weights[first..] {
                (weight.copies, weight.layer) = (module.copies, module.layer);
            }
            return Ok(Some(Arc::clone(&common.part)));
        }
        let dot = if module.path.is_empty() || own.is_empty() { "" } else { "." };
        let (path, reads) = (&[module.path, dot, own].concat().into(), scope.index_reads());
        let part = self.part(formula, scope, Place { path, ..module })?;
        let is_constant = scope.index.is_some() && scope.index_reads() == reads;
        if let Some(part) = part.clone().filter(|part| is_constant && part.is_plain()) {
            self.common.push(Common {
                formula,
                parent: module.path.clone(),
                part,
                weights: first..self.weights.len(),
            });
        }
        Ok(part)
    }

    /// Builds each make once. Two layers are of one make if all that varies with their number is equal.
    fn repeat(
        &mut self,
        level: i64,
        turns: Formula,
        inner: Formula,
        varying: &'static [Value],
        scope: Scope,
        place: Place,
    ) -> Result<Layers> {
        let mut found: Vec<(Vec<Option<Value>>, Index, u64)> = Vec::new();
        let (mut order, mut traits) = (Vec::new(), Vec::new());
        for value in 0..scope.turns(turns)? {
            let index = scope.inner_index(level, value);
            // A formula may fail in a layer that does not use it. If the layer does, building it fails too.
            traits.clear();
            traits.extend(
                varying.iter().map(|formula| Scope { index: Some(&index), ..scope }.attempt(formula)),
            );
            let make = found.iter().position(|(known, ..)| *known == traits).unwrap_or_else(|| {
                found.push((traits.clone(), index, 0));
                found.len() - 1
            });
            found[make].2 += 1;
            order.push(make);
        }
        let is_language = place.path.starts_with(&self.family.language);
        let is_stack = place.layer.is_none()
            && call(inner).0 != "linear"
            && (is_language || place.group == Group::Tower);
        let first = self.layers.len();
        if is_stack {
            self.layers.extend(found.iter().map(|(.., count)| place.copies * count));
            if is_language && self.order.is_empty() {
                self.order = order.iter().map(|make| first + make).collect();
            }
        }
        let path = &format!("{}.*", place.path).into();
        let makes = found.iter().enumerate().map(|(make, (_, index, count))| {
            let layer = if is_stack { Some(first + make) } else { place.layer };
            let place = Place { path, copies: place.copies * count, layer, ..place };
            self.part(inner, Scope { index: Some(index), ..scope }, place)
        });
        Ok(Layers { makes: makes.collect::<Result<_>>()?, order })
    }

    fn add(&mut self, kind: TensorKind, place: Place, shape: Dimensions) {
        let Place { path, copies, group, layer, .. } = place;
        self.weights.push(Weight { path: path.clone(), shape, copies, kind, group, layer });
    }
}
