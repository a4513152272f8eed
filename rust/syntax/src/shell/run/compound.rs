//! Lists, pipelines, subshells, `if` and `case`.

use brush_parser::ast::CaseItemPostAction as Ending;

use super::{Context, Shell};
use crate::shell::fault::FaultKind;
use crate::shell::parse::tree::{CaseArm, Chain, Kind, List, Node, Pipeline};
use crate::shell::state::{Flow, Function, State, Status};
use crate::shell::text::{HoleKind, Text};
use crate::shell::trace::Place;

impl Shell<'_> {
    pub fn run_list(&mut self, list: &[Chain]) {
        for chain in list {
            if !self.goes_on() {
                break;
            }
            if chain.is_background {
                let context = Context { is_background: true, ..self.context };
                self.within(context, |shell| shell.subshell(|shell| shell.run_chain(chain)));
                self.state.status = Status::SUCCESS;
            } else {
                self.run_chain(chain);
            }
        }
    }

    fn run_chain(&mut self, chain: &Chain) {
        self.run_pipeline(&chain.first, !chain.rest.is_empty());
        let mut left = chain.rest.len();
        for run in chain.rest.chunk_by(|first, second| first.0 == second.0) {
            left -= run.len();
            self.run_while_status_suits(run, left > 0);
        }
    }

    /// Runs pipelines that are all joined by `&&`, or all by `||`.
    fn run_while_status_suits(&mut self, mut pipelines: &[(bool, Pipeline)], has_more: bool) {
        while let [(on_success, pipeline), rest @ ..] = pipelines {
            let (status, is_tested) = (self.state.status, has_more || !rest.is_empty());
            if let Status::Known(code) = status {
                if (code == 0) != *on_success || !self.goes_on() {
                    return;
                }
                self.run_pipeline(pipeline, is_tested);
                pipelines = rest;
                continue;
            }
            return self.branch(status, &self.here.clone(), &mut |shell, has_succeeded| {
                if has_succeeded == *on_success {
                    shell.run_pipeline(pipeline, is_tested);
                    shell.run_while_status_suits(rest, has_more);
                } else if status.truth() != Some(has_succeeded) {
                    shell.state.status = Status::of(Some(has_succeeded));
                }
            });
        }
    }

    fn run_pipeline(&mut self, pipeline: &Pipeline, is_tested: bool) {
        let is_condition = self.context.is_condition || is_tested || pipeline.is_negated;
        self.within(Context { is_condition, ..self.context }, |shell| match pipeline.nodes.as_slice() {
            [node] => shell.run_node(node),
            nodes => shell.run_piped(nodes),
        });
        if pipeline.is_negated && self.goes_on() {
            self.state.status = self.state.status.negated();
        }
        let is_block = matches!(pipeline.nodes.as_slice(), [node] if !matches!(node.kind, Kind::Simple(_) | Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Test(_)));
        if let Status::Known(1..) = self.state.status
            && self.state.options.errexit
            && self.goes_on()
            && !(is_condition || is_block)
        {
            self.explain_errexit(&pipeline.nodes);
            self.exit(self.state.status);
        }
    }

    fn explain_errexit(&mut self, nodes: &[Node]) {
        let [node] = nodes else { return };
        let cause = match &node.kind {
            Kind::Arithmetic(_) => "arithmetic whose result is 0 counts as a failure",
            Kind::Simple(words) => match words
                .iter()
                .find(|word| word.assignment.is_none())
                .and_then(|word| word.plain(self.script.text.as_str()))
            {
                Some("let") => "arithmetic whose result is 0 counts as a failure",
                Some("read") => "`read` fails when it meets the end of its input",
                _ => return,
            },
            _ => return,
        };
        let place = self.place(&node.span);
        let replacement = format!("{} || true", place.text());
        self.fault(FaultKind::EndsUnderErrexit(cause.into()), place, Some(replacement));
    }

    fn run_piped(&mut self, nodes: &[Node]) {
        let outer_input = self.state.input.clone();
        let mut failure = Status::SUCCESS;
        for (index, node) in nodes.iter().enumerate() {
            if index + 1 < nodes.len() {
                let output = self.collecting(|shell| shell.subshell(|shell| shell.run_node(node)));
                self.state.input = Some(output);
            } else {
                self.subshell(|shell| shell.run_node(node));
            }
            if self.state.status.truth() != Some(true) {
                failure = self.state.status;
            }
        }
        self.state.input = outer_input;
        if self.state.options.pipefail {
            self.state.status = failure;
        }
    }

    /// Gives what `run` prints.
    pub fn collecting(&mut self, run: impl FnOnce(&mut Self)) -> Text {
        let (outer, earlier) = (self.state.output.replace(Text::default()), self.jumps.len());
        run(self);
        self.jumps.iter_mut().skip(earlier).for_each(|jump| jump.output = outer.clone());
        std::mem::replace(&mut self.state.output, outer).unwrap_or_default()
    }

    /// Runs something whose variables and working folder do not last.
    pub fn subshell(&mut self, run: impl FnOnce(&mut Self)) {
        let (outer, earlier, here) = (self.copy_state(), self.jumps.len(), self.here.clone());
        self.within(Context { is_subshell: true, loops: 0, ..self.context }, run);
        self.land(earlier, &here, |_| Flow::Next);
        let State { status, input, output, written, .. } = std::mem::take(&mut self.state);
        self.state = State { status, input, output, written, ..outer };
    }

    pub fn run_node(&mut self, node: &Node) {
        if !self.goes_on() || !self.spend(1) {
            return;
        }
        self.here = self.place(&node.span);
        self.presumed = None;
        self.deeper(|shell| match &node.kind {
            Kind::Simple(words) => shell.run_simple(words, node),
            _ => shell.redirected(&node.redirects, |shell| shell.run_compound(node)),
        });
    }

    fn run_compound(&mut self, node: &Node) {
        let here = self.place(&node.span);
        match &node.kind {
            Kind::Simple(_) => {}
            Kind::Group(list) => self.run_list(list),
            Kind::Subshell(list) => self.subshell(|shell| shell.run_list(list)),
            Kind::If { arms, otherwise } => self.run_if(arms, otherwise, &here),
            Kind::Case { subject, arms } => {
                let subject = self.expand_text(&subject.parts);
                self.state.status = Status::SUCCESS;
                self.run_case(&subject, arms, &here, false);
            }
            Kind::For { name, words, is_menu, body } => self.run_for(name, words.as_deref(), *is_menu, body),
            Kind::Count { start, condition, step, body } => self.run_count(start, condition, step, body),
            Kind::While { condition, is_until, body } => self.run_while(condition, *is_until, body),
            Kind::Function { name, body } => {
                self.spend(self.state.functions.len() / 8);
                let function =
                    Function { body: body.clone(), script: self.script.clone(), is_exported: false };
                std::sync::Arc::make_mut(&mut self.state.functions).insert(name.clone(), function);
                self.state.status = Status::SUCCESS;
            }
            Kind::Arithmetic(parts) => {
                let expression = self.expand_quoted(parts);
                let truth = self.calculate(&expression).ok().map(|number| number != 0);
                self.set_test_status(truth);
            }
            Kind::Test(test) => {
                let truth = self.extended_test(test);
                self.set_test_status(truth);
            }
        }
    }

    pub fn set_test_status(&mut self, truth: Option<bool>) {
        if self.state.flow == Flow::Next {
            let status = Status::of(truth);
            self.state.status = if self.presumed.is_some() { status.presumed() } else { status };
        }
    }

    pub fn run_condition(&mut self, list: &List) -> Status {
        self.within(Context { is_condition: true, is_asked: true, ..self.context }, |shell| {
            shell.run_list(list)
        });
        self.state.status
    }

    fn run_if(&mut self, mut arms: &[(List, List)], otherwise: &List, at: &Place) {
        while let [(condition, body), rest @ ..] = arms {
            let status = self.run_condition(condition);
            if !matches!(status, Status::Known(1..)) {
                return self.branch(status, at, &mut |shell, is_true| {
                    if is_true { shell.run_list(body) } else { shell.run_if(rest, otherwise, at) }
                });
            }
            arms = rest;
        }
        if self.goes_on() {
            self.state.status = Status::SUCCESS;
            self.run_list(otherwise);
        }
    }

    /// `is_given` says that the subject, though left to the caller, has turned out to be needed.
    fn run_case(&mut self, subject: &Text, mut arms: &[CaseArm], at: &Place, is_given: bool) {
        if let Some(missing) =
            subject.left_to_caller().filter(|hole| hole.kind == HoleKind::Argument && !is_given)
        {
            self.presumed = Some(missing.clone());
            return self.branch(Status::Presumed(0), at, &mut |shell, is_absent| {
                let subject = if is_absent { Text::default() } else { subject.blurred(HoleKind::NotEmpty) };
                shell.run_case(&subject, arms, at, true);
            });
        }
        while let [arm, rest @ ..] = arms {
            let mut truth = Some(false);
            for pattern in &arm.patterns {
                match self.matches_pattern(subject, &pattern.parts) {
                    Some(false) => {}
                    other if truth != Some(true) => truth = other,
                    _ => {}
                }
            }
            if truth != Some(false) {
                return self.branch(Status::of(truth), at, &mut |shell, is_match| {
                    if is_match {
                        shell.run_arms(subject, arms, at)
                    } else {
                        shell.run_case(subject, rest, at, true)
                    }
                });
            }
            arms = rest;
        }
    }

    /// Runs the first arm and those that it falls into.
    fn run_arms(&mut self, subject: &Text, arms: &[CaseArm], at: &Place) {
        for (index, arm) in arms.iter().enumerate() {
            self.run_list(&arm.body);
            match arm.ending {
                Ending::ExitCase => return,
                Ending::UnconditionallyExecuteNextCaseItem => {}
                Ending::ContinueEvaluatingCases => {
                    return self.deeper(|shell| shell.run_case(subject, &arms[index + 1..], at, true));
                }
            }
        }
    }
}
