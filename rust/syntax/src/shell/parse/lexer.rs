//! Cuts a script into keywords, operators, redirections and words.

use std::sync::{Arc, OnceLock};

use super::tree::{List, Part, RawWord, Redirect};
use super::words::Quoting;
use super::{Failure, grammar, placeholder_at};
use crate::limits::{SCRIPT_EXPRESSION_BYTES, SCRIPT_NESTING, SCRIPT_STEPS};
use crate::read::Span;

pub type Lexed<T> = Result<T, Failure>;

const OPERATORS: [&str; 11] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")"];
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "&>>", "<<", "<&", "<>", ">>", ">&", ">|", "&>", "<", ">"];
const KEYWORDS: [&str; 20] = [
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case", "esac",
    "in", "{", "}", "!", "[[", "function", "time",
];

#[derive(Debug)]
pub enum Token {
    Keyword(&'static str),
    Operator(&'static str),
    Word(RawWord),
    /// A word inside `[[ ]]`, which may be one of its operators.
    TestWord(RawWord),
    Redirect(Redirect),
    /// `((...))`, cut at each `;`.
    Arithmetic(Vec<Vec<Part>>),
}

/// What the next word can be.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Command,
    Argument,
    FunctionName,
    LoopName,
    CaseSubject,
    /// `in`, or `do` after the name of a loop.
    In,
    Pattern,
}

/// The tokens so far of one top-level line, or of one substitution.
struct Line {
    tokens: Vec<(Token, Span)>,
    /// Each block that is open, with its first word.
    open: Vec<(&'static str, Span)>,
    next: Next,
}

struct PendingDocument {
    end_mark: String,
    is_quoted: bool,
    strips_tabs: bool,
    parts: Arc<OnceLock<Vec<Part>>>,
}

pub struct Lexer<'a> {
    pub text: &'a str,
    pub at: usize,
    /// Where the text ends for now. It is earlier inside arithmetic and here-documents.
    pub end: usize,
    pub carriage_return: Option<usize>,
    /// The script has something that Bash may accept and the grammar does not, such as an alias.
    pub has_rare_syntax: bool,
    depth: usize,
    grammar_steps: usize,
    documents: Vec<PendingDocument>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            end: text.len(),
            carriage_return: None,
            has_rare_syntax: false,
            depth: 0,
            grammar_steps: 0,
            documents: Vec::new(),
        }
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.at..self.end).unwrap_or_default()
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().bytes().next()
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        let is_there = self.rest().starts_with(expected);
        if is_there {
            self.at += expected.len();
        }
        is_there
    }

    /// Reads something that stands one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        self.descend()?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn descend(&mut self) -> Lexed<()> {
        self.depth += 1;
        if self.depth > SCRIPT_NESTING { Err(self.too_deep()) } else { Ok(()) }
    }

    fn too_deep(&self) -> Failure {
        Failure::limit(self.at, "the script is nested too deeply to be read".into())
    }

    /// Skips blanks, continuations and a comment.
    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some(b'#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    /// Reads one top-level line with all the blocks that it opens, or, after the `opener` of a substitution, all
    /// up to its closing bracket.
    pub fn commands(&mut self, opener: Option<Span>) -> Lexed<List> {
        let mut line = Line { tokens: Vec::new(), open: Vec::new(), next: Next::Command };
        loop {
            self.skip_blanks();
            let start = self.at;
            if self.peek().is_none() {
                match opener {
                    Some(opener) => return Err(self.unclosed(opener)),
                    None => break,
                }
            } else if self.eat("\n") {
                self.read_documents()?;
                if opener.is_none() && line.is_complete() {
                    break;
                }
                if !matches!(line.tokens.last(), Some((Token::Operator("\n"), _))) {
                    line.tokens.push((Token::Operator("\n"), start..start + 1));
                }
                if line.next == Next::Argument {
                    line.next = Next::Command;
                }
            } else if opener.is_some() && line.open.is_empty() && self.eat(")") {
                break;
            } else {
                self.token(&mut line)?;
                // The grammar may read the last arm of a `case` twice, and so each `case` inside it.
                let cases = line.open.iter().filter(|(word, _)| *word == "case").count();
                self.grammar_steps += 1 << cases.min(24);
                if self.grammar_steps > SCRIPT_STEPS {
                    return Err(self.too_deep());
                }
            }
        }
        self.depth -= line.open.len();
        grammar::read(self.text, &line.tokens).map_err(|token| match (token, line.open.pop()) {
            (Some(span), _) => {
                let found = self.text[span.clone()].lines().next().filter(|text| !text.is_empty());
                let found = found.map_or("the end of the line".into(), |text| format!("`{text}`"));
                Failure::syntax(span, format!("{found} cannot stand here"))
            }
            (None, Some((_, span))) => self.unclosed(span),
            (None, None) => {
                let span = line.tokens.last().map_or(0..0, |(_, span)| span.clone());
                Failure::syntax(span, "the command is not complete")
            }
        })
    }

    pub fn unclosed(&self, opener: Span) -> Failure {
        let cause = format!("this {} is never closed", &self.text[opener.clone()]);
        Failure::syntax(opener, cause)
    }

    fn token(&mut self, line: &mut Line) -> Lexed<()> {
        let start = self.at;
        if matches!(line.next, Next::Command | Next::LoopName)
            && let Some(parts) = self.arithmetic(b";")?
        {
            self.has_rare_syntax |= line.awaits_function_body();
            line.next = if line.next == Next::LoopName { Next::In } else { Next::Command };
            line.tokens.push((Token::Arithmetic(parts), start..self.at));
        } else if let Some(redirect) = self.redirect()? {
            line.next = Next::Argument;
            line.tokens.push((Token::Redirect(redirect), start..self.at));
        } else if let Some(operator) = OPERATORS.into_iter().find(|operator| self.eat(operator)) {
            self.operator(line, operator, start..self.at)?;
        } else if line.next == Next::Command && self.rest().starts_with("!(") {
            self.at += 1;
            line.tokens.push((Token::Keyword("!"), start..self.at));
        } else {
            let word = self.word()?;
            let plain = word.plain(self.text).unwrap_or_default();
            let keyword = KEYWORDS.into_iter().find(|keyword| *keyword == plain);
            match (line.next, keyword) {
                (Next::Command | Next::In, Some(keyword)) => return self.keyword(line, keyword, word.span),
                (Next::Pattern, Some("esac"))
                    if !matches!(line.tokens.last(), Some((Token::Operator("|"), _))) =>
                {
                    return self.keyword(line, "esac", word.span);
                }
                (Next::Command, _) => {
                    self.has_rare_syntax |= matches!(plain, "alias" | "coproc");
                    line.next = Next::Argument;
                }
                (Next::FunctionName, _) => line.next = Next::Command,
                (Next::LoopName | Next::CaseSubject, _) => line.next = Next::In,
                _ => {}
            }
            let span = word.span.clone();
            line.tokens.push((Token::Word(word), span));
        }
        Ok(())
    }

    fn operator(&mut self, line: &mut Line, operator: &'static str, span: Span) -> Lexed<()> {
        let was_pattern = line.next == Next::Pattern;
        line.next = match operator {
            "(" if was_pattern => return Ok(()),
            "|" if was_pattern => Next::Pattern,
            ";;" | ";&" | ";;&" => Next::Pattern,
            _ => Next::Command,
        };
        match operator {
            "(" => self.open(line, "(", &span)?,
            ")" if !was_pattern => self.close(line, "("),
            _ => {}
        }
        line.tokens.push((Token::Operator(operator), span));
        Ok(())
    }

    fn keyword(&mut self, line: &mut Line, keyword: &'static str, span: Span) -> Lexed<()> {
        let innermost = line.open.last().map_or("", |(word, _)| word);
        line.next = match keyword {
            "for" | "select" => Next::LoopName,
            "case" => Next::CaseSubject,
            "function" => Next::FunctionName,
            "in" if innermost == "case" => Next::Pattern,
            "in" => Next::Argument,
            _ => Next::Command,
        };
        self.has_rare_syntax |=
            (keyword == "{" && innermost == "for") || (keyword == "[[" && line.awaits_function_body());
        match keyword {
            "if" | "for" | "select" | "while" | "until" | "case" | "{" => self.open(line, keyword, &span)?,
            "do" if matches!(innermost, "for" | "select" | "while" | "until") => {
                line.open.last_mut().into_iter().for_each(|(word, _)| *word = "do");
            }
            "fi" => self.close(line, "if"),
            "done" => self.close(line, "do"),
            "esac" => self.close(line, "case"),
            "}" => self.close(line, "{"),
            "time" => {
                self.skip_blanks();
                self.eat("-p ");
                return Ok(());
            }
            _ => {}
        }
        line.tokens.push((Token::Keyword(keyword), span.clone()));
        if keyword == "[[" { self.test(line, span) } else { Ok(()) }
    }

    fn open(&mut self, line: &mut Line, word: &'static str, span: &Span) -> Lexed<()> {
        line.open.push((word, span.clone()));
        self.descend()
    }

    fn close(&mut self, line: &mut Line, opener: &str) {
        if line.open.pop_if(|(word, _)| *word == opener).is_some() {
            self.depth -= 1;
        }
    }

    /// Reads the rest of a `[[ ]]`.
    fn test(&mut self, line: &mut Line, opener: Span) -> Lexed<()> {
        let mut expects_regex = false;
        for _ in 0..SCRIPT_EXPRESSION_BYTES / 4 {
            self.skip_blanks();
            let start = self.at;
            let mut operators = ["\n", "&&", "||", "(", ")", "<", ">"].into_iter().filter(|_| !expects_regex);
            let token = match operators.find(|operator| self.eat(operator)) {
                Some("\n") => continue,
                Some(operator) => Token::Operator(operator),
                None => {
                    let word = if expects_regex { self.regex_word()? } else { self.word()? };
                    let plain = word.plain(self.text);
                    expects_regex = plain == Some("=~");
                    match plain {
                        _ if self.at == start => return Err(self.unclosed(opener)),
                        Some("]]") => {
                            line.tokens.push((Token::Keyword("]]"), word.span));
                            return Ok(());
                        }
                        _ => Token::TestWord(word),
                    }
                }
            };
            line.tokens.push((token, start..self.at));
        }
        Err(Failure::limit(opener.start, "the test is too long to be read".into()))
    }

    fn redirect(&mut self) -> Lexed<Option<Redirect>> {
        let (start, rest) = (self.at, self.rest());
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &rest[..rest.len() - after_number.len()];
        let operator = REDIRECTIONS.into_iter().find(|operator| after_number.starts_with(operator));
        let is_process = after_number.starts_with("<(") || after_number.starts_with(">(");
        let Some(operator) =
            operator.filter(|sign| !is_process && (digits.is_empty() || !sign.starts_with('&')))
        else {
            return Ok(None);
        };
        self.at += digits.len() + operator.len();
        self.skip_blanks();
        let target = self.word()?;
        if target.span.is_empty() {
            let placeholder = self.text[..start].rfind('<').and_then(|at| placeholder_at(self.text, at));
            if let Some(span) = placeholder.filter(|span| span.end == start + 1) {
                let cause = format!("the placeholder {} is not filled in", &self.text[span.clone()]);
                return Err(Failure::syntax(span, cause));
            }
            return Err(Failure::syntax(
                start..start + digits.len() + operator.len(),
                format!("no file follows `{operator}`"),
            ));
        }
        let document = matches!(operator, "<<" | "<<-").then(|| {
            let mark = &self.text[target.span.clone()];
            let parts = Arc::new(OnceLock::new());
            self.documents.push(PendingDocument {
                end_mark: mark.replace(['\'', '"', '\\'], ""),
                is_quoted: mark.contains(['\'', '"', '\\']),
                strips_tabs: operator == "<<-",
                parts: Arc::clone(&parts),
            });
            parts
        });
        Ok(Some(Redirect { descriptor: digits.parse().ok(), operator, target, document }))
    }

    /// Reads the here-documents that the line before has announced.
    pub fn read_documents(&mut self) -> Lexed<()> {
        for document in std::mem::take(&mut self.documents) {
            let (start, mut end, mut after) = (self.at, self.end, self.end);
            let mut lines = Vec::new();
            for line in self.rest().split_inclusive('\n') {
                let kept = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
                let (line_start, kept_start) = (self.at, self.at + line.len() - kept.len());
                self.at += line.len();
                match kept.strip_prefix(&document.end_mark) {
                    Some("" | "\n") => (end, after) = (line_start, self.at),
                    // Bash lets `EOF)` end both the document and the substitution around it.
                    Some(rest) if rest.starts_with(')') && self.depth > 0 => {
                        (end, after) = (line_start, kept_start + document.end_mark.len());
                    }
                    _ => {
                        lines.push(Part::Quoted(kept_start..self.at));
                        continue;
                    }
                }
                break;
            }
            if !document.is_quoted {
                self.at = start;
                let quoting = Quoting::Document { strips_tabs: document.strips_tabs };
                lines = match self.up_to(end, |lexer| lexer.parts(quoting, &mut |_| false)) {
                    // Bash meets a mistake in a document only on expanding it, and goes on with the script.
                    Err(failure) if failure.is_syntax_error => vec![self.unfollowed(start..end)],
                    parts => parts?,
                };
            }
            self.at = after;
            document.parts.get_or_init(|| lines);
        }
        Ok(())
    }

    /// Reads as if the text stopped at `end`.
    pub fn up_to<T>(&mut self, end: usize, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        let (outer_end, outer_depth) = (std::mem::replace(&mut self.end, end), self.depth);
        let result = read(self);
        (self.end, self.depth) = (outer_end, outer_depth);
        result
    }
}

impl Line {
    fn is_complete(&self) -> bool {
        let last = self.tokens.iter().rev().find(|(token, _)| !matches!(token, Token::Operator("\n")));
        let goes_on = matches!(last, Some((Token::Operator("&&" | "||" | "|" | "|&"), _)));
        self.open.is_empty() && !goes_on && !self.awaits_function_body()
    }

    fn awaits_function_body(&self) -> bool {
        let mut tokens = self.tokens.iter().rev().map(|(token, _)| token);
        matches!(
            (tokens.find(|token| !matches!(token, Token::Operator("\n"))), tokens.next()),
            (Some(Token::Operator(")")), Some(Token::Operator("(")))
                | (Some(_), Some(Token::Keyword("function")))
        )
    }
}
