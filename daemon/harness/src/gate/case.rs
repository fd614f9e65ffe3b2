//! One call between its judging and its decision: what still asks once the grants are counted, and
//! whether it leaves the sandbox.

use std::path::PathBuf;

use agentd_protocol::{Extent, Mode, Permission, Point, Ruling};

use super::{
    dialog::Matter,
    grants::{Grant, Grants},
    judge::{Findings, Judged, brief},
    leaving::Leaving,
};
use crate::modes::Definition;

const NEEDS_OUTSIDE: &str = "cannot do its work in the sandbox";

#[derive(Clone)]
pub(super) struct Case {
    judged: Vec<Judged>,
    /// `None` if it is no command in a sandbox that can be left.
    leaving: Option<Leaving>,
    /// Why the user is to be asked to let it leave, if they are.
    why_leave: Option<String>,
    /// A rule or a grant lets it leave.
    pub may_leave: bool,
    pub is_second_try: bool,
}

impl Case {
    /// With a `reason`, it is to leave the sandbox whatever the findings say.
    pub fn new(
        Findings { judged, leaving, .. }: Findings,
        reason: Option<String>,
        mode: Mode,
    ) -> Self {
        let needed = leaving.as_ref().and_then(|leaving| leaving.needed_by.as_ref());
        let why_leave =
            reason.or(needed.map(|command| format!("`{}` {NEEDS_OUTSIDE}", brief(command))));
        let may_ask = leaving.is_some() && Definition::of(mode).asks;
        Self {
            judged,
            may_leave: leaving.as_ref().is_some_and(|leaving| leaving.grants.is_empty()),
            leaving,
            why_leave: if may_ask { why_leave } else { None },
            is_second_try: false,
        }
    }

    /// For a command that was admitted, and has run inside.
    pub fn second_try(findings: Findings, reason: String, mode: Mode) -> Self {
        Self { judged: Vec::new(), is_second_try: true, ..Self::new(findings, Some(reason), mode) }
    }

    pub fn verdict(&self) -> Permission {
        self.judged.iter().map(|judged| judged.point.verdict).max().unwrap_or(Permission::Allow)
    }

    pub fn asks_to_leave(&self) -> bool {
        self.why_leave.is_some() && !self.may_leave && self.verdict() != Permission::Deny
    }

    pub fn has_question(&self) -> bool {
        self.verdict() == Permission::Ask || self.asks_to_leave()
    }

    /// `known` are the grants as they were, if they have been read. One is never used unless it is read afresh.
    pub fn depends_on_history(&self, known: Option<&Grants>) -> bool {
        self.has_question()
            || self.leaving.is_some() && known.is_none_or(|it| self.is_leave_granted(it))
    }

    pub fn apply(&mut self, grants: &Grants) {
        self.may_leave |= self.is_leave_granted(grants);
        for judged in self.asking() {
            match grants.covering(&judged.grant) {
                Some(Extent::Session) => judged.allow("was allowed for this session"),
                Some(Extent::Project) => judged.allow("was allowed for this project"),
                None => {}
            }
        }
    }

    pub fn lift_deletions(&mut self, is_own_work: impl Fn(&[PathBuf]) -> bool) {
        for judged in self.asking() {
            if !judged.deletes.is_empty() && is_own_work(&judged.deletes) {
                judged.allow("deletes only what this session has made");
            }
        }
    }

    /// Those that have the call's verdict, and in which a rule, a risk or the mode had a say.
    pub fn deciding_points(&self) -> Vec<Judged> {
        let verdict = self.verdict();
        let deciding = self.judged.iter().filter(|it| it.point.verdict == verdict && it.is_notable);
        deciding.cloned().collect()
    }

    pub fn matter(&self) -> Matter {
        Matter {
            points: if self.verdict() == Permission::Ask {
                self.deciding_points()
            } else {
                Vec::new()
            },
            leaving: if self.asks_to_leave() { self.why_leave.clone() } else { None },
            is_second_try: self.is_second_try,
        }
    }

    /// What "always" would remember.
    pub fn wanted_grants(&self) -> Vec<&Grant> {
        let asking = self.judged.iter().filter(|judged| judged.point.verdict == Permission::Ask);
        let mut grants: Vec<_> = asking.map(|judged| &judged.grant).collect();
        if self.asks_to_leave()
            && let Some(leaving) = &self.leaving
        {
            grants.extend(&leaving.grants);
        }
        grants
    }

    pub fn ruling(self) -> Ruling {
        let mut points: Vec<_> = self.judged.iter().map(|judged| judged.point.clone()).collect();
        if let Some(Leaving { line, needed_by, .. }) = &self.leaving {
            let subject = brief(needed_by.as_ref().unwrap_or(line));
            if self.asks_to_leave() {
                points.push(Point {
                    verdict: Permission::Ask,
                    subject,
                    reason: NEEDS_OUTSIDE.into(),
                });
            } else if self.may_leave {
                let reason = "was allowed to run outside the sandbox".into();
                points.push(Point { verdict: Permission::Allow, subject, reason });
            }
        }
        let verdict = points.iter().map(|point| point.verdict).max().unwrap_or(Permission::Allow);
        Ruling { verdict, points }
    }

    fn asking(&mut self) -> impl Iterator<Item = &mut Judged> {
        self.judged.iter_mut().filter(|judged| judged.point.verdict == Permission::Ask)
    }

    fn is_leave_granted(&self, grants: &Grants) -> bool {
        let is_granted = |grant| grants.covering(grant).is_some();
        self.leaving.as_ref().is_some_and(|leaving| leaving.grants.iter().all(is_granted))
    }
}

impl Judged {
    fn allow(&mut self, reason: &str) {
        self.point.verdict = Permission::Allow;
        self.point.reason = reason.into();
    }
}
