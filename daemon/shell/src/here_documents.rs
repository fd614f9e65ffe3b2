//! Mends or refuses what the tokenizer reads otherwise than bash, around a here-document.
//!
//! It holds back the tokens after `<<` until the document has ended, those within an expansion too. So
//! `cat <<EOF > ${HOME}/a` comes out as `cat <<EOF > HOME ${}/a`. The tokens' places show what was written.

use std::ops::Range;

use brush_parser::Token;

/// `None` if tokens are missing or still overlap, as when the `<<` is itself within an expansion,
/// or if bash may end a document elsewhere.
pub(crate) fn mended(tokens: Vec<Token>, text: &str) -> Option<Vec<Token>> {
    // A continued line may split `<<` in two.
    if text.contains("<\\\n") {
        return None;
    }
    if !text.contains("<<") {
        return Some(tokens);
    }
    let characters: Vec<char> = text.chars().collect();
    if !cover_all_code(&tokens, characters.clone()) {
        return None;
    }
    let mut kept: Vec<Token> = Vec::new();
    let mut read_until = 0;
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        if let Some(end_tag) = tokens.next_if(is_end_tag) {
            let may_be_in_brackets = kept.iter().any(|it| it.to_str() == "(");
            if !ends_as_in_bash(kept.last()?.to_str(), token.to_str(), may_be_in_brackets) {
                return None;
            }
            kept.extend([token, end_tag]);
            continue;
        }
        let place = place_of(&token);
        let mut has_lost_parts = false;
        while kept.pop_if(|it| place.contains(&place_of(it).start)).is_some() {
            has_lost_parts = true;
        }
        if !has_lost_parts && place.start < read_until {
            return None;
        }
        read_until = place.end;
        // A word that has a document within it was put together from such tokens.
        if let Token::Word(word, _) = &mut token
            && (has_lost_parts || word.contains("$(") && word.contains("<<"))
        {
            let written: String = characters.get(place)?.iter().collect();
            *word = without_leading_blanks(&written).into();
            // Only the tokenizer joins continued lines.
            if has_lost_parts && word.contains("\\\n") {
                return None;
            }
            if has_early_end(word) || has_early_end(&word.replace("\\\n", "")) {
                return None;
            }
        }
        kept.push(token);
    }
    Some(kept)
}

/// Within `$(…)` and `<(…)`, bash also ends a document at a line such as `EOF)`.
pub(crate) fn is_early_end(line: &str, tag: &str) -> bool {
    line.trim_start_matches('\t').strip_prefix(tag).is_some_and(|rest| rest.contains(')'))
}

fn has_early_end(word: &str) -> bool {
    word.split("<<").skip(1).any(|rest| {
        let rest = rest.trim_start_matches(['-', ' ', '\t', '\'', '"', '\\']);
        let tag = rest.split(ends_tag).next().unwrap_or_default();
        !tag.is_empty() && word.lines().any(|line| is_early_end(line, tag))
    })
}

fn ends_tag(character: char) -> bool {
    character.is_whitespace() || "'\";&|<>)".contains(character)
}

/// The tokenizer knows only the plainest quoting of a tag, and joins no continued lines in a document.
fn ends_as_in_bash(written_tag: &str, document: &str, may_be_in_brackets: bool) -> bool {
    let within = |quote: char| written_tag.strip_prefix(quote)?.strip_suffix(quote);
    let quoted = within('\'').or(within('"')).or(written_tag.strip_prefix('\\'));
    let tag = quoted.unwrap_or(written_tag);
    if tag.contains(['$', '\\', '\'', '"']) {
        return false;
    }
    // `has_early_end` would not find such a tag in the word around the document.
    if tag.is_empty() || tag.starts_with(|it| it == '-' || ends_tag(it)) {
        return false;
    }
    let is_end = |line: &str| line == tag || may_be_in_brackets && is_early_end(line, tag);
    if quoted.is_some() {
        return !document.lines().any(is_end);
    }
    !document.ends_with("\\\n") && !document.replace("\\\n", "").lines().any(is_end)
}

/// Whether only blanks and comments lie between them.
fn cover_all_code(tokens: &[Token], mut text: Vec<char>) -> bool {
    for token in tokens {
        text.get_mut(place_of(token)).unwrap_or_default().fill('\n');
    }
    let rest = String::from_iter(text);
    rest.lines().map(str::trim).all(|line| matches!(line, "" | "\\") || line.starts_with('#'))
}

/// In characters. It may start anywhere in the blanks and continued lines before the token.
fn place_of(token: &Token) -> Range<usize> {
    token.location().start.index..token.location().end.index
}

/// The tag that follows a document's text is the only token with no place.
fn is_end_tag(token: &Token) -> bool {
    place_of(token).is_empty()
}

fn without_leading_blanks(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t', '\n']);
    text.strip_prefix("\\\n").map_or(text, without_leading_blanks)
}
