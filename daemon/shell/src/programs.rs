//! One command whose words are known: what it is, and what it does to the shell that runs it.

use std::path::Path;

use agentd_protocol::paths::fold_name;

use crate::{
    How, Nature, Step, Word,
    arguments::{Arguments, listed},
    pattern::{needs_outside, risks},
    reading,
    walk::Walk,
    words::{joined, program_of},
};

/// Here, a program is taken to be the one that its name says.
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin"];
/// They decide which program a name means, or what is loaded into it.
const DISGUISING: &str = "PATH BASH_ENV ENV LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH GIT_EXEC_PATH GIT_CONFIG_COUNT GIT_CONFIG_GLOBAL GIT_CONFIG_PARAMETERS RIPGREP_CONFIG_PATH";
/// Other programs run their values as commands.
const RUN_BY_OTHERS: &str = "GIT_SSH_COMMAND GIT_SSH GIT_EXTERNAL_DIFF GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_ASKPASS PAGER EDITOR VISUAL PROMPT_COMMAND";
/// They act through a service, or on other processes.
const REMOTE: &str = "docker podman docker-compose kubectl helm systemctl service kill pkill killall tmux screen dbus-send gdbus psql mysql redis-cli chmod chown chgrp chattr setfattr";
/// What `agentctl` only shows. The rest of it can answer dialogs and change what is allowed.
const AGENTCTL_SHOWS: &str = "status models usage context config doctor permissions help";

impl Word {
    pub(crate) fn declares(&self) -> bool {
        listed("export declare typeset local readonly", &self.text)
    }
}

impl Walk<'_> {
    pub(crate) fn run(&mut self, words: &[Word]) {
        let Some((name, rest)) = words.split_first() else { return };
        if let Some(body) = self.functions.get(&name.text).cloned() {
            let touches = rest.iter().flat_map(|word| self.touches(word, How::Names)).collect();
            self.steps.push(Step {
                nature: Nature::Transparent,
                touches,
                changes_only_targets: true,
                ..Step::default()
            });
            return self.nested(|walk| walk.function(&body));
        }
        self.run_program(words);
    }

    /// As a wrapper runs it, which knows none of the shell's functions.
    pub(crate) fn run_program(&mut self, words: &[Word]) {
        let Some((name, rest)) = words.split_first() else { return };
        let mut step = Step {
            words: words.into(),
            cwd: self.state.folder().map(Into::into),
            ..Step::default()
        };
        let path = if name.is_glob { None } else { name.known() };
        let Some(path) = path else {
            step.doubt = Some("has a name that is known only when it runs");
            return self.steps.push(step);
        };
        let name_as_written = program_of(path);
        // On a Mac `RM` starts `rm`, so it has the same effects. It earns none of its trust.
        let program = &*fold_name(name_as_written);
        let folder = Path::new(path).parent().unwrap_or("".as_ref());
        let is_usual =
            !path.contains('/') || SYSTEM_FOLDERS.iter().any(|usual| folder == Path::new(usual));
        if is_usual {
            step.words[0] = name_as_written.into();
        }
        let may_have_more;
        (step.risks, may_have_more) = risks(words);
        step.doubt = (may_have_more && step.risks.is_empty())
            .then_some("is risky with some arguments, and one is known only when it runs");
        step.needs_outside = needs_outside(words);
        step.is_disguised = self.state.is_disguised;
        step.is_altered = self.state.variables.keys().any(|name| !listed("OLDPWD DIRSTACK", name));
        step.nature = match program {
            _ if listed(REMOTE, program) => Nature::Remote,
            _ if reading::only_reads(program, rest) => Nature::Reads,
            _ => Nature::Unknown,
        };
        let first = rest.iter().find(|word| !word.text.starts_with('-'));
        if matches!(program, "agentctl" | "agentd")
            && first.is_some_and(|word| !listed(AGENTCTL_SHOWS, &word.text))
        {
            step.touches.push(crate::Touch { path: None, is_glob: false, how: How::Writes });
            step.doubt = Some("can change what this agent is allowed to do");
        }
        if path.contains('/') {
            self.runs_file(name, &mut step);
        }

        let at = self.steps.len();
        self.steps.push(Step::default());
        self.nested(|walk| {
            if !walk.built_in(name_as_written, rest, &mut step)
                && !walk.unwrap(program, rest, &mut step)
            {
                walk.code(program, rest, &mut step);
                walk.effects(program, rest, &mut step);
            }
        });
        let is_as_known = is_usual && program == name_as_written;
        if (!is_as_known || step.is_disguised) && step.nature != Nature::Remote {
            step.nature = Nature::Unknown;
        }
        self.targets(program, rest, &mut step);
        self.steps[at] = step;
    }

    pub(crate) fn assign(&mut self, name: &str, value: Word) {
        self.state.is_disguised |= listed(DISGUISING, name);
        if listed(RUN_BY_OTHERS, name) {
            self.script(&value);
        }
        // Each of them moves the work to a folder that no word names.
        if listed("CDPATH GIT_DIR GIT_WORK_TREE", name) {
            self.state.folders = None;
        }
        self.state.variables.insert(name.into(), value);
    }

    /// A word that is run as a line of its own, in another shell.
    pub(crate) fn script(&mut self, word: &Word) {
        self.apart(|walk| walk.evaluate(word));
    }

    fn evaluate(&mut self, word: &Word) {
        match word.known() {
            Some(line) => self.line(line),
            None => self.doubt("runs commands that are known only when it runs"),
        }
    }

    /// Returns whether it is one that only the shell itself feels.
    fn built_in(&mut self, program: &str, rest: &[Word], step: &mut Step) -> bool {
        let arguments = Arguments::leading(program, rest);
        let operands = arguments.operands();
        match program {
            "cd" | "pushd" | "popd" => {
                // Only the top of the shell's stack of folders is kept.
                let here = self.expand_whole("$PWD");
                let kept = if program == "cd" { "OLDPWD" } else { "DIRSTACK" };
                let goes_back =
                    program == "popd" || operands.first().is_some_and(|word| word.text == "-");
                let back = if program == "cd" || rest.is_empty() {
                    self.state.variables.get(kept).cloned().unwrap_or_else(Word::hole)
                } else {
                    Word::hole()
                };
                self.change_folder(if goes_back { Some(&back) } else { operands.first() });
                self.assign(kept, if program == "popd" { Word::hole() } else { here.clone() });
                self.assign("OLDPWD", here);
            }
            "eval" => self.evaluate(&joined(operands)),
            "trap" => {
                if let Some(action) = operands.first()
                    && action.text != "-"
                {
                    self.script(action);
                }
            }
            "alias" => {
                for word in operands {
                    let line = word.text.split_once('=').map_or("", |(_, line)| line);
                    self.script(&word.with_text(line));
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" | "unset" | "let" => {
                for word in operands {
                    self.assign(word.text.split('=').next().unwrap_or_default(), Word::hole());
                }
            }
            "printf" if arguments.has("-v") => {
                for name in arguments.values("-v") {
                    self.assign(&name.text, Word::hole());
                }
            }
            _ if Word::from(program).declares() => {
                for (name, value) in operands.iter().filter_map(|word| word.text.split_once('=')) {
                    // An option can make it a number, or another name for a variable.
                    let is_plain =
                        arguments.options().iter().all(|(option, _)| listed("-x -r", option));
                    self.assign(name, if is_plain { value.into() } else { Word::hole() });
                    if arguments.has("-n") {
                        self.state.variables.insert(value.into(), Word::hole());
                    }
                }
            }
            "set" | "shift" | "exit" | "return" | "break" | "continue" | "wait" | ":" | "umask"
            | "shopt" | "ulimit" => {}
            _ => return false,
        }
        step.nature = Nature::Transparent;
        true
    }

    pub(crate) fn change_folder(&mut self, target: Option<&Word>) {
        let home = self.expand_whole("~");
        let target = target.unwrap_or(&home);
        let there = if target.is_glob || target.text.starts_with(['-', '+']) {
            None
        } else {
            self.paths(target)
        };
        // The shell takes `..` off the path as it was written, without following links.
        let there: Option<Vec<_>> =
            there.map(|paths| paths.iter().map(|path| without_dots(path)).collect());
        if there.iter().flatten().any(|path| !path.is_dir() && !self.made.contains(path)) {
            self.stayed.extend(self.state.folders.iter().flatten().cloned());
        }
        self.state.folders = there;
    }
}

pub(crate) fn without_dots(path: &Path) -> std::path::PathBuf {
    let mut plain = std::path::PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}
