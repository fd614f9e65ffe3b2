//! git, which has options of its own ahead of each subcommand's.

use crate::{
    How, Nature, Step, Word,
    arguments::{Arguments, listed},
    repository::{INNER_DIFFS, PUSH_TO_DEFAULT, Repository, is_usual_default},
    walk::Walk,
    words::joined,
};

const READING: &str = "status diff log show blame annotate shortlog describe rev-parse rev-list ls-files ls-tree cat-file grep show-ref for-each-ref merge-base name-rev check-ignore count-objects whatchanged cherry range-diff diff-tree diff-index diff-files show-branch version";
/// They show or store what is in the files that they are given.
const SHOWING: &str = "add diff show log blame annotate grep cat-file hash-object";
/// A setting with one of these in its name says what git is to run.
const RUNS: [&str; 12] = [
    "alias.",
    "sshcommand",
    "hookspath",
    "fsmonitor",
    "pager",
    "editor",
    "helper",
    "filter.",
    "external",
    "textconv",
    "include",
    "askpass",
];

/// The subcommand as the first operand, without git's own options.
pub(crate) fn arguments(rest: &[Word]) -> Arguments {
    let own = Arguments::leading("git", rest);
    let subcommand = own.operands().first().map_or("", |word| &word.text);
    Arguments::parse(&format!("git {subcommand}"), own.operands())
}

impl Walk<'_> {
    pub(crate) fn git(&mut self, rest: &[Word], step: &mut Step) {
        let own = Arguments::leading("git", rest);
        let arguments = arguments(rest);
        let Some((subcommand, operands)) = arguments.operands().split_first() else {
            step.nature = Nature::Reads;
            return;
        };
        let subcommand = &*subcommand.text;
        let reads = only_reads(subcommand, &arguments);
        let mut settings = own.values("-c --config-env");
        if subcommand == "clone" {
            settings.extend(arguments.values("-c --config"));
        }
        if subcommand == "config" && !reads {
            let stored =
                operands.iter().take(2).find(|word| word.is_open() || word.text.contains('.'));
            settings.extend(stored.cloned());
        }
        if settings.iter().any(sets_a_command) {
            step.doubt = Some("tells git to run a command of its choice");
        }
        step.nature = if reads { Nature::Reads } else { Nature::Unknown };

        self.apart(|walk| {
            for folder in own.values("-C") {
                walk.change_folder(Some(&folder));
            }
            walk.marked_options(&arguments, step);
            if reads {
                let formats = arguments.values("--submodule");
                let is_known = walk.state.folders.is_some()
                    && !own.has("--git-dir --work-tree")
                    && formats.iter().all(|it| it.known().is_some_and(|it| it != INNER_DIFFS));
                let all =
                    Repository::with_inner(walk.repositories(), walk.place.recorded_checkouts);
                if !is_known
                    || all.is_none()
                    || all.iter().flatten().any(Repository::names_a_program)
                {
                    step.nature = Nature::Unknown;
                }
                step.has_file_monitor = all.iter().flatten().any(Repository::has_file_monitor);
            }
            if subcommand == "push" {
                let repositories = walk.repositories();
                if walk.pushes_to_default(&arguments, &repositories) {
                    step.risks.push(PUSH_TO_DEFAULT);
                }
                let is_remote =
                    |word: &Word| repositories.iter().all(|it| it.has_remote(&word.text));
                step.is_altered |=
                    arguments.has("--repo") || !operands.first().is_none_or(is_remote);
            }
            if listed("checkout switch", subcommand) && !arguments.has("--") {
                let created = arguments.values("-b -B -c -C --orphan");
                let is_file = |word: &&Word| {
                    walk.paths(word).is_some_and(|all| all.iter().any(|it| it.exists()))
                };
                let named = operands.first().filter(|it| operands.len() == 1 && !is_file(it));
                walk.branch = match (created.first(), named) {
                    (Some(new), _) => Some(new.known().unwrap_or("new").into()),
                    (None, Some(old)) if old.text == "-" || old.text.starts_with('@') => {
                        Some(Word::hole())
                    }
                    (None, old) => old.cloned().or(walk.branch.take()),
                };
            }
            let mut written = own.values("--git-dir --work-tree");
            if reads {
                written.clear();
            }
            match (subcommand, operands) {
                _ if reads => {}
                ("config", _) if arguments.has("--global") => {
                    written.push(walk.expand_whole("~/.gitconfig"))
                }
                ("config", _) if arguments.has("--system") => written.push("/etc/gitconfig".into()),
                ("config", _) if arguments.has("-f --file") => {
                    written.extend(arguments.values("-f --file"))
                }
                ("clone", [_, folder])
                | ("init", [folder])
                | ("worktree" | "bundle", [_, folder, ..]) => written.push(folder.clone()),
                ("submodule", [action, line @ ..]) if action.text == "foreach" => {
                    walk.script(&joined(line))
                }
                ("bisect", [action, ..]) if action.text == "run" => {
                    walk.inner(&own.operands()[2..])
                }
                ("rm" | "mv" | "restore", _) if !arguments.has("--cached -S --staged") => {
                    written.extend(operands.iter().cloned().chain([".".into()]))
                }
                ("checkout", _) => {
                    let is_file = |word: &&Word| {
                        word.is_glob
                            || walk
                                .paths(word)
                                .is_some_and(|paths| paths.iter().any(|path| path.exists()))
                    };
                    let files = if arguments.has("-b -B") {
                        Vec::new()
                    } else {
                        operands.iter().filter(is_file).cloned().collect()
                    };
                    if !files.is_empty() {
                        step.risks.push("throws away uncommitted changes");
                    }
                    written.extend(files.into_iter().chain([".".into()]));
                }
                _ => written.push(".".into()),
            }
            step.touches.extend(written.iter().flat_map(|word| walk.touches(word, How::Writes)));
            if listed(SHOWING, subcommand) {
                // `HEAD:.env` names a file too.
                let files = operands
                    .iter()
                    .skip(usize::from(subcommand == "grep" && !arguments.has("-e -f")))
                    .map(|word| word.with_text(word.text.rsplit(':').next().unwrap_or_default()));
                step.touches.extend(files.flat_map(|file| walk.touches(&file, How::Names)));
            }
        });
    }

    fn repositories(&self) -> Vec<Repository> {
        self.state
            .folders
            .iter()
            .flatten()
            .filter_map(|folder| Repository::around(folder))
            .collect()
    }

    fn pushes_to_default(&self, arguments: &Arguments, repositories: &[Repository]) -> bool {
        let is_default = |branch: &str| {
            is_usual_default(branch) || repositories.iter().any(|it| it.is_default_branch(branch))
        };
        let is_on_default = match &self.branch {
            Some(branch) => branch.known().is_none_or(is_default),
            None => repositories.iter().filter_map(Repository::branch).any(|it| is_default(&it)),
        };
        // What is known only when it runs is most often the name of the present branch.
        let goes_there =
            |refspec: &Word| match refspec.known().and_then(|it| it.rsplit([':', '+']).next()) {
                None | Some("HEAD" | "@" | "") => is_on_default,
                Some(target) => {
                    target.contains('*') || is_default(target.trim_start_matches("refs/heads/"))
                }
            };
        let refspecs = arguments.operands().get(2..).unwrap_or_default();
        !arguments.has("-n --dry-run")
            && (arguments.has("--all --branches")
                || refspecs.iter().any(goes_there)
                || refspecs.is_empty() && !arguments.has("--tags") && is_on_default)
    }
}

fn sets_a_command(setting: &Word) -> bool {
    let (name, value) = setting.text.split_once('=').unwrap_or((&setting.text, ""));
    !listed("cat true false :", value)
        && (setting.is_open() || RUNS.iter().any(|part| name.to_lowercase().contains(part)))
}

fn only_reads(subcommand: &str, arguments: &Arguments) -> bool {
    let action = arguments.operands().get(1).map(|word| &*word.text);
    let is_plain =
        |allowed: &str| arguments.options().iter().all(|(option, _)| listed(allowed, option));
    match subcommand {
        "branch" | "tag" => {
            is_plain(
                "-a -r -v -l -n --all --remotes --verbose --list --show-current --contains --merged --no-merged --points-at --sort --format --no-color --color",
            ) && (action.is_none() || arguments.has("-l --list"))
        }
        "remote" => action.is_none_or(|action| action == "get-url"),
        "stash" | "worktree" => action.is_some_and(|action| listed("list show", action)),
        "reflog" => action.is_none_or(|action| action == "show"),
        "symbolic-ref" => arguments.operands().len() == 2 && is_plain("--short -q"),
        "submodule" => action == Some("status"),
        "config" => {
            arguments.has("--get --get-all --get-regexp -l --list")
                || action.is_some_and(|action| listed("get list", action))
                || arguments.operands().len() == 2
                    && is_plain("--global --local --system --show-origin")
        }
        "grep" => !arguments.has("-O"),
        _ => listed(READING, subcommand),
    }
}
