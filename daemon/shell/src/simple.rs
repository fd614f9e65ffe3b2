//! One simple command as it is written: its assignments, its words and its redirects.

use brush_parser::ast::{self, *};

use crate::{
    How, Nature, Step, Target, Touch, Word,
    targets::is_known,
    walk::{Input, Walk},
};

impl Walk<'_> {
    pub(crate) fn simple(&mut self, command: &SimpleCommand) {
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        let mut redirects = Vec::new();
        let name = command.word_or_name.clone().map(CommandPrefixOrSuffixItem::Word);
        let items = command.prefix.iter().flat_map(|prefix| &prefix.0).chain(&name);
        for item in items.chain(command.suffix.iter().flat_map(|suffix| &suffix.0)) {
            match item {
                CommandPrefixOrSuffixItem::IoRedirect(redirect) => redirects.push(redirect.clone()),
                CommandPrefixOrSuffixItem::Word(word) => words.extend(self.expand(&word.value)),
                CommandPrefixOrSuffixItem::ProcessSubstitution(kind, subshell) => {
                    self.process(kind, subshell);
                    words.push("/dev/fd/63".into());
                }
                CommandPrefixOrSuffixItem::AssignmentWord(assignment, _) if words.is_empty() => {
                    assignments.push(self.assignment(assignment))
                }
                CommandPrefixOrSuffixItem::AssignmentWord(assignment, _) if words[0].declares() => {
                    let (name, value) = self.assignment(assignment);
                    words.push(format!("{name}={}", value.text).into());
                }
                CommandPrefixOrSuffixItem::AssignmentWord(_, word) => {
                    words.extend(self.expand(&word.value))
                }
            }
        }
        self.redirected(Some(&RedirectList(redirects)), |walk| {
            match (words.is_empty(), assignments.is_empty()) {
                (true, _) => {
                    for (name, value) in assignments {
                        walk.assign(&name, value);
                    }
                }
                (false, true) => walk.run(&words),
                // They hold for this command alone, while a `cd` or a function may change things for good.
                (false, false) => {
                    let before = walk.state.clone();
                    for (name, value) in &assignments {
                        walk.assign(name, value.clone());
                    }
                    walk.run(&words);
                    walk.state.is_disguised = before.is_disguised;
                    for (name, _) in assignments {
                        walk.state.variables.remove(&name);
                        walk.state
                            .variables
                            .extend(before.variables.get(&name).map(|value| (name, value.clone())));
                    }
                }
            }
        });
    }

    fn assignment(
        &mut self,
        Assignment { name, value, append, .. }: &Assignment,
    ) -> (String, Word) {
        let value = match value {
            AssignmentValue::Scalar(word) => Some(self.expand_whole(&word.value)),
            AssignmentValue::Array(items) => {
                for (key, item) in items {
                    if let Some(key) = key {
                        self.expand(&key.value);
                    }
                    self.expand(&item.value);
                }
                None
            }
        };
        match name {
            AssignmentName::VariableName(name) => {
                let value = if *append { None } else { value };
                (name.clone(), value.unwrap_or_else(Word::hole))
            }
            AssignmentName::ArrayElementName(name, index) => {
                self.expand_text(index);
                (name.clone(), Word::hole())
            }
        }
    }

    pub(crate) fn redirected(
        &mut self,
        redirects: Option<&RedirectList>,
        work: impl FnOnce(&mut Self),
    ) {
        let input = self.input.clone();
        let mut step = Step { nature: Nature::Transparent, ..Step::default() };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            let touches = self.redirect(redirect, &mut step);
            let appends = matches!(
                redirect,
                IoRedirect::File(_, IoFileRedirectKind::Append, _)
                    | IoRedirect::OutputAndError(_, true)
            );
            let targets = touches.iter().filter_map(Target::of);
            step.targets.extend(targets.map(|target| Target { is_destroyed: !appends, ..target }));
            step.touches.extend(touches);
        }
        if !step.touches.is_empty() || step.is_altered {
            step.changes_only_targets =
                is_known(&step) && !step.targets.iter().any(|target| target.is_glob);
            self.steps.push(step);
        }
        work(self);
        self.input = input;
    }

    fn redirect(&mut self, redirect: &IoRedirect, step: &mut Step) -> Vec<Touch> {
        use IoFileRedirectKind::{DuplicateInput, Read};
        let (word, how): (&ast::Word, _) = match redirect {
            IoRedirect::File(_, Read, IoFileRedirectTarget::Filename(word)) => (word, How::Reads),
            IoRedirect::File(_, DuplicateInput, _)
            | IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => {
                self.input = Input::Piped;
                if let IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(word)) = redirect {
                    self.expand(&word.value);
                }
                return Vec::new();
            }
            // `>&2` names no file, but `>&log` does.
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(word))
                if word.value.chars().all(|c| c.is_ascii_digit() || c == '-') =>
            {
                return Vec::new();
            }
            IoRedirect::File(
                _,
                _,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            )
            | IoRedirect::OutputAndError(word, _) => (word, How::Writes),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(kind, subshell)) => {
                self.process(kind, subshell);
                self.input = Input::Piped;
                return Vec::new();
            }
            IoRedirect::HereString(_, word) => {
                self.input = Input::Text(self.expand_whole(&word.value));
                return Vec::new();
            }
            IoRedirect::HereDocument(_, IoHereDocument { requires_expansion, doc, .. }) => {
                self.input = Input::Text(if *requires_expansion {
                    self.expand_text(&doc.value)
                } else {
                    doc.value.as_str().into()
                });
                return Vec::new();
            }
        };
        let targets = self.expand(&word.value);
        if let (How::Reads, Some(file)) = (how, targets.first()) {
            self.input = Input::File(file.clone());
            step.is_altered |= self.paths(file).is_none();
        }
        let is_both = matches!(redirect, IoRedirect::File(_, IoFileRedirectKind::ReadAndWrite, _));
        let ways = [how].into_iter().chain(is_both.then_some(How::Reads));
        ways.flat_map(|how| targets.iter().map(move |target| (target, how)))
            .flat_map(|(target, how)| self.touches(target, how))
            .collect()
    }

    fn process(&mut self, kind: &ProcessSubstitutionKind, subshell: &SubshellCommand) {
        match kind {
            ProcessSubstitutionKind::Read => self.apart(|walk| walk.list(&subshell.list)),
            ProcessSubstitutionKind::Write => self.fed(|walk| walk.list(&subshell.list)),
        }
    }

    /// Apart, and reading what another command writes.
    pub(crate) fn fed(&mut self, work: impl FnOnce(&mut Self)) {
        let input = std::mem::replace(&mut self.input, Input::Piped);
        self.apart(work);
        self.input = input;
    }
}
