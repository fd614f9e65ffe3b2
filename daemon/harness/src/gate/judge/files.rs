//! The verdicts on the files that a call reads, writes or would destroy unsaved.

use std::{path::Path, sync::Arc};

use agentd_platform::Policy;
use agentd_protocol::Permission::{Allow, Ask, Deny};
use agentd_shell::How;
use agentd_workspace::{Loss, Target, losses};

use super::{FileSubject, Hearing, Judge, Opinion, by_rule, strictest};
use crate::{
    gate::{footprint::without_following, grants::DESTROY},
    modes::Changes,
    permissions::places::OUTSIDE,
};

const WITHHELD: &str = "is outside the sandbox";
const PROTECTED: &str = "is protected by the sandbox";
const OUR_CONFIGURATION: &str = "is this agent's own configuration";

impl Hearing<'_> {
    /// One of the files of a file tool's call.
    pub(super) fn named_file(&mut self, file: &FileSubject) {
        let FileSubject { named, real, is_written, judged_as } = file;
        let tool = judged_as.unwrap_or(self.tool);
        if self.judge.rules.bans(tool) {
            self.add(tool, tool, self.baseline(tool), false);
            return;
        }
        self.is_edit = tool == "edit";
        let how = if *is_written { How::Writes } else { How::Reads };
        let named =
            if named.starts_with("~") { real.clone() } else { self.judge.places.cwd.join(named) };
        self.file(&named, real, how, self.baseline_of_any(&[self.tool, tool]));
        if *is_written {
            self.targets(&[Target::file(real.clone())], None);
        }
    }

    /// `permit` is the rule that allows the very command, if there is one.
    pub(super) fn targets(&mut self, targets: &[Target], permit: Option<&str>) {
        if !self.judge.ledger.is_kept() {
            return;
        }
        for loss in losses(targets, self.judge.ledger.settings()) {
            self.loss(&loss, permit);
        }
    }

    pub(super) fn loss(&mut self, Loss { path, why }: &Loss, permit: Option<&str>) {
        if self.judge.is_disposable(path) {
            return;
        }
        let opinion = match permit {
            Some(rule) => by_rule(Allow, rule),
            None => (Ask, format!("cannot be saved first, so undo will not bring it back: {why}")),
        };
        if let Some(judged) = self.add(DESTROY, &path.display().to_string(), Some(opinion), false) {
            judged.deletes = vec![path.clone()];
        }
    }

    /// `named` is the path as it was written, which may say more than where it leads.
    pub(super) fn file(&mut self, named: &Path, real: &Path, how: How, baseline: Opinion) {
        let Judge { rules, places, .. } = self.judge;
        let is_written = matches!(how, How::Writes | How::Replaces);
        let is_file_tool = self.is_file_tool;
        if how == How::Names && real.symlink_metadata().is_err() {
            return;
        }
        // With a final slash, the name of a link would count as where it leads.
        let as_named = without_following(named.components().as_path());
        let either = |holds: &dyn Fn(&Path) -> bool| holds(real) || holds(&as_named);
        let is_shown = !is_written || self.is_edit;
        let rule = rules.strictest_first().find(|(verdict, rule)| match verdict {
            Allow => rule.covers(real, is_written, places),
            Ask | Deny => {
                let covers = |path: &Path| {
                    rule.covers(path, is_written, places)
                        || is_shown && rule.covers(path, false, places)
                };
                either(&|path| covers(path) || places.twin(path).is_some_and(|twin| covers(&twin)))
            }
        });
        let is_ours = is_written && either(&|path| places.is_our_configuration(path));
        let is_secret = || (is_shown || real.exists()) && either(&|path| places.is_secret(path));
        let policy = self.policy();
        let is_opened = policy.as_ref().is_some_and(|policy| policy.may_write(real));
        let objection = if is_ours {
            Some(OUR_CONFIGURATION)
        } else {
            let to_writing =
                if is_written { places.objection(named, real, is_opened) } else { None };
            to_writing.or_else(|| is_secret().then_some("may hold secrets"))
        };
        let own = objection.map(|why| (Ask, why.to_owned()));
        // A tool of an extension's or a server's is in no sandbox.
        let is_bound = is_file_tool || self.leaving.is_some();
        let is_withheld = is_bound
            && policy.is_some_and(|policy| {
                is_written && !is_opened || is_shown && !policy.may_read(real) && real.exists()
            });
        let is_left_to_sandbox = !is_file_tool
            && self.mode.changes == Changes::Never
            && self.judge.sandbox.reading.is_some()
            && real.starts_with(&places.temp)
            && !real.starts_with(&places.project);
        let withheld = if real.starts_with(&places.project) { PROTECTED } else { WITHHELD };
        let opinion = strictest([
            match rule {
                // A rule for a whole folder is not meant to open the secrets and the settings in it.
                Some((Allow, rule))
                    if !rule.names(real, places) && objection.is_some_and(|why| why != OUTSIDE) =>
                {
                    own
                }
                Some((verdict, rule)) => Some(by_rule(verdict, &rule.text)),
                None => strictest([own, baseline]),
            },
            if is_written && !is_left_to_sandbox { self.on_change() } else { None },
            is_withheld.then(|| (Ask, withheld.into())),
        ]);
        let opinion = match opinion {
            Some((Ask, why)) if is_withheld && is_file_tool && why != withheld => {
                Some((Ask, format!("{why}, and {withheld}")))
            }
            opinion => opinion,
        };
        if is_withheld && let Some(leaving) = &mut self.leaving {
            leaving.need_for_file();
        }
        if opinion.is_none() && !is_file_tool {
            return;
        }
        let needs_person = is_withheld && is_file_tool;
        let tool = if is_written { "write" } else { "read" };
        if let Some(judged) =
            self.add(tool, &real.display().to_string(), opinion, is_ours || needs_person)
        {
            judged.needs_person = needs_person;
        }
    }

    /// That of the sandbox for working, if there is one.
    fn policy(&self) -> Option<Arc<Policy>> {
        self.judge.sandbox.working.as_ref().map(|working| working.policy())
    }
}
