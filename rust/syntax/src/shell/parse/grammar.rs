//! Hands tokens to `brush-parser`'s grammar, and builds the tree from its answer.
//!
//! The grammar sees a stand-in for each word. The stand-in's position holds the number of the real token as its
//! index, and that of the token before as its line.

use std::sync::Arc;

use brush_parser::{ParseError, ParserOptions, SourcePosition, SourceSpan, ast};

use super::lexer::Token;
use super::tree::{CaseArm, Chain, Kind, List, Node, Pipeline, RawWord, Redirect, Test};
use crate::read::Span;

/// The commands that the tokens make, or the token that cannot stand where it does. `None` is the end.
pub fn read(text: &str, tokens: &[(Token, Span)]) -> Result<List, Option<Span>> {
    let builder = Builder { text, tokens };
    if tokens.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(node) = builder.lone_command() {
        let first = Pipeline { is_negated: false, nodes: vec![node] };
        return Ok(vec![Chain { first, rest: Vec::new(), is_background: false }]);
    }
    match brush_parser::parse_tokens(&builder.stand_ins(), &ParserOptions::default()) {
        Ok(program) => Ok(program.complete_commands.iter().flat_map(|list| builder.list(list)).collect()),
        // The grammar reports the stand-in after the one that it refuses.
        Err(ParseError::ParsingNear(position)) => Err(Some(tokens[position.line].1.clone())),
        Err(_) => Err(None),
    }
}

struct Builder<'a> {
    text: &'a str,
    tokens: &'a [(Token, Span)],
}

impl Builder<'_> {
    fn token(&self, number: usize) -> Option<&Token> {
        self.tokens.get(number).map(|(token, _)| token)
    }

    /// Most lines are one simple command, which needs no grammar.
    fn lone_command(&self) -> Option<Node> {
        let is_simple =
            self.tokens.iter().all(|(token, _)| matches!(token, Token::Word(_) | Token::Redirect(_)));
        is_simple.then(|| self.simple(0))
    }

    fn stand_ins(&self) -> Vec<brush_parser::Token> {
        let mut all = Vec::new();
        let end = Token::Operator("\n");
        for (number, token) in self.tokens.iter().map(|(token, _)| token).chain([&end]).enumerate() {
            let position =
                Arc::new(SourcePosition { index: number, line: number.saturating_sub(1), column: 0 });
            let place = SourceSpan { start: position.clone(), end: position };
            let word = |text: &str| brush_parser::Token::Word(text.into(), place.clone());
            let operator = |text: &str| brush_parser::Token::Operator(text.into(), place.clone());
            // Where the grammar keeps only a word's text, the text carries the number.
            let numbered = || word(&format!("#{number}"));
            let (before, after) = (self.token(number.wrapping_sub(1)), self.token(number + 1));
            match token {
                Token::Keyword("select") => all.push(word("for")),
                // Without a line break, the grammar takes `esac )` for a pattern and `( (` for arithmetic.
                Token::Keyword("esac") if matches!(after, Some(Token::Operator(")"))) => {
                    all.extend([word("esac"), operator("\n")]);
                }
                Token::Operator("(")
                    if matches!(after, Some(Token::Operator("("))) && !self.is_in_test(number) =>
                {
                    all.extend([operator("("), operator("\n")]);
                }
                Token::Keyword(keyword) => all.push(word(keyword)),
                Token::Operator(sign) => all.push(operator(sign)),
                Token::Redirect(_) => all.extend([operator(">"), word("-")]),
                Token::Arithmetic(_) if !matches!(before, Some(Token::Keyword("for"))) => {
                    all.extend([word("[["), word("-"), word("]]")]);
                }
                Token::TestWord(raw) => match raw.plain(self.text) {
                    Some(plain) if !self.follows_regex_sign(number) => all.push(word(plain)),
                    _ => all.push(numbered()),
                },
                Token::Word(_) | Token::Arithmetic(_) => all.push(word("-")),
            }
        }
        all
    }

    fn is_in_test(&self, number: usize) -> bool {
        let inner = self.tokens[number..].iter().find(|(token, _)| !matches!(token, Token::Operator("(")));
        matches!(inner, Some((Token::TestWord(_), _)))
    }

    fn follows_regex_sign(&self, number: usize) -> bool {
        matches!(self.token(number - 1), Some(Token::TestWord(sign)) if sign.plain(self.text) == Some("=~"))
    }

    fn number(word: &ast::Word) -> usize {
        let from_text = || word.value.split(' ').next()?.strip_prefix('#')?.parse().ok();
        word.loc.as_ref().map(|place| place.start.index).or_else(from_text).unwrap_or_default()
    }

    fn word_at(&self, number: usize) -> RawWord {
        match self.token(number) {
            Some(Token::Word(word) | Token::TestWord(word)) => word.clone(),
            _ => RawWord::default(),
        }
    }

    fn word(&self, word: &ast::Word) -> RawWord {
        self.word_at(Self::number(word))
    }

    fn text_at(&self, number: usize) -> &str {
        self.tokens.get(number).map_or("", |(_, span)| &self.text[span.clone()])
    }

    fn list(&self, list: &ast::CompoundList) -> List {
        let chain = |ast::CompoundListItem(chain, separator): &ast::CompoundListItem| Chain {
            first: self.pipeline(&chain.first),
            rest: (chain.additional.iter())
                .map(|next| match next {
                    ast::AndOr::And(pipeline) => (true, self.pipeline(pipeline)),
                    ast::AndOr::Or(pipeline) => (false, self.pipeline(pipeline)),
                })
                .collect(),
            is_background: matches!(separator, ast::SeparatorOperator::Async),
        };
        list.0.iter().map(chain).collect()
    }

    fn pipeline(&self, pipeline: &ast::Pipeline) -> Pipeline {
        Pipeline {
            is_negated: pipeline.bang,
            nodes: pipeline.seq.iter().map(|node| self.node(node)).collect(),
        }
    }

    fn redirect_number(redirect: &ast::IoRedirect) -> Option<usize> {
        match redirect {
            ast::IoRedirect::File(_, _, ast::IoFileRedirectTarget::Filename(word)) => {
                Some(Self::number(word))
            }
            _ => None,
        }
    }

    fn redirects(&self, list: Option<&ast::RedirectList>) -> Vec<Redirect> {
        let find = |redirect| match self.token(Self::redirect_number(redirect)?)? {
            Token::Redirect(redirect) => Some(redirect.clone()),
            _ => None,
        };
        list.into_iter().flat_map(|list| &list.0).filter_map(find).collect()
    }

    fn simple(&self, first: usize) -> Node {
        let (mut words, mut redirects) = (Vec::new(), Vec::new());
        let mut whole = self.tokens[first].1.clone();
        for (token, span) in &self.tokens[first..] {
            match token {
                Token::Word(word) => words.push(word.clone()),
                Token::Redirect(redirect) => redirects.push(redirect.clone()),
                _ => break,
            }
            whole.end = span.end;
        }
        Node { kind: Kind::Simple(words), redirects, span: whole }
    }

    fn node(&self, command: &ast::Command) -> Node {
        let node =
            |kind, number: usize, redirects| Node { kind, redirects, span: self.tokens[number].1.clone() };
        match command {
            ast::Command::Simple(simple) => {
                let redirect =
                    simple.prefix.iter().flat_map(|prefix| &prefix.0).find_map(|item| match item {
                        ast::CommandPrefixOrSuffixItem::IoRedirect(redirect) => {
                            Self::redirect_number(redirect)
                        }
                        _ => None,
                    });
                self.simple(redirect.or(simple.word_or_name.as_ref().map(Self::number)).unwrap_or_default())
            }
            ast::Command::Compound(compound, redirects) => self.compound(compound, redirects.as_ref()),
            ast::Command::Function(function) => {
                let number = Self::number(&function.fname);
                let body = Arc::new(self.compound(&function.body.0, function.body.1.as_ref()));
                node(Kind::Function { name: self.text_at(number).into(), body }, number, Vec::new())
            }
            ast::Command::ExtendedTest(test, redirects) => {
                let number = test.loc.start.index;
                let kind = match self.token(number) {
                    Some(Token::Arithmetic(sections)) => Kind::Arithmetic(sections.concat()),
                    _ => Kind::Test(self.test(&test.expr)),
                };
                node(kind, number, self.redirects(redirects.as_ref()))
            }
        }
    }

    fn compound(&self, compound: &ast::CompoundCommand, redirects: Option<&ast::RedirectList>) -> Node {
        use ast::CompoundCommand as Brush;
        let (kind, place) = match compound {
            Brush::BraceGroup(group) => (Kind::Group(self.list(&group.list)), &group.loc),
            Brush::Subshell(group) => (Kind::Subshell(self.list(&group.list)), &group.loc),
            Brush::IfClause(clause) => (self.conditional(clause), &clause.loc),
            Brush::ForClause(clause) => (self.for_loop(clause), &clause.loc),
            Brush::WhileClause(clause) | Brush::UntilClause(clause) => {
                let is_until = matches!(compound, Brush::UntilClause(_));
                (
                    Kind::While {
                        condition: self.list(&clause.0),
                        is_until,
                        body: self.list(&clause.1.list),
                    },
                    &clause.2,
                )
            }
            Brush::CaseClause(clause) => {
                let arm = |item: &ast::CaseItem| CaseArm {
                    patterns: item.patterns.iter().map(|word| self.word(word)).collect(),
                    body: item.cmd.as_ref().map(|list| self.list(list)).unwrap_or_default(),
                    ending: item.post_action.clone(),
                };
                let arms = clause.cases.iter().map(arm).collect();
                (Kind::Case { subject: self.word(&clause.value), arms }, &clause.loc)
            }
            // The stand-ins do not spell these three.
            Brush::Arithmetic(ast::ArithmeticCommand { loc, .. })
            | Brush::ArithmeticForClause(ast::ArithmeticForClauseCommand { loc, .. })
            | Brush::Coprocess(ast::CoprocessCommand { loc, .. }) => (Kind::Group(Vec::new()), loc),
        };
        Node { kind, redirects: self.redirects(redirects), span: self.tokens[place.start.index].1.clone() }
    }

    fn conditional(&self, clause: &ast::IfClauseCommand) -> Kind {
        let mut arms = vec![(self.list(&clause.condition), self.list(&clause.then))];
        let mut otherwise = Vec::new();
        for arm in clause.elses.iter().flatten() {
            match &arm.condition {
                Some(condition) => arms.push((self.list(condition), self.list(&arm.body))),
                None => otherwise = self.list(&arm.body),
            }
        }
        Kind::If { arms, otherwise }
    }

    fn for_loop(&self, clause: &ast::ForClauseCommand) -> Kind {
        let number = clause.loc.start.index;
        let body = self.list(&clause.body.list);
        if let Some(Token::Arithmetic(sections)) = self.token(number + 1) {
            let section = |index: usize| sections.get(index).cloned().unwrap_or_default();
            return Kind::Count { start: section(0), condition: section(1), step: section(2), body };
        }
        let words = matches!(self.token(number + 2), Some(Token::Keyword("in"))) || clause.values.is_some();
        let words = words.then(|| clause.values.iter().flatten().map(|word| self.word(word)).collect());
        Kind::For {
            name: self.text_at(number + 1).into(),
            words,
            is_menu: self.text_at(number) == "select",
            body,
        }
    }

    fn test(&self, test: &ast::ExtendedTestExpr) -> Test {
        use ast::ExtendedTestExpr as Brush;
        let boxed = |test| Box::new(self.test(test));
        match test {
            Brush::And(left, right) => Test::And(boxed(left), boxed(right)),
            Brush::Or(left, right) => Test::Or(boxed(left), boxed(right)),
            Brush::Not(inner) => Test::Not(boxed(inner)),
            Brush::Parenthesized(inner) => self.test(inner),
            Brush::UnaryTest(operator, word) => Test::Unary(operator.to_string().into(), self.word(word)),
            Brush::BinaryTest(_, left, right) => {
                Test::Binary(self.word(left), self.text_at(Self::number(left) + 1).into(), self.word(right))
            }
        }
    }
}
