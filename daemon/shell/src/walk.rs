//! Goes through a line's syntax in the order in which it would run, keeping track of the folder and
//! of the variables that it sets. Where two ways meet, only what both agree on is still known.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use brush_parser::ast::*;

use crate::{
    How, Place, Step, Touch, Word,
    parse::{self, TOO_COMPLEX},
};

const MAX_DEPTH: usize = 24;
/// How many commands and nested texts are looked at.
const MAX_EFFORT: usize = 5000;
const MAX_FOLDERS: usize = 8;
/// A loop over more values than this is walked once, with its variable unknown.
const MAX_UNROLLED: usize = 16;

pub(crate) struct Walk<'a> {
    pub place: &'a Place<'a>,
    pub steps: Vec<Step>,
    pub state: State,
    pub input: Input,
    /// Where the line still is if a `cd` in the present chain has failed.
    pub stayed: Vec<PathBuf>,
    /// The folders that the line has made.
    pub made: Vec<PathBuf>,
    /// The names of the files that the line has fetched, once it has fetched anything.
    pub downloads: Option<Vec<String>>,
    /// The branch that the line has switched to.
    pub branch: Option<Word>,
    pub functions: HashMap<String, FunctionBody>,
    /// Stands for a number or a date, which can be neither an option nor a way out of a folder.
    guess: &'static str,
    /// Whether any word has had that put into it.
    pub has_guessed: Cell<bool>,
    depth: usize,
    effort: usize,
}

#[derive(Clone, PartialEq)]
pub(crate) struct State {
    /// Each folder that the line may be in. `None` if it could be any.
    pub folders: Option<Vec<PathBuf>>,
    pub variables: BTreeMap<String, Word>,
    pub is_disguised: bool,
}

/// What a command would read if it read its standard input.
#[derive(Clone)]
pub(crate) enum Input {
    Nothing,
    /// Another command's output.
    Piped,
    File(Word),
    Text(Word),
}

impl State {
    pub fn folder(&self) -> Option<&Path> {
        self.folders.as_ref().filter(|folders| folders.len() == 1).map(|folders| &*folders[0])
    }

    fn may_be_in(&mut self, others: &[PathBuf]) {
        if let Some(folders) = &mut self.folders {
            folders.extend(others.iter().cloned());
            folders.sort();
            folders.dedup();
        }
        self.folders.take_if(|folders| folders.len() > MAX_FOLDERS);
    }

    fn merge(&mut self, other: &Self) {
        if other.folders.is_none() {
            self.folders = None;
        }
        self.may_be_in(other.folders.as_deref().unwrap_or_default());
        self.is_disguised |= other.is_disguised;
        for name in self.variables.keys().chain(other.variables.keys()).cloned().collect::<Vec<_>>()
        {
            if self.variables.get(&name) != other.variables.get(&name) {
                self.variables.insert(name, Word::hole());
            }
        }
    }
}

impl<'a> Walk<'a> {
    pub fn new(place: &'a Place, guess: &'static str) -> Self {
        Self {
            place,
            steps: Vec::new(),
            state: State {
                folders: Some(vec![place.cwd.into()]),
                variables: BTreeMap::new(),
                is_disguised: false,
            },
            input: Input::Nothing,
            stayed: Vec::new(),
            made: Vec::new(),
            downloads: None,
            branch: None,
            functions: HashMap::new(),
            guess,
            has_guessed: Cell::new(false),
            depth: 0,
            effort: 0,
        }
    }

    pub fn guess(&self) -> Word {
        self.has_guessed.set(true);
        self.guess.into()
    }

    pub fn line(&mut self, text: &str) {
        self.nested(|walk| match parse::program(text) {
            Ok(program) => {
                for list in &program.complete_commands {
                    walk.list(list);
                }
            }
            Err(doubt) => walk.doubt(doubt),
        });
    }

    pub fn doubt(&mut self, doubt: &'static str) {
        if self.steps.last().is_none_or(|last| last.doubt != Some(doubt)) {
            self.steps.push(Step { doubt: Some(doubt), ..Step::default() });
        }
    }

    /// Everything that can recurse goes through here.
    pub fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        self.effort += 1;
        if self.depth == MAX_DEPTH || self.effort > MAX_EFFORT {
            return self.doubt(TOO_COMPLEX);
        }
        self.depth += 1;
        work(self);
        self.depth -= 1;
    }

    /// In a shell of its own, whose changes are lost.
    pub fn apart(&mut self, work: impl FnOnce(&mut Self)) {
        let saved = (self.state.clone(), self.stayed.clone(), self.functions.clone());
        work(self);
        (self.state, self.stayed, self.functions) = saved;
    }

    /// Where a word leads from each folder that the line may be in.
    pub fn paths(&self, word: &Word) -> Option<Vec<PathBuf>> {
        let path = Path::new(word.known()?);
        if path.is_absolute() {
            return Some(vec![path.into()]);
        }
        Some(self.state.folders.as_ref()?.iter().map(|folder| folder.join(path)).collect())
    }

    pub fn touches(&self, word: &Word, how: How) -> Vec<Touch> {
        let touch = |path| Touch { path, is_glob: word.is_glob, how };
        match self.paths(word) {
            Some(paths) => paths.into_iter().map(Some).map(touch).collect(),
            // Of `$DIR/.env`, the name alone still says what it is.
            None if matches!(how, How::Reads | How::Names) => {
                let name = word.with_text(word.text.rsplit('/').next().unwrap_or_default());
                Vec::from_iter(name.known().map(|name| touch(Some(self.place.cwd.join(name)))))
            }
            None => vec![touch(None)],
        }
    }

    pub fn function(&mut self, FunctionBody(body, redirects): &FunctionBody) {
        self.redirected(redirects.as_ref(), |walk| walk.compound(body));
    }

    fn perhaps(&mut self, work: impl FnOnce(&mut Self)) {
        let before = self.state.clone();
        work(self);
        self.state.merge(&before);
    }

    /// Any number of times. What one round changes is unknown in the next.
    fn repeatedly(&mut self, round: impl Fn(&mut Self)) {
        let before = self.state.clone();
        self.perhaps(&round);
        if self.state != before {
            self.state.folders.take_if(|after| Some(&*after) != before.folders.as_ref());
            self.perhaps(&round);
        }
    }

    pub fn list(&mut self, list: &CompoundList) {
        for CompoundListItem(chain, separator) in &list.0 {
            match separator {
                SeparatorOperator::Async => {
                    let first = self.steps.len();
                    self.apart(|walk| walk.chain(chain));
                    for target in self.steps[first..].iter_mut().flat_map(|step| &mut step.targets)
                    {
                        target.outlives_line = true;
                    }
                }
                SeparatorOperator::Sequence => self.chain(chain),
            }
        }
    }

    fn chain(&mut self, chain: &AndOrList) {
        let outer = std::mem::take(&mut self.stayed);
        self.pipeline(&chain.first);
        let mut any = self.state.clone();
        for next in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = next;
            if let AndOr::Or(_) = next {
                any.may_be_in(&self.stayed);
                self.state = any.clone();
            }
            self.pipeline(pipeline);
            any.merge(&self.state);
        }
        any.may_be_in(&std::mem::replace(&mut self.stayed, outer));
        self.state = any;
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        match (&pipeline.seq[..], pipeline.bang) {
            ([only], false) => return self.command(only),
            ([only], true) => return self.perhaps(|walk| walk.command(only)),
            _ => {}
        }
        let input = self.input.clone();
        for command in &pipeline.seq {
            self.apart(|walk| walk.command(command));
            self.input = Input::Piped;
        }
        self.input = input;
    }

    fn command(&mut self, command: &Command) {
        self.nested(|walk| match command {
            Command::Simple(simple) => walk.simple(simple),
            Command::Compound(body, redirects) => {
                walk.redirected(redirects.as_ref(), |walk| walk.compound(body))
            }
            Command::ExtendedTest(test, redirects) => {
                walk.redirected(redirects.as_ref(), |walk| walk.test(&test.expr))
            }
            // It is walked here too, as something that we cannot see may call it.
            Command::Function(FunctionDefinition { fname, body }) => {
                walk.functions.insert(fname.value.clone(), body.clone());
                walk.apart(|walk| walk.function(body));
            }
        });
    }

    fn compound(&mut self, command: &CompoundCommand) {
        match command {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.apart(|walk| walk.list(&subshell.list)),
            CompoundCommand::Coprocess(coprocess) => self.fed(|walk| walk.command(&coprocess.body)),
            CompoundCommand::Arithmetic(command) => drop(self.expand_text(&command.expr.value)),
            CompoundCommand::ArithmeticForClause(clause) => self.repeatedly(|walk| {
                for part in
                    [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten()
                {
                    walk.expand_text(&part.value);
                }
                walk.list(&clause.body.list);
            }),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => self
                .repeatedly(|walk| {
                    walk.list(&clause.0);
                    walk.list(&clause.1.list);
                }),
            CompoundCommand::ForClause(clause) => self.for_each(clause),
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                self.perhaps(|walk| walk.list(&clause.then));
                for other in clause.elses.iter().flatten() {
                    if let Some(condition) = &other.condition {
                        self.perhaps(|walk| walk.list(condition));
                    }
                    self.perhaps(|walk| walk.list(&other.body));
                }
            }
            CompoundCommand::CaseClause(clause) => {
                for pattern in clause.cases.iter().flat_map(|case| &case.patterns) {
                    self.expand_whole(&pattern.value);
                }
                self.expand_whole(&clause.value.value);
                for list in clause.cases.iter().flat_map(|case| &case.cmd) {
                    self.perhaps(|walk| walk.list(list));
                }
            }
        }
    }

    fn for_each(
        &mut self,
        ForClauseCommand { variable_name, values, body, .. }: &ForClauseCommand,
    ) {
        let values: Vec<_> =
            values.iter().flatten().flat_map(|value| self.expand(&value.value)).collect();
        let round = |walk: &mut Self, value: Word| {
            walk.assign(variable_name, value);
            walk.list(&body.list);
        };
        if values.is_empty() || values.len() > MAX_UNROLLED {
            return self.repeatedly(|walk| round(walk, Word::hole()));
        }
        for value in values {
            match value.known() {
                Some(_) if !value.is_glob => self.perhaps(|walk| round(walk, value)),
                _ => self.repeatedly(|walk| round(walk, value.clone())),
            }
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(_, word) => drop(self.expand_whole(&word.value)),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.expand_whole(&left.value);
                self.expand_whole(&right.value);
            }
        }
    }
}
