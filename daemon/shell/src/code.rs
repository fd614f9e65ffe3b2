//! Shells and interpreters: where the code that they would run comes from.

use crate::{
    How, Nature, Step, Word,
    arguments::{Arguments, listed},
    walk::{Input, Walk},
    words::program_of,
};

const SHELLS: &str = "sh bash dash zsh ksh ash fish csh tcsh";
const INTERPRETERS: &str = "python node deno bun perl ruby php lua pwsh";
const DOWNLOADERS: &str = "curl wget fetch aria2c http https xh lwp-request";
/// How the usual languages delete a tree.
const DELETES_TREE: [&str; 6] =
    ["rmtree(", "rmSync(", "rmdirSync(", "rm_rf", "rm_r(", "remove_tree("];
const STARTS_PROCESS: [&str; 5] = ["system(", "system ", "exec", "subprocess", "popen"];
const RUNS_DOWNLOAD: &str = "runs code that it has just downloaded";

impl Walk<'_> {
    pub(crate) fn code(&mut self, program: &str, rest: &[Word], step: &mut Step) {
        let language = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if listed(DOWNLOADERS, program) {
            let values = Arguments::parse(program, rest).marked('>');
            let names = rest
                .iter()
                .chain(&values)
                .map(|word| word.text.split('?').next().map_or("", program_of).to_owned());
            // `curl URL > FILE` has its redirect in the step before.
            let redirects = self.steps.iter().rev().nth(1).filter(|step| step.words.is_empty());
            let saved = redirects
                .iter()
                .flat_map(|step| &step.touches)
                .filter_map(|touch| touch.path.as_ref()?.file_name()?.to_str());
            let names: Vec<_> = names.chain(saved.map(Into::into)).collect();
            self.downloads.get_or_insert_default().extend(names);
        } else if listed(SHELLS, program) || matches!(program, "source" | ".") {
            self.shell(&Arguments::leading(program, rest), step);
        } else if listed(INTERPRETERS, language) {
            self.interpreter(&Arguments::leading(language, rest), step);
        } else if listed("awk gawk mawk", program) {
            for text in rest {
                inline(text, step);
            }
        }
    }

    pub(crate) fn runs_file(&self, file: &Word, step: &mut Step) {
        if self.downloads.iter().flatten().any(|name| name == program_of(&file.text)) {
            step.risks.push(RUNS_DOWNLOAD);
        }
    }

    fn shell(&mut self, arguments: &Arguments, step: &mut Step) {
        let mut operands =
            arguments.operands().iter().skip_while(|word| word.text.starts_with('+'));
        let first = operands.next();
        let source = match first {
            _ if arguments.has("--version --help -n") => return,
            Some(line) if arguments.has("-c") => Input::Text(line.clone()),
            Some(file) if !arguments.has("-s") && !is_stream(file) => Input::File(file.clone()),
            Some(file) if file.text.starts_with("/dev/fd/6") => Input::Piped,
            _ => self.input.clone(),
        };
        let is_unknown = match source {
            Input::Nothing => false,
            Input::Text(line) if line.known().is_some() => {
                step.nature = Nature::Transparent;
                let is_sourced = matches!(&*step.words[0].text, "source" | ".");
                // A new shell does not see the variables that were not exported.
                self.apart(|walk| {
                    if !is_sourced {
                        for value in walk.state.variables.values_mut() {
                            *value = Word::hole();
                        }
                    }
                    walk.script(&line);
                });
                false
            }
            Input::File(file) => {
                self.runs_file(&file, step);
                step.touches.extend(self.touches(&file, How::Reads));
                // It may set any variable.
                for value in self.state.variables.values_mut() {
                    *value = Word::hole();
                }
                file.known().is_none()
            }
            Input::Text(_) | Input::Piped => true,
        };
        match is_unknown {
            true if self.downloads.is_some() => step.risks.push(RUNS_DOWNLOAD),
            true => step.doubt = Some("runs commands that are known only when it runs"),
            false => {}
        }
    }

    /// Its code cannot be judged, so this goes by where it comes from and by a few telltale words.
    fn interpreter(&mut self, arguments: &Arguments, step: &mut Step) {
        let mut given = arguments.values("-c -e -E --eval -p --print");
        if step.words[0].text == "php" {
            given.extend(arguments.values("-r"));
        }
        let source = match (given.pop(), arguments.operands().first()) {
            (Some(code), _) => Input::Text(code),
            _ if arguments.has("-m --version") => {
                let module = [&arguments.values("-m"), arguments.operands()].concat();
                return step.risks.extend(crate::pattern::risks(&module).0);
            }
            (None, Some(file)) if file.text.starts_with("/dev/fd/6") => Input::Piped,
            (None, Some(file)) if !is_stream(file) => Input::File(file.clone()),
            (None, _) => self.input.clone(),
        };
        match source {
            Input::Piped if self.downloads.is_some() => step.risks.push(RUNS_DOWNLOAD),
            Input::Text(code) if code.is_open() && self.downloads.is_some() => {
                step.risks.push(RUNS_DOWNLOAD)
            }
            Input::Text(code) => inline(&code, step),
            Input::File(file) => self.runs_file(&file, step),
            Input::Piped | Input::Nothing => {}
        }
    }
}

fn inline(code: &Word, step: &mut Step) {
    let has = |marks: &[&str]| marks.iter().any(|mark| code.text.contains(mark));
    if has(&DELETES_TREE)
        || has(&STARTS_PROCESS) && has(&["rm -r", "rm -f", "'rm', '-", "\"rm\", \"-"])
    {
        step.risks.push("has code that deletes folders");
    }
}

fn is_stream(file: &Word) -> bool {
    listed("- /dev/stdin", &file.text)
        || file.text.starts_with("/dev/fd/")
        || file.text.starts_with("/proc/self/fd/")
}
