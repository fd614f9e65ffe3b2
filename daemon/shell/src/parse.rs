//! The parser, behind limits. It recurses and backtracks, so deep nesting would otherwise overflow
//! its stack or keep it busy for hours. It also panics on a number that is too large for its place.

use brush_parser::{
    ParserOptions, Token,
    ast::{IoFd, Program},
    parse_tokens, uncached_tokenize_str,
    word::{self, BraceExpressionOrText, WordPieceWithSource},
};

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
    let options = options();
    let text = &without_messages(text);
    let tokens =
        uncached_tokenize_str(text, &options.tokenizer_options()).map_err(|_| UNREADABLE)?;
    if tokens.len() > MAX_TOKENS || nesting(&tokens) > MAX_NESTING {
        return Err(TOO_COMPLEX);
    }
    if tokens.windows(2).any(is_huge_descriptor) {
        return Err(UNREADABLE);
    }
    parse_tokens(&tokens, &options).map_err(|_| UNREADABLE)
}

pub(crate) fn pieces(word: &str) -> Parsed<Vec<WordPieceWithSource>> {
    word::parse(within_limits(word)?, &options()).map_err(|_| UNREADABLE)
}

/// For text in which quotes are ordinary characters, and expansions still work.
pub(crate) fn expansions(text: &str) -> Parsed<Vec<WordPieceWithSource>> {
    word::parse_heredoc(within_limits(text)?, &options()).map_err(|_| UNREADABLE)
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
    let mut members = word.split(['{', '.']).skip(1);
    if has_huge_tilde(word) || members.any(starts_with_huge_number) {
        return Err(UNREADABLE);
    }
    word::parse_brace_expansions(word, &options()).map_err(|_| UNREADABLE)
}

/// The parser counts the brackets and quotes in the text of `"$(cat <<'EOF' … EOF)"`, which is how
/// commit messages are usually given. That text is data, so it is taken out.
fn without_messages(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    for _ in 0..MAX_MESSAGES {
        let Some((before, after)) = rest.split_once("\"$(cat <<'") else { break };
        let is_outside_quotes =
            uncached_tokenize_str(&format!("{kept}{before}x"), &options().tokenizer_options())
                .is_ok_and(|tokens| {
                    tokens.last().is_some_and(|last| last.to_str().ends_with('x'))
                        && !before
                            .rsplit('\n')
                            .next()
                            .is_some_and(|line| line.contains(['#', '\\']))
                });
        if !is_outside_quotes {
            break;
        }
        let end = after.split_once("'\n").and_then(|(tag, body)| {
            body.split_once(&format!("\n{tag}\n"))
                .filter(|(body, _)| body.lines().all(|line| line != tag))
        });
        let Some((_, tail)) = end else { break };
        kept.extend([before, "\"$(cat <<'EOF'\ntext\nEOF\n"]);
        rest = tail;
    }
    kept + rest
}

/// As in `99999999999>file`.
fn is_huge_descriptor(pair: &[Token]) -> bool {
    let [Token::Word(word, at), Token::Operator(operator, next)] = pair else { return false };
    operator.starts_with(['<', '>'])
        && at.end.index == next.start.index
        && word.bytes().all(|byte| byte.is_ascii_digit())
        && word.parse::<IoFd>().is_err()
}

/// `~2` and `~-2` name places in the stack of folders.
fn has_huge_tilde(word: &str) -> bool {
    word.split('~').skip(1).any(starts_with_huge_number)
}

fn starts_with_huge_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = &unsigned[..unsigned.bytes().take_while(u8::is_ascii_digit).count()];
    !digits.is_empty() && digits.parse::<i64>().is_err()
}

fn options() -> ParserOptions {
    ParserOptions::default()
}

fn within_limits(word: &str) -> Parsed<&str> {
    if has_huge_tilde(word) {
        return Err(UNREADABLE);
    }
    // Brackets cost the parser nothing before the first expansion.
    let first = ["$(", "${", "$["].iter().filter_map(|opener| word.find(opener)).min();
    let is_all_literal =
        word.starts_with('\'') && word[1..].find('\'') == Some(word.len().saturating_sub(2));
    match first {
        Some(at) if !is_all_literal && depth(&word[at..]) > MAX_WORD_NESTING => Err(TOO_COMPLEX),
        _ => Ok(word),
    }
}

fn depth(text: &str) -> usize {
    deepest(text.bytes().map(|byte| (b"({[".contains(&byte), b")}]".contains(&byte))))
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
