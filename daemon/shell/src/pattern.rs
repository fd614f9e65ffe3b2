//! Patterns for commands: those in users' rules, and our own for the commands that are risky.

use std::borrow::Cow;

use agentd_protocol::{paths::fold_name, text::wildcard};

use crate::{
    Step, Word,
    arguments::Arguments,
    git,
    repository::PUSH_TO_DEFAULT,
    words::{joined, program_of},
};

/// Under each `= REASON`, lines of `NAME [SUBCOMMAND…] [!OPTION…][: ANY OF THESE]`. `|` parts
/// alternatives, and an option after `!` makes the command harmless.
const RISKS: &str = include_str!("risks.txt");

/// Lines of the same form, for the commands that cannot do their work in a sandbox.
const OUTSIDE: &str = include_str!("outside.txt");

/// What a command would do that is hard to take back, as the rest of a sentence about it.
pub type Risk = &'static str;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on something that is known only when the line runs.
    Perhaps,
    Yes,
}

/// The start of a command, in which `*` stands for any text.
#[derive(Clone)]
pub struct Pattern {
    words: Vec<Word>,
    /// It was written with `:*` at its end.
    has_colon_star: bool,
}

/// A command as patterns see it: the program's plain name in lower case, and its arguments in order.
struct Command<'a> {
    program: Cow<'a, str>,
    arguments: Arguments,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let has_colon_star = text.ends_with(":*");
        let text = text.strip_suffix(":*").unwrap_or(text);
        let mut words = Vec::new();
        let mut rest = text.trim();
        while let Some(first) = rest.chars().next() {
            let quoted = rest.strip_prefix(['"', '\'']).and_then(|inner| inner.split_once(first));
            let (word, tail) =
                quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
            if quoted.is_none() && word.contains(['|', '&', ';', '<', '>', '`', '$']) {
                return Err(
                    "such a rule names one command, in plain words; line(TEXT) is for a whole line",
                );
            }
            words.push(word.into());
            rest = tail.trim_start();
        }
        if words.is_empty() {
            Err("it names no command")
        } else {
            Ok(Self { words, has_colon_star })
        }
    }

    /// For a rule that allows: the command must start with exactly these words. It covers a risk
    /// only by being the whole command, or by ending in a `*` of its own.
    pub fn permits(&self, step: &Step) -> bool {
        let is_open = self.words.last().is_some_and(|last| last.text == "*");
        let fixed = &self.words[..self.words.len() - usize::from(is_open)];
        let fits = |(wanted, word): (&Word, &Word)| {
            let stays = |text: &&str| {
                wanted.text.contains("..") || text.split('/').all(|part| part != "..")
            };
            wanted.text == "*"
                || word
                    .known()
                    .filter(stays)
                    .is_some_and(|text| wildcard(plain(&wanted.text), plain(text)))
        };
        let is_whole = fixed.len() == step.words.len();
        let named = if is_whole { risks(fixed).0 } else { Vec::new() };
        // Which branch is the default one is not in the words.
        let is_named = |risk: &Risk| named.contains(risk) || is_whole && *risk == PUSH_TO_DEFAULT;
        let covers = is_open || step.doubt.is_none() && step.risks.iter().all(is_named);
        let is_for_all = fixed.is_empty();
        is_for_all
            || !step.is_disguised
                && covers
                && step.words.len() >= fixed.len()
                && fixed.iter().zip(&step.words).all(fits)
    }

    /// For a rule that restricts: the options may stand anywhere and be spelt in any way.
    pub fn catches(&self, step: &Step) -> Fit {
        let (Some(rule), Some(given)) = (Command::of(&self.words), Command::of(&step.words)) else {
            return Fit::No;
        };
        let mut words = self.words.clone();
        words[0] = fold_name(&self.words[0].text).as_ref().into();
        let text = joined(&words).text;
        let lines = [&step.words[1..], given.arguments.operands()]
            .map(|rest| format!("{} {} ", given.program, joined(rest).text));
        if text.contains('*') && lines.iter().any(|line| wildcard(&format!("{text} *"), line)) {
            return Fit::Yes;
        }
        if self.has_colon_star && lines.iter().any(|line| wildcard(&continued(&text), line)) {
            return Fit::Yes;
        }
        if !wildcard(&rule.program, &given.program) {
            return Fit::No;
        }
        let operands =
            rule.arguments.operands().iter().map(|word| &*word.text).filter(|&text| text != "*");
        let mut options = rule.arguments.options().iter();
        let (named, _) = risks(&self.words);
        let has_same_risks =
            !named.is_empty() && named.iter().all(|risk| step.risks.contains(risk));
        let has_options = has_same_risks
            || options.all(|(name, wanted)| {
                let fits = |wanted: &Word| {
                    given.arguments.values(name).iter().any(|value| {
                        value.known().is_none_or(|value| wildcard(&wanted.text, value))
                    })
                };
                wanted.as_ref().map_or(given.arguments.has(name), fits)
            });
        given.starts_with(operands.collect(), wildcard).min(given.unless_open(has_options))
    }
}

impl<'a> Command<'a> {
    fn of(words: &'a [Word]) -> Option<Self> {
        let (name, rest) = words.split_first()?;
        let program = fold_name(program_of(name.known()?));
        let arguments =
            if program == "git" { git::arguments(rest) } else { Arguments::parse(&program, rest) };
        Some(Self { program, arguments })
    }

    /// What may be an unknown option's value is passed over.
    fn starts_with(&self, wanted: Vec<&str>, fits: impl Fn(&str, &str) -> bool) -> Fit {
        let mut operands = self.arguments.operands().iter().enumerate();
        for wanted in wanted {
            loop {
                match operands
                    .next()
                    .map(|(at, word)| (word.known(), self.arguments.may_be_value(at)))
                {
                    Some((Some(text), _)) if fits(wanted, text) => break,
                    Some((None, _)) => return Fit::Perhaps,
                    Some((_, true)) => {}
                    _ => return Fit::No,
                }
            }
        }
        Fit::Yes
    }

    fn unless_open(&self, has_it: bool) -> Fit {
        match (has_it, self.arguments.operands().iter().any(Word::is_open)) {
            (true, _) => Fit::Yes,
            (false, true) => Fit::Perhaps,
            (false, false) => Fit::No,
        }
    }

    fn fit(&self, row: &str) -> Fit {
        let one_of = |names: &str, text: &str| names.split('|').any(|name| wildcard(name, text));
        if !one_of(row.split([' ', ':']).next().unwrap_or_default(), &self.program) {
            return Fit::No;
        }
        let (head, signs) = row.split_once(": ").unwrap_or((row, ""));
        let mut harmless = row.split(' ').filter_map(|word| word.strip_prefix('!'));
        if harmless.any(|option| self.arguments.has(option)) || self.arguments.has("--help") {
            return Fit::No;
        }
        let subcommands: Vec<_> =
            head.split(' ').skip(1).filter(|word| !word.starts_with('!')).collect();
        let has = |sign: &str| {
            if sign.starts_with('-') {
                self.arguments.has(sign)
            } else {
                self.arguments.operands().iter().any(|word| wildcard(sign, &word.text))
            }
        };
        self.starts_with(subcommands, one_of)
            .min(self.unless_open(signs.is_empty() || signs.split(' ').any(has)))
    }
}

/// The other reading of `TEXT:*`, in which the last word goes on: `deploy:prod`, `if=/dev/zero`, `mkfs.ext4`.
/// `su:*` does not cover `sum`.
fn continued(text: &str) -> String {
    let ends_in_a_name = |stem: &str| stem.ends_with(char::is_alphanumeric);
    let is_unfinished =
        text.ends_with(['=', '-']) || text.strip_suffix('.').is_some_and(ends_in_a_name);
    if is_unfinished { format!("{text}*") } else { format!("{text}:*") }
}

/// `build/` is `build`.
fn plain(word: &str) -> &str {
    Some(word.trim_end_matches('/')).filter(|word| !word.is_empty()).unwrap_or(word)
}

/// Also says whether an argument that is not known yet could add another.
pub(crate) fn risks(words: &[Word]) -> (Vec<Risk>, bool) {
    let mut found = Vec::new();
    let mut may_have_more = false;
    let mut reason = "";
    let Some(command) = Command::of(words) else { return (found, false) };
    for line in RISKS.lines() {
        if let Some(heading) = line.strip_prefix("= ") {
            reason = heading;
            continue;
        }
        match command.fit(line) {
            Fit::Yes if !found.contains(&reason) => found.push(reason),
            Fit::Perhaps => may_have_more = true,
            Fit::Yes | Fit::No => {}
        }
    }
    (found, may_have_more)
}

pub(crate) fn needs_outside(words: &[Word]) -> bool {
    Command::of(words)
        .is_some_and(|command| OUTSIDE.lines().any(|row| command.fit(row) == Fit::Yes))
}
