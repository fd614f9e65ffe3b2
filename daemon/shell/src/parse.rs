//! The parser, behind limits. It recurses and backtracks, so deep nesting would otherwise overflow
//! its stack or keep it busy for hours. It also panics on some text, such as a huge number.

use std::panic::{UnwindSafe, catch_unwind};

use brush_parser::{
    ParserOptions, Token,
    ast::Program,
    parse_tokens, uncached_tokenize_str,
    word::{self, BraceExpressionOrText, WordPieceWithSource},
};

use crate::here_documents::{self, is_early_end};

/// Only what is used of it is ever memory.
pub const STACK_BYTES: usize = 256 << 20;
const MAX_TOKENS: usize = 10_000;
const MAX_EXPANSIONS: usize = 1000;
const MAX_MESSAGES: usize = 8;
const MAX_NESTING: usize = 12;
/// Of brackets within one word.
const MAX_WORD_NESTING: usize = 6;

pub(crate) type Parsed<T> = Result<T, &'static str>;

const UNREADABLE: &str = "cannot be parsed";
pub(crate) const TOO_COMPLEX: &str = "is too long or too deeply nested to check";

pub(crate) fn program(text: &str) -> Parsed<Program> {
    if ["$(", "${", "$["].iter().map(|opener| text.matches(opener).count()).sum::<usize>()
        > MAX_EXPANSIONS
    {
        return Err(TOO_COMPLEX);
    }
    let tokens = tokenize(&without_messages(text))?;
    if tokens.len() > MAX_TOKENS || nesting(&tokens) > MAX_NESTING {
        return Err(TOO_COMPLEX);
    }
    if tokens.iter().map(Token::to_str).any(is_deep_index) {
        return Err(TOO_COMPLEX);
    }
    contained(|| parse_tokens(&tokens, &options()))
}

pub(crate) fn pieces(word: &str) -> Parsed<Vec<WordPieceWithSource>> {
    let word = shallow(word)?;
    contained(|| word::parse(word, &options()))
}

/// For text in which quotes are ordinary characters, and expansions still work.
pub(crate) fn expansions(text: &str) -> Parsed<Vec<WordPieceWithSource>> {
    let text = shallow(text)?;
    contained(|| word::parse_heredoc(text, &options()))
}

pub(crate) fn braces(word: &str) -> Parsed<Option<Vec<BraceExpressionOrText>>> {
    let is_all_quoted = |quote: char| {
        word.len() > 1 && word.starts_with(quote) && word[1..].find(quote) == Some(word.len() - 2)
    };
    if !word.contains('{')
        || !word.contains(',') && !word.contains("..")
        || is_all_quoted('\'')
        || is_all_quoted('"')
    {
        return Ok(None);
    }
    if depth(word) > MAX_WORD_NESTING {
        return Err(TOO_COMPLEX);
    }
    contained(|| word::parse_brace_expansions(word, &options()))
}

/// The parser counts the brackets and quotes in the text of `"$(cat <<'EOF' … EOF)"`, which is how
/// commit messages are usually given. That text is data, so it is taken out.
fn without_messages(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    for _ in 0..MAX_MESSAGES {
        let Some((before, after)) = rest.split_once("\"$(cat <<'") else { break };
        let tokens = tokenize(&format!("{kept}{before}x")).unwrap_or_default();
        let last_word = tokens.iter().map(Token::to_str).rfind(|token| *token != "\n");
        let is_outside_quotes = last_word.is_some_and(|word| word.ends_with('x'))
            && !before.rsplit('\n').next().is_some_and(|line| line.contains(['#', '\\']));
        if !is_outside_quotes {
            break;
        }
        let end = after.split_once("'\n").and_then(|(tag, body)| {
            body.split_once(&format!("\n{tag}\n")).filter(|(body, _)| {
                body.lines().all(|line| line != tag && !is_early_end(line, tag))
            })
        });
        let Some((_, tail)) = end else { break };
        kept.extend([before, "\"$(cat <<'EOF'\ntext\nEOF\n"]);
        rest = tail;
    }
    kept + rest
}

fn tokenize(text: &str) -> Parsed<Vec<Token>> {
    // The tokenizer fills all memory if the text ends on the line of `<<''`. A backslash may take one break.
    let text = &if text.contains("<<") { format!("{text}\n\n") } else { text.into() };
    let tokens = contained(|| uncached_tokenize_str(text, &options().tokenizer_options()))?;
    here_documents::mended(tokens, text).ok_or(UNREADABLE)
}

/// The parser tries each word as an assignment, and so reads the index in `name[…`.
fn is_deep_index(word: &str) -> bool {
    let rest = word.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
    rest.len() < word.len() && rest.starts_with('[') && depth(rest) > MAX_WORD_NESTING
}

/// Every call to the parser goes through this.
fn contained<T, E>(parse: impl FnOnce() -> Result<T, E> + UnwindSafe) -> Parsed<T> {
    match catch_unwind(parse) {
        Ok(Ok(parsed)) => Ok(parsed),
        Ok(Err(_)) | Err(_) => Err(UNREADABLE),
    }
}

fn options() -> ParserOptions {
    ParserOptions::default()
}

/// Brackets cost the parser nothing before the first expansion.
fn shallow(word: &str) -> Parsed<&str> {
    let first = ["$(", "${", "$["].iter().filter_map(|opener| word.find(opener)).min();
    let is_all_literal =
        word.starts_with('\'') && word[1..].find('\'') == Some(word.len().saturating_sub(2));
    match first {
        Some(at) if !is_all_literal && depth(&word[at..]) > MAX_WORD_NESTING => Err(TOO_COMPLEX),
        _ => Ok(word),
    }
}

/// Only its own kind closes a bracket, as the parser reads on after the `}` in `${a[}`. An index left
/// open is what takes it longest, so a `]` that may be quoted does not count.
fn depth(text: &str) -> usize {
    let mut open = Vec::new();
    deepest(text.bytes().enumerate().map(|(at, byte)| {
        let start = open.last().copied().unwrap_or(at);
        let inside = text.get(start..at).unwrap_or_default();
        let closes = match byte {
            b')' => inside.starts_with('('),
            b'}' => inside.starts_with('{'),
            b']' => {
                inside.starts_with('[') && !(may_be_index(text, start) && may_quote_next(inside))
            }
            _ => false,
        };
        let opens = b"({[".contains(&byte);
        if opens {
            open.push(at);
        } else if closes {
            open.pop();
        }
        (opens, closes)
    }))
}

/// Whether the bracket at `start` follows a name, as the class in `"([^"]*)"` does not.
fn may_be_index(text: &str, start: usize) -> bool {
    let before = text.as_bytes()[..start].last();
    before.is_none_or(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte))
}

fn may_quote_next(text: &str) -> bool {
    text.ends_with('\\')
        || ['\'', '"', '`'].iter().any(|&quote| text.matches(quote).count() % 2 == 1)
}

/// Only a word where a command could start is a keyword, so `echo done` closes nothing.
fn nesting(tokens: &[Token]) -> usize {
    let mut at_start = true;
    deepest(tokens.iter().map(|token| {
        let text = token.to_str();
        let is_operator = matches!(token, Token::Operator(..));
        let opens = matches!(
            text,
            "(" | "{" | "if" | "while" | "until" | "for" | "select" | "case" | "coproc"
        );
        let closes = text == ")" || matches!(text, "}" | "fi" | "done" | "esac") && at_start;
        let counts = is_operator || at_start || text == "{";
        at_start = is_operator
            || at_start
                && (opens
                    || closes
                    || matches!(text, "then" | "do" | "else" | "elif" | "!" | "time"));
        (opens && counts, closes)
    }))
}

/// From whether each thing opens a level, and whether it closes one.
fn deepest(steps: impl Iterator<Item = (bool, bool)>) -> usize {
    let levels = steps.scan(0usize, |level, (opens, closes)| {
        *level = (*level + usize::from(opens)).saturating_sub(closes.into());
        Some(*level)
    });
    levels.max().unwrap_or(0)
}
