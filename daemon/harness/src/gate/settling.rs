//! From a judged call to its decision: the question, what the answer allows, and the record of it.

use std::{pin::pin, sync::Arc};

use agentd_agent::{Run, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{EntryBody, Error, Extent, Level, Permission, ToolCall, json::to_value};
use agentd_tools::arguments;
use serde_json::json;

use super::{
    Gate, STAYED_INSIDE, Subject,
    case::Case,
    denied,
    dialog::{MAX_SHOWN, Reply, sentences},
    grants::PRIVATE,
    judge::brief,
};
use crate::modes::{Changes, Definition};

const DECISION_TYPE: &str = "agentd.decision";
const VERSION: u32 = 1;
const ONLY_A_PERSON: &str =
    "only a person can let a call out of the sandbox, and none has answered";

const RAN_TWICE: &str =
    "\n[The sandbox stopped a first try part-way. This is the second, of the whole line, outside.]";

impl Gate {
    /// Asks if need be, and records the decision.
    pub(super) async fn settle(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        mut case: Case,
    ) -> Result<Verdict, Error> {
        let reply = self.ask(run, tool, call, &mut case).await?;
        let points = case.deciding_points();
        let asks_to_leave = case.asks_to_leave();
        let is_only_about_leaving = reply.is_some() && case.verdict() == Permission::Allow;
        let refusal = match &reply {
            None if case.verdict() == Permission::Deny => Some(sentences(&points, "; ")),
            None | Some(Reply::Allowed(_)) => None,
            Some(Reply::Refused(why)) => Some(why.clone()),
            Some(Reply::Policy { .. } | Reply::Silence(_)) if is_only_about_leaving => None,
            Some(Reply::Policy { allows: true }) if !points.iter().any(|it| it.needs_person) => {
                None
            }
            Some(Reply::Policy { allows: true })
                if points.iter().any(|it| it.grant.tool == PRIVATE) =>
            {
                Some(format!(
                    "{}, which only a person or a rule that names it can allow",
                    sentences(&points, "; ")
                ))
            }
            Some(Reply::Policy { allows: true }) => {
                Some(format!("{}, and {ONLY_A_PERSON}", sentences(&points, "; ")))
            }
            Some(Reply::Policy { allows: false }) => Some(format!(
                "{}. That needs approval, and nobody is there to give it",
                sentences(&points, "; ")
            )),
            Some(Reply::Silence(why)) => Some((*why).into()),
        };
        let is_outside = refusal.is_none()
            && (case.may_leave || asks_to_leave && matches!(reply, Some(Reply::Allowed(_))));
        if is_outside || asks_to_leave {
            let mut calls = self.calls.lock();
            let admission = calls.entry(call.id.clone()).or_default();
            admission.is_outside = is_outside;
            admission.has_asked_to_leave = asks_to_leave;
            admission.note = match (is_outside, case.is_second_try) {
                (true, true) => Some(RAN_TWICE.into()),
                (true, false) | (false, true) => None,
                (false, false) => Some(STAYED_INSIDE.into()),
            };
        }
        if asks_to_leave && matches!(reply, Some(Reply::Policy { allows: true })) {
            run.notice(Level::Info, format!("the command stays inside: {ONLY_A_PERSON}"));
        }
        if let Some(Reply::Allowed(Some(extent))) = reply {
            self.remember(run, &case, extent).await?;
        }
        if reply.is_some() || is_outside || !points.is_empty() {
            let points: Vec<_> =
                points.iter().take(MAX_SHOWN).map(|it| to_value(&it.point)).collect();
            let by = reply.as_ref().map_or("gate", Reply::by);
            let mut data = json!({ "version": VERSION, "callId": call.id, "tool": call.name, "allowed": refusal.is_none(), "by": by, "points": points });
            if is_outside || asks_to_leave {
                data["outside"] = is_outside.into();
            }
            run.host
                .append(vec![EntryBody::Custom {
                    custom_type: DECISION_TYPE.into(),
                    data: Some(data),
                }])
                .await?;
        }
        Ok(match refusal {
            Some(why) if case.is_second_try => Verdict::Deny(why),
            Some(why) => denied(&why),
            None if case.is_second_try && !is_outside => Verdict::Deny(ONLY_A_PERSON.into()),
            None => Verdict::Allow,
        })
    }

    /// `None` if there is no question, or if the answer to another has settled it.
    async fn ask(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        case: &mut Case,
    ) -> Result<Option<Reply>, Error> {
        if !case.has_question() {
            return Ok(None);
        }
        let mut preview = tool.preview(&call.arguments);
        // A dialog may end up in a CI log, so it shows what is written, and not what was there.
        if tool.files(&call.arguments).iter().any(|file| self.judge.places.is_secret(file)) {
            let added = preview.lines().filter(|line| !line.starts_with([' ', '-']));
            preview = added.collect::<Vec<_>>().join("\n");
        }
        self.secrets.mask(&mut preview);
        let mut question = case.matter().question(call, preview, &case.wanted_grants());
        question.timeout_ms = self.judge.rules.timeout_ms;
        self.secrets.mask(&mut question.title);
        let mut asking = pin!(run.host.ask(question));
        loop {
            tokio::select! {
                biased;
                resolution = &mut asking => return Ok(Some(Reply::of(resolution?, &self.secrets))),
                () = self.granted.notified() => {}
            }
            let mut lifted = case.clone();
            lifted.apply(&self.grants.lock().clone().unwrap_or_default());
            if !lifted.has_question() {
                *case = lifted;
                return Ok(None);
            }
        }
    }

    async fn remember(&self, run: &Run, case: &Case, extent: Extent) -> Result<(), Error> {
        let root = &run.root().host;
        let mut for_project = Vec::new();
        match extent {
            Extent::Session => {
                root.append(case.wanted_grants().iter().map(|it| it.entry()).collect()).await?
            }
            Extent::Project => for_project.extend(case.wanted_grants().into_iter().cloned()),
        }
        let store = self.store.clone();
        let log = root.log().await?;
        let (failure, grants) = blocking(move || {
            let failure = for_project.iter().find_map(|grant| store.add(grant).err());
            Ok((failure, store.load(&log)?))
        })
        .await?;
        if let Some(error) = failure {
            run.root()
                .notice(Level::Warning, format!("that was allowed only once: {}", error.message));
        }
        *self.grants.lock() = Some(Arc::new(grants));
        self.granted.notify_waiters();
        Ok(())
    }

    /// For a command that has failed because the sandbox did not let it do `cause`.
    pub(super) async fn offer_second_try(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        cause: &str,
    ) -> Result<Verdict, Error> {
        let mode = Definition::of(self.mode.get());
        if mode.changes == Changes::Never || !mode.asks {
            return Ok(Verdict::Deny(format!("{} mode lets nothing out", mode.mode)));
        }
        if self.calls.lock().get(&call.id).is_some_and(|call| call.has_asked_to_leave) {
            return Ok(Verdict::Deny(ONLY_A_PERSON.into()));
        }
        let line = arguments::text(&call.arguments, "command");
        let findings = self
            .findings(&call.name, Subject::Command { line: line.into(), is_check: false })
            .await;
        let case = Case::second_try(
            findings,
            format!("It was not allowed to {}", brief(cause)),
            mode.mode,
        );
        let case = self.with_history(case, run.root().host.log().await?).await?;
        self.settle(run, tool, call, case).await
    }
}
