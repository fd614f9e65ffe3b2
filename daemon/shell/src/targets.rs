//! The files that a command names as the ones it changes, so that they can be saved first.

use std::path::PathBuf;

use crate::{
    How, Nature, Step, Touch, Word,
    arguments::{Arguments, listed},
    walk::Walk,
};

/// They leave a file's content as it is.
const KEEPERS: &str = "touch mkdir mkfifo chmod chown chgrp rmdir";
const REMOVERS: &str = "rm rimraf unlink shred";
/// With these, `cp` and `mv` still write just where their operands say.
const PLAIN_OPTIONS: &str = "-f -i -n -p -v --force --verbose";

pub struct Target {
    /// Absolute, with any `..` and links still in it.
    pub path: PathBuf,
    pub is_glob: bool,
    /// Whether what a link of this name leads to may be written too.
    pub follows_links: bool,
    /// Whether all that lies below it is meant too.
    pub is_deep: bool,
    /// False if its content survives, as when it is appended to or moved away.
    pub is_destroyed: bool,
    /// Whether a `.git` that the glob matches is passed over.
    pub spares_git: bool,
    /// Then `path` is only what is copied or moved, and the target has its name in this folder.
    pub lands_in: Option<PathBuf>,
    /// Whether its content goes on under the name of another target of the step.
    pub is_moved: bool,
    /// Its command is left running with `&`.
    pub outlives_line: bool,
    /// It is only copied from.
    pub is_source: bool,
}

impl Walk<'_> {
    /// Fills in a step's targets from its touches, and says whether they are all that it changes.
    pub(crate) fn targets(&self, program: &str, rest: &[Word], step: &mut Step) {
        let arguments = Arguments::parse(program, rest);
        let operands = arguments.operands();
        let mut targets: Vec<_> = step.touches.iter().filter_map(Target::of).collect();
        let is_among = |target: &Target, words: &[Word]| {
            words
                .iter()
                .filter_map(|word| self.paths(word))
                .flatten()
                .any(|path| path == target.path)
        };
        let folder_option = arguments.values("-t --target-directory");
        let (sources, destination) = match &folder_option[..] {
            [] => operands.split_at(operands.len().saturating_sub(1)),
            folder => (operands, folder),
        };
        for target in &mut targets {
            match program {
                _ if listed(REMOVERS, program) => target.is_deep = true,
                _ if listed(KEEPERS, program) => target.is_destroyed = false,
                "tee" => target.is_destroyed = !arguments.has("-a --append"),
                "ln" => target.is_destroyed = is_among(target, destination),
                "rsync" => target.is_deep = !step.risks.is_empty(),
                "cp" | "mv" => {
                    // A folder that only receives them keeps what it has.
                    target.is_deep = !(is_among(target, destination) && target.path.is_dir());
                    target.is_moved = is_among(target, sources);
                    target.is_destroyed = !target.is_moved;
                }
                _ => {}
            }
        }
        if listed("cp mv install rsync", program) {
            let folders = destination.iter().filter_map(|word| self.paths(word)).flatten();
            for folder in folders.filter(|folder| folder.is_dir()) {
                let arrivals = self.arrivals(program, &arguments, sources).into_iter();
                targets.extend(
                    arrivals.map(|source| Target { lands_in: Some(folder.clone()), ..source }),
                );
            }
        }
        let sweep = |pattern: String| {
            let word = Word { text: pattern, is_glob: true };
            let touches = self.touches(&word, How::Replaces);
            let swept = |target| Target { is_deep: true, spares_git: true, ..target };
            touches.iter().filter_map(Target::of).map(swept).collect::<Vec<_>>()
        };
        if program == "find" && rest.iter().any(|word| word.text == "-delete") {
            let name = crate::wrappers::found_name(rest);
            let starts: Vec<_> =
                targets.iter().map(|start| start.path.display().to_string()).collect();
            targets.extend(starts.iter().flat_map(|start| sweep(format!("{start}/**/{name}"))));
        }
        if program == "git" {
            let git = crate::git::arguments(rest);
            if let [subcommand, folders @ ..] = git.operands()
                && subcommand.text == "clean"
                && git.has("-x -X")
                && !git.has("-n --dry-run")
            {
                let patterns: Vec<_> = match folders {
                    [] => vec!["*".into(), ".*".into()],
                    _ => folders.iter().map(|folder| folder.text.clone()).collect(),
                };
                targets.extend(patterns.into_iter().flat_map(sweep));
            }
        }

        let has_glob = targets.iter().any(|target| target.is_glob);
        let is_plain = match program {
            "rm" | "rmdir" | "unlink" => true,
            "touch" | "mkdir" => !has_glob,
            "cp" | "mv" => {
                !has_glob
                    && !rest.iter().any(|word| word.is_glob || word.is_open())
                    && arguments.options().iter().all(|(name, _)| listed(PLAIN_OPTIONS, name))
            }
            // `-i.bak` makes a file that no word names.
            "sed" if rest.iter().any(|word| names_a_backup(&word.text)) => false,
            _ => matches!(step.nature, Nature::Reads | Nature::Transparent) && !has_glob,
        };
        let is_usual = step.words.first().is_some_and(|name| name.text == program);
        step.changes_only_targets = is_plain && is_usual && !step.is_disguised && is_known(step);
        step.only_deletes = listed("rm rimraf find", program)
            && is_usual
            && !step.is_disguised
            && is_known(step)
            && !rest.iter().any(|word| listed("-L -follow", &word.text));
        if program == "cp" {
            let touches: Vec<_> =
                sources.iter().flat_map(|word| self.touches(word, How::Writes)).collect();
            let source =
                |target| Target { is_deep: true, is_destroyed: false, is_source: true, ..target };
            targets.extend(touches.iter().filter_map(Target::of).map(source));
        }
        step.targets = targets;
    }

    /// What arrives in the folder that `sources` are copied or moved to: they, or what is in them.
    fn arrivals(&self, program: &str, arguments: &Arguments, sources: &[Word]) -> Vec<Target> {
        let mut words = Vec::new();
        for source in sources {
            let is_emptied = source.text.ends_with("/.")
                || source.text == "."
                || program == "rsync" && source.text.ends_with('/')
                || program != "rsync" && arguments.has("-T --no-target-directory");
            if is_emptied {
                let inside = |name| Word { text: format!("{}/{name}", source.text), is_glob: true };
                words.extend(["*", ".*"].map(inside));
            } else {
                words.push(source.clone());
            }
        }
        let touches = words.iter().flat_map(|word| self.touches(word, How::Writes));
        touches.filter_map(|touch| Some(Target { is_deep: true, ..Target::of(&touch)? })).collect()
    }
}

impl Target {
    pub(crate) fn of(Touch { path, is_glob, how }: &Touch) -> Option<Self> {
        if !matches!(how, How::Writes | How::Replaces) {
            return None;
        }
        Some(Self {
            path: path.clone()?,
            is_glob: *is_glob,
            follows_links: *how == How::Writes,
            is_deep: false,
            is_destroyed: true,
            spares_git: false,
            lands_in: None,
            is_moved: false,
            outlives_line: false,
            is_source: false,
        })
    }
}

/// Whether an option of `sed` is `-i` with a suffix.
fn names_a_backup(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => long.starts_with('i') && long.contains('='),
        None => {
            word.starts_with('-')
                && word.split_once('i').is_some_and(|(_, suffix)| !suffix.is_empty())
        }
    }
}

/// Whether it can be told what the step runs and where it writes.
pub(crate) fn is_known(step: &Step) -> bool {
    step.doubt.is_none() && step.touches.iter().all(|touch| touch.path.is_some())
}
