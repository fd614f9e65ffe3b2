//! From a word as it is written to the arguments that it becomes, as far as that can be known.

use brush_parser::word::{
    BraceExpressionMember, BraceExpressionOrText, Parameter, ParameterExpr, SpecialParameter,
    TildeExpr, WordPiece, WordPieceWithSource,
};

use crate::{
    arguments::{Arguments, listed},
    parse::{self, TOO_COMPLEX},
    walk::Walk,
    words::{HOLE, Word},
};

const MAX_ALTERNATIVES: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;

/// The arguments that one written word has given so far. The last is still growing, if it has begun.
#[derive(Default)]
struct Fields(Vec<Word>, Option<Word>);

impl Fields {
    fn push(&mut self, text: &str, is_glob: bool) {
        let word = self.1.get_or_insert_default();
        word.text.push_str(text);
        word.is_glob |= is_glob;
    }

    /// Outside quotes, a value is split at white space and may be a pattern.
    fn push_value(&mut self, value: &Word, is_quoted: bool) {
        if is_quoted || value.is_glob {
            return self.push(&value.text, value.is_glob);
        }
        for (at, part) in value.text.split([' ', '\t', '\n']).enumerate() {
            if at > 0 {
                self.0.extend(self.1.take());
            }
            if !part.is_empty() {
                self.push(part, has_glob(part));
            }
        }
    }

    fn finish(mut self) -> Vec<Word> {
        self.0.extend(self.1);
        self.0
    }
}

impl Walk<'_> {
    /// Also walks the commands that are substituted into it.
    pub(crate) fn expand(&mut self, written: &str) -> Vec<Word> {
        let spellings = parse::braces(written).and_then(|found| match found {
            Some(parts) => alternatives(&parts).ok_or(TOO_COMPLEX),
            None => Ok(vec![written.into()]),
        });
        let spellings = spellings.inspect_err(|doubt| self.doubt(doubt)).unwrap_or_default();
        spellings
            .iter()
            .flat_map(|spelling| self.fields(spelling, parse::pieces(spelling), false))
            .collect()
    }

    /// As the value of an assignment is: one word, whatever is in it.
    pub(crate) fn expand_whole(&mut self, written: &str) -> Word {
        self.fields(written, parse::pieces(written), true).pop().unwrap_or_default()
    }

    /// As a here-document is.
    pub(crate) fn expand_text(&mut self, text: &str) -> Word {
        if !text.contains(['$', '`']) {
            return text.into();
        }
        self.fields(text, parse::expansions(text), true).pop().unwrap_or_default()
    }

    fn fields(
        &mut self,
        source: &str,
        pieces: parse::Parsed<Vec<WordPieceWithSource>>,
        is_quoted: bool,
    ) -> Vec<Word> {
        let mut fields = Fields::default();
        match pieces {
            Ok(pieces) => {
                for piece in &pieces {
                    self.piece(source, piece, is_quoted, &mut fields);
                }
            }
            Err(doubt) => {
                self.doubt(doubt);
                fields.push_value(&Word::hole(), true);
            }
        }
        fields.finish()
    }

    fn piece(
        &mut self,
        source: &str,
        piece: &WordPieceWithSource,
        is_quoted: bool,
        fields: &mut Fields,
    ) {
        let value = match &piece.piece {
            WordPiece::Text(text) => return fields.push(text, !is_quoted && has_glob(text)),
            WordPiece::SingleQuotedText(text) => return fields.push(text, false),
            WordPiece::EscapeSequence(escape) => {
                return fields.push(escape[1..].trim_matches('\n'), false);
            }
            WordPiece::AnsiCQuotedText(text) => {
                let text = text.replace(r"\n", "\n").replace(r"\t", "\t");
                return fields.push_value(
                    &if text.contains('\\') { Word::hole() } else { text.into() },
                    true,
                );
            }
            WordPiece::DoubleQuotedSequence(inner)
            | WordPiece::GettextDoubleQuotedSequence(inner) => {
                fields.push("", false);
                for piece in inner {
                    self.piece(source, piece, true, fields);
                }
                return;
            }
            WordPiece::TildeExpansion(tilde) => {
                let folder =
                    matches!(tilde, TildeExpr::Home).then(|| self.variable("HOME")).flatten();
                return fields.push_value(&folder.unwrap_or_else(Word::hole), true);
            }
            WordPiece::CommandSubstitution(line) => self.substitute(line),
            WordPiece::BackquotedCommandSubstitution(line) => {
                self.substitute(&line.replace("\\`", "`"))
            }
            WordPiece::ArithmeticExpression(expression) => {
                self.nested(|walk| drop(walk.expand_text(&expression.value)));
                Some(self.guess())
            }
            WordPiece::ParameterExpansion(expression) => {
                // A default, a pattern or an index may hold a command too.
                let inner = source.get(piece.start_index + 1..piece.end_index).unwrap_or_default();
                self.nested(|walk| drop(walk.expand_text(inner)));
                self.parameter(expression)
            }
        };
        // With another `IFS`, there is no telling where a value would be split.
        let value = value.filter(|value| {
            value.text.len() <= MAX_VALUE_BYTES
                && (is_quoted || !self.state.variables.contains_key("IFS"))
        });
        fields.push_value(&value.unwrap_or_else(Word::hole), is_quoted);
    }

    fn parameter(&self, expression: &ParameterExpr) -> Option<Word> {
        use SpecialParameter::{LastBackgroundProcessId, LastExitStatus, ProcessId};
        match expression {
            ParameterExpr::Parameter {
                parameter: Parameter::Special(ProcessId | LastExitStatus | LastBackgroundProcessId),
                indirect: false,
            } => Some(self.guess()),
            ParameterExpr::Parameter { parameter: Parameter::Named(name), indirect: false } => {
                self.variable(name)
            }
            ParameterExpr::UseDefaultValues {
                parameter: Parameter::Named(name),
                indirect: false,
                ..
            } => self.variable(name).filter(|value| !value.text.is_empty()),
            _ => None,
        }
    }

    /// Only what the line itself sets, and the folders that say where it runs. The rest of the
    /// environment may hold secrets, which would end up in dialogs and in the session.
    fn variable(&self, name: &str) -> Option<Word> {
        match (self.state.variables.get(name), name) {
            (Some(value), _) => Some(value.clone()),
            (None, "HOME") => self.place.home.map(Into::into),
            (None, "TMPDIR") => Some(self.place.temp.into()),
            (None, "PWD") => self.state.folder().map(Into::into),
            (None, "RANDOM") => Some(self.guess()),
            (None, _) => None,
        }
    }

    /// Walks the line, and returns what it prints if it is one of the few where that is plain.
    fn substitute(&mut self, line: &str) -> Option<Word> {
        let before = self.steps.len();
        self.apart(|walk| walk.line(line));
        let [step] = &self.steps[before..] else { return None };
        if step.is_disguised {
            return None;
        }
        let words: Vec<_> = step.words.iter().map(Word::known).collect::<Option<_>>()?;
        match words[..] {
            ["pwd"] => self.variable("PWD"),
            ["git", "rev-parse", "--show-toplevel"]
                if step.cwd.as_deref() == Some(self.place.cwd) =>
            {
                Some(self.place.project.into())
            }
            ["date", ..]
                if words.iter().all(|word| {
                    !word.contains(['/', ' ']) && !word.starts_with("+-") && !word.contains("..")
                }) =>
            {
                Some(self.guess())
            }
            ["nproc" | "seq" | "id", ..] => Some(self.guess()),
            // It is not known, but it is no option.
            ["git", "branch", "--show-current"]
            | ["git", "rev-parse" | "describe" | "merge-base" | "symbolic-ref", ..]
                if words[2..].iter().all(|word| {
                    !word.starts_with('-')
                        || listed(
                            "--abbrev-ref --short --tags --always --verify --show-current",
                            word,
                        )
                }) =>
            {
                Some(format!("ref{HOLE}").into())
            }
            ["mktemp", ..] => {
                let arguments = Arguments::parse("mktemp", &step.words[1..]);
                let is_in_temp = !arguments.has("-p --tmpdir")
                    && (arguments.operands().is_empty() || arguments.has("-t"));
                if !is_in_temp {
                    return None;
                }
                self.variable("TMPDIR").map(|temp| format!("{}/tmp.new", temp.text).into())
            }
            _ => None,
        }
    }
}

fn has_glob(text: &str) -> bool {
    text.contains(['*', '?'])
        || text.find('[').is_some_and(|at| text[at..].contains(']'))
        || text.contains('(')
}

/// What `a{b,c}` stands for, or `None` if that is too much. Of a run of numbers, the first will do.
fn alternatives(parts: &[BraceExpressionOrText]) -> Option<Vec<String>> {
    parts.iter().try_fold(vec![String::new()], |heads, part| {
        let member = |member: &BraceExpressionMember| match member {
            BraceExpressionMember::NumberSequence { start, .. } => Some(vec![start.to_string()]),
            BraceExpressionMember::CharSequence { start, end, .. } => Some(
                (*start.min(end)..=*start.max(end))
                    .filter(char::is_ascii_alphabetic)
                    .map(Into::into)
                    .collect(),
            ),
            BraceExpressionMember::Child(parts) => alternatives(parts),
        };
        let tails = match part {
            BraceExpressionOrText::Text(text) => vec![text.clone()],
            BraceExpressionOrText::Expr(members) => {
                members.iter().map(member).collect::<Option<Vec<_>>>()?.concat()
            }
        };
        let all =
            heads.iter().flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}")));
        (heads.len() * tails.len() <= MAX_ALTERNATIVES).then(|| all.collect())
    })
}
