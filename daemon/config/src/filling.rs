//! A template with its arguments: the text, and the commands and files that it asks for.

use std::path::{Path, PathBuf};

use agentd_harness::Inlined;
use agentd_protocol::paths::expand_home;

use crate::{
    templates::Template,
    text::{Part, mentioned_file, outside_code, parts},
};

/// For a template with its arguments filled in.
const MAX_BYTES: usize = 16 << 20;
const MAX_INLINED: usize = 32;
/// Beside letters and digits, what means the same to a shell inside and outside quotes.
const PLAIN_TO_A_SHELL: &str = " _-+./:=@%,^";

#[derive(Default)]
struct Filling<'a> {
    arguments: Vec<&'a str>,
    /// What `$ARGUMENTS` stands for.
    all: String,
    /// The number of the first argument.
    first: usize,
    /// Whether `$5` stays as it is when there is no such argument, as it may be a price or awk's.
    keeps_unfilled: bool,
}

impl Template {
    /// If no placeholder takes any argument, they go at the end, as they would otherwise be lost.
    pub fn fill(&self, typed: &str) -> Result<String, String> {
        let mut filling = self.filling(typed);
        // Several lines are pasted text, whose layout and quotes have a meaning.
        if self.is_claudes || typed.trim().contains('\n') {
            filling.all = typed.trim().into();
        }
        let (filled, taken) = filling.fill(&self.body)?;
        let took_any = !taken.is_empty();
        Ok(if took_any || typed.is_empty() { filled } else { format!("{filled}\n\n{typed}") })
    }

    /// Its commands and the files that it mentions. An argument can fill one in, but never makes one.
    pub fn inlined(&self, typed: &str, cwd: &Path) -> Result<Vec<Inlined>, String> {
        let mut filling = self.filling(typed);
        let mut all = Vec::new();
        for written in inline_commands(&self.body) {
            // Only between single quotes, as for awk, does a shell leave it alone.
            filling.keeps_unfilled = self.is_claudes && written.contains('\'');
            let (line, taken) = filling.fill(written)?;
            let is_plain = |c: &char| c.is_alphanumeric() || PLAIN_TO_A_SHELL.contains(*c);
            if let Some(odd) = taken.chars().find(|c| !is_plain(c)) {
                return Err(format!(
                    "leave {odd:?} out, as its command `{written}` takes only letters, digits and {PLAIN_TO_A_SHELL:?} in an argument"
                ));
            }
            all.push(Inlined::Command(line));
        }
        filling.keeps_unfilled = false;
        let find = |name: &str| -> Option<PathBuf> {
            let path = cwd.join(expand_home(filling.fill(name).ok()?.0));
            if path.is_file() { Some(path) } else { None }
        };
        let words = outside_code(&self.body).into_iter().flat_map(str::split_whitespace);
        for file in words.filter_map(|word| mentioned_file(word, find)).map(Inlined::File) {
            if !all.contains(&file) {
                all.push(file);
            }
        }
        if all.len() > MAX_INLINED {
            return Err(format!("it has over {MAX_INLINED} commands and files"));
        }
        Ok(all)
    }

    /// Claude Code's templates counted from `$1` at first, and now do from `$0`.
    fn filling<'a>(&self, typed: &'a str) -> Filling<'a> {
        let arguments = split(typed);
        Filling {
            all: arguments.join(" "),
            arguments,
            first: if self.is_claudes && has_zero(&self.body) { 0 } else { 1 },
            keeps_unfilled: self.is_claudes,
        }
    }
}

/// A `$0` in a code block may be a script's own, so blocks count only if nothing else has a number.
fn has_zero(body: &str) -> bool {
    let has = |text: &str, placeholder: &str| {
        text.split(placeholder).skip(1).any(|after| {
            let fraction = after.strip_prefix('.').unwrap_or(after);
            !fraction.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    let mut prose = String::new();
    for part in parts(body) {
        if let Part::Prose(line) = part {
            prose.push_str(line);
        }
    }
    if has(&prose, "$1") { has(&prose, "$0") } else { has(body, "$0") }
}

impl Filling<'_> {
    /// In one pass, so that nothing in an argument is read as a placeholder. Also returns all that
    /// came from the arguments.
    fn fill(&self, text: &str) -> Result<(String, String), String> {
        let without_arguments = Filling {
            first: self.first,
            keeps_unfilled: self.keeps_unfilled,
            ..Filling::default()
        };
        let mut filled = String::new();
        let mut taken = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            let found = self.placeholder(after);
            if found.is_some()
                && let Some(before) = before.strip_suffix('\\')
            {
                filled.extend([before, "$"]);
                rest = after;
                continue;
            }
            let is_taken = found != without_arguments.placeholder(after);
            let (text, tail) = found.unwrap_or(("$".into(), after));
            if is_taken {
                taken.extend([&text, " "]);
            }
            filled.extend([before, &text]);
            rest = tail;
            if filled.len() > MAX_BYTES {
                return Err(format!("with these arguments it is over {} MiB", MAX_BYTES >> 20));
            }
        }
        Ok((filled + rest, taken))
    }

    /// Reads what follows a `$`. Returns its value and the text after it.
    fn placeholder<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let arguments = &self.arguments;
        let one = |at: usize| arguments.get(at).copied().unwrap_or_default().to_owned();
        let value = |name: &str| match name {
            "@" | "ARGUMENTS" => Some(self.all.clone()),
            _ => Some(one(number(name)?.checked_sub(self.first)?)),
        };
        if let Some((index, tail)) =
            text.strip_prefix("ARGUMENTS[").and_then(|it| it.split_once(']'))
            && let Some(at) = number(index)
        {
            return Some((one(at), tail));
        }
        let Some((inner, tail)) = text.strip_prefix('{').and_then(|inner| inner.split_once('}'))
        else {
            let named =
                ["@", "ARGUMENTS"].into_iter().find(|name| text.starts_with(name)).map(str::len);
            let (name, tail) =
                text.split_at(named.unwrap_or(text.bytes().take_while(u8::is_ascii_digit).count()));
            let filled = value(name)?;
            if filled.is_empty() && named.is_none() && self.keeps_unfilled {
                return Some((format!("${name}"), tail));
            }
            return Some((filled, tail));
        };
        let filled = match (inner.split_once(":-"), inner.strip_prefix("@:")) {
            (Some((name, default)), _) => {
                Some(value(name)?).filter(|text| !text.is_empty()).unwrap_or(default.into())
            }
            (None, Some(range)) => {
                let (from, count) = match range.split_once(':') {
                    Some((from, count)) => (number(from)?, number(count)?),
                    None => (number(range)?, usize::MAX),
                };
                arguments
                    .iter()
                    .skip(from.saturating_sub(1))
                    .take(count)
                    .copied()
                    .collect::<Vec<_>>()
                    .join(" ")
            }
            (None, None) => value(inner)?,
        };
        Some((filled, tail))
    }
}

/// Each is written as `` !`COMMAND` `` at the start of a word, or is a code block that opens with `` ```! ``.
/// In any other block, one that shares its line with other text is only an example.
fn inline_commands(body: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    for part in parts(body) {
        match part {
            Part::Prose(line) => commands.extend(commands_in(line)),
            Part::Block { label: "!", code } => commands.push(code.trim()),
            Part::Block { code, .. } => {
                let alone = code
                    .lines()
                    .filter_map(|line| line.trim().strip_prefix("!`")?.strip_suffix('`'));
                commands.extend(alone.filter(|command| !command.contains('`')).map(str::trim));
            }
        }
    }
    commands.retain(|command| !command.is_empty());
    commands
}

fn commands_in(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices("!`").filter_map(|(at, mark)| {
        let starts_word = line[..at].chars().next_back().is_none_or(char::is_whitespace);
        let (command, _) = line[at + mark.len()..].split_once('`')?;
        if starts_word && !command.starts_with(' ') { Some(command.trim()) } else { None }
    })
}

/// A quote groups only if it opens an argument and is closed, so `don't` is one plain word.
pub fn split(typed: &str) -> Vec<&str> {
    let (mut arguments, mut rest) = (Vec::new(), typed.trim());
    while let Some(first) = rest.chars().next() {
        let quoted = rest.strip_prefix(['"', '\'']).and_then(|inner| inner.split_once(first));
        let (argument, tail) =
            quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        arguments.push(argument);
        rest = tail.trim_start();
    }
    arguments
}

fn number(digits: &str) -> Option<usize> {
    digits.parse().ok()
}
