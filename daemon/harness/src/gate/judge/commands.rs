//! The verdicts on a line's commands, and what the line needs to leave the sandbox.

use agentd_platform::resolve;
use agentd_protocol::Permission::{Allow, Ask, Deny};
use agentd_shell::{Fit, How, Nature, Risk, Step, Touch};

use super::{Hearing, Judge, Opinion, brief, by_rule, strictest};
use crate::{
    gate::{
        deleting::at_stake,
        footprint::{targets_by_step, without_following},
        grants::{Grant, Prefix},
        leaving::Leaving,
    },
    modes::Changes,
    permissions::{Places, places, rules::About},
};

impl Hearing<'_> {
    pub(super) fn line(&mut self, line: &str, steps: &[Step]) {
        if self.judge.sandbox.working.is_some() && self.mode.changes != Changes::Never {
            self.leaving = Some(Leaving::new(line));
        }
        if let Some((verdict, rule)) = self.judge.rules.for_line(line) {
            self.add("bash", line, Some(by_rule(verdict, &rule.text)), false);
        }
        for (index, (step, targets)) in steps.iter().zip(targets_by_step(steps)).enumerate() {
            self.step(line, step, &steps[..index]);
            self.targets(&targets, self.judge.rules.permit(step));
        }
    }

    fn step(&mut self, line: &str, step: &Step, earlier: &[Step]) {
        let Judge { rules, places, .. } = self.judge;
        let is_whole =
            !step.words.is_empty() && step.words.iter().all(|word| word.known().is_some());
        let elsewhere = step
            .cwd
            .as_ref()
            .filter(|&cwd| *cwd != places.cwd)
            .map(|cwd| format!(" (in {})", cwd.display()));
        // What is not known in full can be recognised again only by the whole line.
        let subject = if is_whole && step.cwd.is_some() && !step.is_disguised {
            step.text() + &elsewhere.unwrap_or_default()
        } else {
            line.into()
        };
        if !step.words.is_empty() || step.doubt.is_some() {
            self.program(step, earlier, &subject);
        }
        if step.is_altered
            && let Some(leaving) = &mut self.leaving
        {
            leaving.keep_whole();
        }
        // Where commands need a rule, a redirect needs what the `write` tool needs.
        let is_guarded = step.words.is_empty()
            && rules.for_tool(self.tool).is_some_and(|(verdict, _)| verdict != Allow);
        for Touch { path, is_glob, how } in &step.touches {
            let Some(path) = path else {
                if let Some(leaving) = &mut self.leaving {
                    leaving.keep_whole();
                }
                let could_be_denied = rules
                    .may_deny(|about| matches!(about, About::Files { writes: true, .. }))
                    || step.doubt.is_some();
                let is_free = rules.strictest_first().any(|(verdict, rule)| {
                    verdict == Allow && rule.covers("/".as_ref(), true, places)
                });
                let doubt = (!is_free || could_be_denied)
                    .then(|| (Ask, "writes to a place that is known only when it runs".into()));
                self.add("bash", line, strictest([self.on_change(), doubt]), could_be_denied);
                continue;
            };
            let found = if *is_glob { places::matches(path) } else { Vec::new() };
            for named in found.iter().chain([path]).filter(|named| !Places::is_device(named)) {
                let real =
                    if *how == How::Replaces { without_following(named) } else { resolve(named) };
                let baseline =
                    if is_guarded && *how == How::Writes { self.baseline("write") } else { None };
                let before = self.judged.len();
                if !Places::is_device(&real) {
                    self.file(named, &real, *how, baseline);
                }
                // The folder's name would not say which command of the line is meant.
                if real == places.cwd && !step.words.is_empty() {
                    for judged in &mut self.judged[before..] {
                        judged.point.subject = brief(&step.text());
                    }
                }
            }
        }
    }

    /// The command itself, apart from its files.
    fn program(&mut self, step: &Step, earlier: &[Step], subject: &str) {
        let Judge { places, leaving_rules, .. } = self.judge;
        let (mut opinion, could_be_denied) = self.command(step, &step.risks);
        let mut deletes = Vec::new();
        if !step.risks.is_empty()
            && let Some(paths) =
                at_stake(step, earlier, places, &|path| self.judge.is_disposable(path))
        {
            let (without_risks, _) = self.command(step, &[]);
            let is_only_risk = without_risks.as_ref().is_none_or(|(verdict, _)| *verdict == Allow);
            if paths.is_empty() {
                opinion = without_risks
                    .or(Some((Allow, "deletes only caches, or what its line makes".into())));
            } else if is_only_risk {
                deletes = paths;
            }
        }
        let asked =
            opinion.as_ref().filter(|(verdict, _)| *verdict == Ask).map(|(_, why)| why.clone());
        // In another folder the same words may mean another repository, with hooks of its own.
        let is_here =
            step.cwd.as_ref().is_some_and(|cwd| [&places.cwd, &places.project].contains(&cwd));
        let widened = |more: Option<String>| {
            let mut reasons: Vec<_> =
                step.risks.iter().map(|&risk| risk.to_owned()).chain(more).collect();
            reasons.sort();
            reasons.dedup();
            let words = if is_here && !step.is_altered { step.prefix() } else { None };
            let wider = words.map(|words| Prefix { words, command: step.text(), reasons });
            Grant { wider, ..Grant::exact("bash", subject) }
        };
        if let Some(leaving) = &mut self.leaving {
            leaving.add(step, widened(None), is_here && leaving_rules.permit(step).is_some());
            if step.needs_outside && (asked.is_some() || !step.risks.is_empty()) {
                leaving.needed_by.get_or_insert_with(|| step.text());
            }
        }
        let grant = widened(asked);
        if let Some(judged) = self.add("bash", subject, opinion, could_be_denied) {
            judged.grant = grant;
            judged.deletes = deletes;
        }
    }

    /// Also says whether it might be what a deny rule names.
    fn command(&self, step: &Step, risks: &[Risk]) -> (Opinion, bool) {
        let rules = &self.judge.rules;
        let patterns = || {
            rules.strictest_first().filter_map(|(verdict, rule)| match &rule.about {
                About::Command(pattern) => Some((verdict, rule, pattern)),
                About::Tool | About::Line(_) | About::Files { .. } | About::Hosts(_) => None,
            })
        };
        let caught = |fit| {
            patterns()
                .find(|(verdict, _, pattern)| *verdict != Allow && pattern.catches(step) == fit)
        };
        let certain = caught(Fit::Yes);
        let possible = caught(Fit::Perhaps);
        let permit = rules.permit(step);
        let risk = risks.first().or(step.doubt.as_ref()).map(|risk| (Ask, (*risk).to_owned()));
        let otherwise = match permit {
            Some(rule) => Some(by_rule(Allow, rule)),
            None if step.nature == Nature::Transparent && step.doubt.is_none() => risk,
            None => strictest([risk, strictest([self.baseline(self.tool), self.baseline("bash")])]),
        };
        let changes = match (self.mode.changes, step.nature) {
            (_, Nature::Transparent | Nature::Reads)
                if step.risks.is_empty() && step.doubt.is_none() =>
            {
                false
            }
            (Changes::Never, Nature::Unknown) => {
                self.judge.sandbox.reading.is_none()
                    || !step.risks.is_empty()
                    || step.doubt.is_some()
            }
            _ => true,
        };
        let opinions = [
            certain.map(|(verdict, rule, _)| by_rule(verdict, &rule.text)),
            possible
                .map(|(_, rule, _)| (Ask, format!("may turn out to fit the rule {}", rule.text))),
            otherwise,
            if changes { self.on_change() } else { None },
        ];
        let is_unreadable = step.doubt.is_some()
            && step.words.first().is_none_or(|name| {
                name.known().is_none() || step.nature == Nature::Unknown && permit.is_none()
            });
        let could_be_denied = possible.is_some_and(|(verdict, ..)| verdict == Deny)
            || is_unreadable
                && rules.may_deny(|about| matches!(about, About::Command(_) | About::Files { .. }));
        (strictest(opinions), could_be_denied)
    }
}
