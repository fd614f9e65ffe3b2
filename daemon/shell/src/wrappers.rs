//! Programs that run another command, which is then judged as if it stood alone.

use crate::{
    How, Nature, Step, Word,
    arguments::{Arguments, listed},
    walk::{Input, Walk},
    words::HOLE,
    words::joined,
};

/// The command follows their options.
const PLAIN: &str =
    "env nice ionice nohup setsid stdbuf time command builtin exec busybox unbuffer caffeinate";
/// The same, but they do something of their own too.
const ACTIVE: &str = "sudo doas pkexec run0 strace ltrace valgrind unshare nsenter xvfb-run fakeroot proxychains npx bunx dotenv";
/// One operand comes before the command.
const AFTER_ONE: &str = "timeout taskset chrt flock chroot";
const SUBCOMMANDS: [&str; 10] = [
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "yarn exec",
    "yarn dlx",
    "uv run",
    "poetry run",
    "pipenv run",
    "bundle exec",
    "conda run",
];
const DELETING: &str = "rm unlink shred";

impl Walk<'_> {
    /// Returns whether it is such a program.
    pub(crate) fn unwrap(&mut self, program: &str, rest: &[Word], step: &mut Step) -> bool {
        let pair = rest
            .first()
            .map(|word| format!("{program} {}", word.text))
            .filter(|pair| SUBCOMMANDS.contains(&&**pair));
        let (name, rest) = pair.as_ref().map_or((program, rest), |pair| (pair, &rest[1..]));
        let arguments = Arguments::leading(name, rest);
        let operands = arguments.operands();
        match name {
            "command" if arguments.has("-v -V") => return false,
            "env" if operands.is_empty() && !arguments.has("-S --split-string") => return false,
            "command" | "builtin" => self.run_program(operands),
            "env" | "sudo" | "doas" => self.with_variables(&arguments),
            // They run a package's program under its own name too.
            "pnpm" | "yarn"
                if rest.first().is_some_and(|word| listed("rimraf npm prisma", &word.text)) =>
            {
                self.inner(rest)
            }
            "watch" => self.script(&joined(operands)),
            "xargs" | "parallel" => self.for_each_input(name, &arguments),
            "find" => self.find(rest, step),
            "fd" | "fdfind" => {
                let at =
                    rest.iter().position(|word| listed("-x -X --exec --exec-batch", &word.text));
                if let Some(at) = at {
                    self.inner(&[&rest[at + 1..], &[Word::hole()]].concat());
                }
                return false;
            }
            _ if listed(AFTER_ONE, name) => match operands {
                [_, flag, line] if flag.text == "-c" => self.script(line),
                _ => self.inner(operands.get(1..).unwrap_or_default()),
            },
            _ if listed(PLAIN, name) || listed(ACTIVE, name) || pair.is_some() => {
                self.inner(operands)
            }
            _ => return false,
        }
        let arguments = if name == "find" { Arguments::parse(name, rest) } else { arguments };
        self.marked_options(&arguments, step);
        let is_transparent = listed(PLAIN, name) || listed("timeout xargs watch", name);
        step.nature = if is_transparent { Nature::Transparent } else { step.nature };
        true
    }

    /// In a process of its own, where a `cd` would change nothing for the line.
    pub(crate) fn inner(&mut self, words: &[Word]) {
        self.apart(|walk| walk.run_program(words));
    }

    fn with_variables(&mut self, arguments: &Arguments) {
        let operands = arguments.operands();
        let count = operands
            .iter()
            .take_while(|word| word.text == "-" || word.text.contains('=') && !word.is_open())
            .count();
        self.apart(|walk| {
            for folder in arguments.values("-C -D --chdir") {
                walk.change_folder(Some(&folder));
            }
            for (name, value) in
                operands[..count].iter().filter_map(|word| word.text.split_once('='))
            {
                walk.assign(name, value.into());
            }
            match arguments
                .values("--split-string")
                .into_iter()
                .chain(arguments.values("-S"))
                .next()
            {
                Some(line) => walk.script(&joined(&[&[line], operands].concat())),
                None => walk.run_program(&operands[count..]),
            }
        });
    }

    /// The arguments come from the input, so they could be anything.
    fn for_each_input(&mut self, program: &str, arguments: &Arguments) {
        let template = arguments.operands().iter().take_while(|word| !word.text.starts_with(":::"));
        let marks = arguments.values("-I --replace");
        let mark = marks.first().map_or("{}", |mark| &mark.text);
        let mut words: Vec<_> = template
            .map(|word| word.with_text(&word.text.replace(mark, &HOLE.to_string())))
            .collect();
        match (program, words.is_empty()) {
            ("parallel", _) => {
                let line = joined(&words).text.replace(HOLE, "$1");
                self.script(&format!("{line} $1").into());
            }
            (_, true) => {}
            (_, false) => {
                if marks.is_empty() {
                    words.push(Word::hole());
                }
                let input = std::mem::replace(&mut self.input, Input::Nothing);
                self.inner(&words);
                self.input = input;
            }
        }
    }

    /// What it finds is somewhere below where it starts.
    fn find(&mut self, rest: &[Word], step: &mut Step) {
        let rest: Vec<_> =
            rest.iter().skip_while(|word| listed("-H -L -P", &word.text)).cloned().collect();
        let count = rest.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
        let starts = if count == 0 { &[".".into()] } else { &rest[..count] };
        if rest.iter().any(|word| word.text == "-delete") {
            step.touches.extend(starts.iter().flat_map(|start| self.touches(start, How::Writes)));
        }
        let name = found_name(&rest);
        let is_action = |word: &Word| listed("-exec -execdir -ok -okdir", &word.text);
        for action in rest.split(is_action).skip(1) {
            let command = action.iter().take_while(|word| !listed("; +", &word.text));
            let before = self.steps.len();
            for start in starts {
                let found = format!("{}/**/{name}", start.text);
                let filled = |word: &Word| Word {
                    text: word.text.replace("{}", &found),
                    is_glob: word.is_glob || word.text.contains("{}"),
                };
                self.inner(&command.clone().map(filled).collect::<Vec<_>>());
            }
            for inner in self.steps[before..].iter_mut().filter(|inner| {
                inner.words.first().is_some_and(|name| listed(DELETING, &name.text))
            }) {
                inner.risks.push("deletes every file that is found");
            }
        }
    }
}

/// A pattern that fits the name of all that `find` acts on.
pub(crate) fn found_name(rest: &[Word]) -> &str {
    let is_action = |word: &&Word| listed("-delete -exec -execdir -ok -okdir", &word.text);
    let tests: Vec<_> = rest.iter().take_while(|word| !is_action(word)).collect();
    let has_alternatives = rest.iter().any(|word| listed("-o -or ,", &word.text));
    let name = (1..tests.len()).find(|&at| {
        tests[at - 1].text == "-name" && (at < 2 || !listed("! -not", &tests[at - 2].text))
    });
    let is_grouped = tests.iter().any(|word| word.text == "(");
    match name.and_then(|at| tests[at].known()) {
        Some(name) if !has_alternatives && !is_grouped => name,
        _ => "*",
    }
}
