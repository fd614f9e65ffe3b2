//! What a shell command line would do, found by parsing it and never by running it.
//!
//! Knows no rule and no session. It sees what is written in the line: what a script or a build does
//! once it runs is beyond it. Whatever it cannot work out, it says so.

mod arguments;
mod code;
mod effects;
mod expansion;
mod git;
mod here_documents;
mod line_pattern;
mod parse;
mod pattern;
mod programs;
mod reading;
mod repository;
mod simple;
mod targets;
mod walk;
mod words;
mod wrappers;

use std::path::{Path, PathBuf};

pub use self::{
    line_pattern::LinePattern,
    parse::STACK_BYTES,
    pattern::{Fit, Pattern, Risk},
    repository::Repository,
    targets::Target,
    words::Word,
};

/// Where a line would run.
pub struct Place<'a> {
    pub cwd: &'a Path,
    pub project: &'a Path,
    pub home: Option<&'a Path>,
    pub temp: &'a Path,
    pub recorded_checkouts: RecordedCheckouts<'a>,
}

/// Given a git folder and its work tree, lists the checkouts that its index records in that tree.
/// `None` if that cannot be told.
pub type RecordedCheckouts<'a> = &'a dyn Fn(&Path, &Path) -> Option<Vec<PathBuf>>;

/// One command of a line. A wrapper, such as `nice`, and the command in it are a step each.
#[derive(Default)]
pub struct Step {
    /// Its name and arguments. With none, it is only redirects, or it could not be read.
    pub words: Vec<Word>,
    /// Where it runs, if that is one known folder.
    pub cwd: Option<PathBuf>,
    pub nature: Nature,
    /// Whether its name may not mean the usual program, as after `PATH=.`.
    pub is_disguised: bool,
    pub risks: Vec<Risk>,
    /// Why it cannot be told what this would run.
    pub doubt: Option<&'static str>,
    pub touches: Vec<Touch>,
    pub targets: Vec<Target>,
    /// False if it may change other files too, as a script or a build does.
    pub changes_only_targets: bool,
    /// Whether its only risk is that it deletes its deep targets.
    pub only_deletes: bool,
    /// Whether it works through a login, a service or rights that no sandbox has.
    pub needs_outside: bool,
    /// Whether it may do more than its words suggest: the line has set a variable, its input is a file
    /// that is known only when it runs, or it pushes to something other than a remote.
    pub is_altered: bool,
    /// It only reads, unless git runs the file monitor that the repository names.
    pub has_file_monitor: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Nature {
    /// It only runs other steps, or only changes the shell itself.
    Transparent,
    /// It changes nothing but the files that are listed as written.
    Reads,
    #[default]
    Unknown,
    /// It has a service do its work, so confining it would confine nothing.
    Remote,
}

/// A file that a step names.
pub struct Touch {
    /// Absolute, with any `..` and links still in it. `None` if it is known only when the line runs.
    pub path: Option<PathBuf>,
    pub is_glob: bool,
    pub how: How,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum How {
    /// It is an argument, which may be a file that is read, or no file at all.
    Names,
    Reads,
    Writes,
    /// It writes the name itself, and not what a link of that name leads to.
    Replaces,
}

/// Must run on a thread with [`STACK_BYTES`] of stack.
pub fn examine(line: &str, place: &Place) -> Vec<Step> {
    let walked = |guess| {
        let mut walk = walk::Walk::new(place, guess);
        walk.line(line);
        (walk.steps, walk.has_guessed.get())
    };
    let (mut steps, has_guessed) = walked("0");
    if !has_guessed {
        return steps;
    }
    // `touch log-$(date +%F)` is judged as `touch log-0`, and writes some other file. Such a target
    // shows itself by changing with the guess.
    let (others, _) = walked("1");
    let paths = |step: &Step| Vec::from_iter(step.targets.iter().map(|it| it.path.clone()));
    for (at, step) in steps.iter_mut().enumerate() {
        if others.get(at).is_none_or(|other| paths(other) != paths(step)) {
            step.changes_only_targets = false;
            step.only_deletes = false;
        }
    }
    steps
}

impl Step {
    /// For a person, and to know the same command again.
    pub fn text(&self) -> String {
        self.words.iter().map(Word::to_string).collect::<Vec<_>>().join(" ")
    }

    /// The program with its subcommands, as `gh pr merge`, if it has any.
    pub fn prefix(&self) -> Option<String> {
        let (program, rest) = self.words.split_first()?;
        let program = program.known().filter(|name| !name.contains('/'))?;
        let cwd = self.cwd.as_ref()?;
        let is_subcommand = |word: &&str| {
            word.starts_with(|it: char| it.is_ascii_lowercase())
                && word.chars().all(|it| it.is_ascii_alphanumeric() || "-:".contains(it))
                && cwd.join(word).symlink_metadata().is_err()
        };
        let most = if program == "git" { 1 } else { 2 };
        let names = rest.iter().map_while(|word| word.known().filter(is_subcommand)).take(most);
        let words: Vec<_> = [program].into_iter().chain(names).collect();
        let names_files =
            self.touches.iter().any(|touch| touch.how != How::Names) && program != "git";
        let is_certain = self.doubt.is_none() && !self.is_disguised;
        (words.len() > 1 && is_certain && !names_files).then(|| words.join(" "))
    }
}
