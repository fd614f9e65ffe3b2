//! vi's normal mode, as a function from keys and a text to a change. Places count characters.

use std::ops::Range;

const MAX_COUNT: usize = 1000;

#[derive(Default)]
pub struct Vi {
    pub is_in_normal_mode: bool,
    /// The keys of a command that is not complete.
    typed: String,
    /// What was last deleted or yanked. Whole lines end in a line feed.
    register: String,
}

pub enum Effect {
    Nothing,
    Move(usize),
    Replace { range: Range<usize>, text: String, cursor: usize },
    Undo,
    Up,
    Down,
}

enum Reach {
    /// More keys are to come.
    Pending,
    Nowhere,
    /// The motion's end, and what an operator would work on.
    To(usize, Range<usize>),
    Lines(usize),
}

impl Vi {
    pub fn cancel(&mut self) -> bool {
        !std::mem::take(&mut self.typed).is_empty()
    }

    pub fn key(&mut self, key: char, text: &[char], at: usize) -> Effect {
        self.typed.push(key);
        let typed = self.typed.clone();
        let Some(effect) = self.command(&typed, text, at) else { return Effect::Nothing };
        self.typed.clear();
        effect
    }

    /// `None` while more keys are to come.
    fn command(&mut self, typed: &str, text: &[char], at: usize) -> Option<Effect> {
        let (count, keys) = counted(typed);
        let line = line_around(text, at);
        let keys = match keys {
            "x" => "dl",
            "X" => "dh",
            "s" => "cl",
            "S" => "cc",
            "D" => "d$",
            "C" => "c$",
            "Y" => "yy",
            keys => keys,
        };
        let mut letters = keys.chars();
        let first = letters.next()?;
        self.is_in_normal_mode = !"iaIAoO".contains(first);
        Some(match first {
            'i' => Effect::Nothing,
            'a' => Effect::Move(line.end.min(at + 1)),
            'I' => Effect::Move(first_word(text, line)),
            'A' => Effect::Move(line.end),
            'o' => insert(line.end, "\n".into(), line.end + 1),
            'O' => insert(line.start, "\n".into(), line.start),
            'u' => Effect::Undo,
            'k' => Effect::Up,
            'j' => Effect::Down,
            'p' | 'P' => self.put(first == 'p', line, at),
            'r' => match letters.next()? {
                new if at < line.end => {
                    Effect::Replace { range: at..at + 1, text: new.into(), cursor: at }
                }
                _ => Effect::Nothing,
            },
            'd' | 'c' | 'y' => {
                let (more, motion) = counted(letters.as_str());
                self.operate(first, motion, (count * more).min(MAX_COUNT), text, at)?
            }
            _ => match reach(keys, count, text, at) {
                Reach::Pending => return None,
                Reach::Nowhere => Effect::Nothing,
                Reach::To(end, _) => Effect::Move(end),
                Reach::Lines(end) => Effect::Move(first_word(text, line_around(text, end))),
            },
        })
    }

    fn operate(
        &mut self,
        operator: char,
        motion: &str,
        count: usize,
        text: &[char],
        at: usize,
    ) -> Option<Effect> {
        let is_in_word = text.get(at).is_some_and(|letter| !letter.is_whitespace());
        let line = line_around(text, at);
        let reach = match motion {
            _ if motion.starts_with(operator) => Reach::Lines(lines_down(text, at, count - 1)),
            "i" | "a" => Reach::Pending,
            "iw" => Reach::To(at, word_around(text, at)),
            "aw" => Reach::To(at, word_around(text, at).start..next_word(text, at).min(line.end)),
            // `cw` leaves the space after the word, and `dw` the end of the line.
            "w" if operator == 'c' && is_in_word => {
                let last = (1..count).fold(at, |at, _| next_word(text, at));
                Reach::To(at, at..word_around(text, last).end)
            }
            "w" if count == 1 => Reach::To(at, at..next_word(text, at).min(line.end)),
            _ => reach(motion, count, text, at),
        };
        let (mut range, is_by_lines) = match reach {
            Reach::Pending => return None,
            Reach::Nowhere => return Some(Effect::Nothing),
            Reach::To(_, range) => (range, false),
            Reach::Lines(other) => {
                (line_around(text, at.min(other)).start..line_around(text, at.max(other)).end, true)
            }
        };
        self.register = text[range.clone()].iter().chain(is_by_lines.then_some(&'\n')).collect();
        self.is_in_normal_mode = operator != 'c';
        if operator == 'y' {
            return Some(Effect::Move(if is_by_lines { at } else { range.start }));
        }
        if is_by_lines && operator == 'd' {
            if range.end < text.len() {
                range.end += 1;
            } else {
                range.start = range.start.saturating_sub(1);
            }
        }
        Some(Effect::Replace { cursor: range.start, range, text: String::new() })
    }

    fn put(&self, is_after: bool, line: Range<usize>, at: usize) -> Effect {
        match self.register.strip_suffix('\n') {
            Some(lines) if is_after => insert(line.end, format!("\n{lines}"), line.end + 1),
            Some(_) => insert(line.start, self.register.clone(), line.start),
            None => {
                let start = line.end.min(at + usize::from(is_after));
                let last = start + self.register.chars().count().saturating_sub(1);
                insert(start, self.register.clone(), last)
            }
        }
    }
}

/// Without its line feed.
pub fn line_around(text: &[char], at: usize) -> Range<usize> {
    let start = text[..at].iter().rposition(|&letter| letter == '\n').map_or(0, |feed| feed + 1);
    start..at + text[at..].iter().take_while(|&&letter| letter != '\n').count()
}

fn reach(keys: &str, count: usize, text: &[char], at: usize) -> Reach {
    let line = line_around(text, at);
    let before = |end: usize| Reach::To(end, end.min(at)..end.max(at));
    let through = |end: usize| Reach::To(end, at..text.len().min(end + 1).max(at));
    let repeated = |step: fn(&[char], usize) -> usize| (0..count).fold(at, |at, _| step(text, at));
    let mut letters = keys.chars();
    match (letters.next(), letters.next()) {
        (None | Some('g' | 'f' | 'F' | 't' | 'T'), None) => Reach::Pending,
        (Some('h'), _) => before(at.saturating_sub(count).max(line.start)),
        (Some('l' | ' '), _) => before(line.end.min(at + count)),
        (Some('0'), _) => before(line.start),
        (Some('^'), _) => before(first_word(text, line)),
        (Some('$'), _) => before(line.end),
        (Some('w' | 'W'), _) => before(repeated(next_word)),
        (Some('b' | 'B'), _) => before(repeated(previous_word)),
        (Some('e' | 'E'), _) => through(repeated(end_of_word)),
        (Some('j'), _) => Reach::Lines(lines_down(text, at, count)),
        (Some('k'), _) => {
            Reach::Lines((0..count).fold(at, |at, _| line_around(text, at).start.saturating_sub(1)))
        }
        (Some('G'), _) => Reach::Lines(text.len()),
        (Some('g'), Some('g')) => Reach::Lines(0),
        (Some(key @ ('f' | 't')), Some(wanted)) => {
            let found = (at + 1..line.end).filter(|&place| text[place] == wanted).nth(count - 1);
            found.map_or(Reach::Nowhere, |place| through(place - usize::from(key == 't')))
        }
        (Some(key @ ('F' | 'T')), Some(wanted)) => {
            let found =
                (line.start..at).rev().filter(|&place| text[place] == wanted).nth(count - 1);
            found.map_or(Reach::Nowhere, |place| before(place + usize::from(key == 'T')))
        }
        _ => Reach::Nowhere,
    }
}

/// A lone `0` is a motion.
fn counted(keys: &str) -> (usize, &str) {
    if keys.starts_with('0') {
        return (1, keys);
    }
    let rest = keys.trim_start_matches(|key: char| key.is_ascii_digit());
    (keys[..keys.len() - rest.len()].parse().unwrap_or(1).min(MAX_COUNT), rest)
}

fn insert(at: usize, text: String, cursor: usize) -> Effect {
    Effect::Replace { range: at..at, text, cursor }
}

/// The run of letters, of punctuation or of spaces that holds a place.
fn word_around(text: &[char], at: usize) -> Range<usize> {
    let kind = |letter: &char| (letter.is_whitespace(), letter.is_alphanumeric() || *letter == '_');
    let Some(own) = text.get(at).map(kind) else { return at..at };
    let is_alike = |letter: &&char| kind(letter) == own;
    at - text[..at].iter().rev().take_while(is_alike).count()
        ..at + text[at..].iter().take_while(is_alike).count()
}

fn past_spaces(text: &[char], at: usize) -> usize {
    at + text[at..].iter().take_while(|letter| letter.is_whitespace()).count()
}

fn next_word(text: &[char], at: usize) -> usize {
    past_spaces(text, word_around(text, at).end)
}

fn previous_word(text: &[char], at: usize) -> usize {
    let last = text[..at].iter().rposition(|letter| !letter.is_whitespace());
    last.map_or(0, |last| word_around(text, last).start)
}

fn end_of_word(text: &[char], at: usize) -> usize {
    word_around(text, past_spaces(text, text.len().min(at + 1))).end.saturating_sub(1)
}

fn first_word(text: &[char], line: Range<usize>) -> usize {
    past_spaces(text, line.start).min(line.end)
}

fn lines_down(text: &[char], at: usize, count: usize) -> usize {
    (0..count).fold(at, |at, _| text.len().min(line_around(text, at).end + 1))
}
