//! Issues of a tracker as tasks, and their status written back.
//!
//! An issue gives a task its description and nothing else. A tracker's address comes from the
//! environment, so that no job file can send a token elsewhere.

mod api;
mod github;
mod plane;

use std::collections::BTreeMap;

use agentd_protocol::{Error, Job, Task, TaskStatus, json::is_default, text::clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{github::GitHub, plane::Plane};
use crate::{
    Env, Site,
    next::ready,
    tasks::{MAX_TEXT_BYTES, Name, whole},
};

pub(crate) const TOKENS: [&str; 3] = [github::TOKENS[0], github::TOKENS[1], plane::TOKEN];

/// One of `github` and `plane`, and one of `milestone` and `epic`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Backlog")]
pub(crate) struct Tracked {
    /// `OWNER/REPO`.
    #[serde(skip_serializing_if = "Option::is_none")]
    github: Option<String>,
    /// `WORKSPACE/PROJECT`, where the project is its identifier or its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    plane: Option<String>,
    /// Its title, number or id.
    #[serde(skip_serializing_if = "Option::is_none")]
    milestone: Option<Name>,
    /// The number or id of an issue with children.
    #[serde(skip_serializing_if = "Option::is_none")]
    epic: Option<Name>,
    /// Tell the tracker how each task stands.
    #[serde(default, skip_serializing_if = "is_default")]
    write_back: bool,
}

/// What a checkpoint keeps of a backlog.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Backlog {
    pub tracked: Tracked,
    /// The title of the milestone or the epic.
    pub title: String,
    pub write_back: bool,
    /// Each issue, by the id of its task.
    issues: BTreeMap<String, Link>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Link {
    /// The issue's path in the API.
    path: String,
    /// What the tracker shows.
    shown: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Open,
    Started,
    Blocked,
    Closed,
}

#[derive(Clone)]
pub(crate) struct Fetched {
    tracked: Tracked,
    title: String,
    issues: Vec<Issue>,
}

#[derive(Clone)]
struct Issue {
    id: String,
    path: String,
    url: String,
    title: String,
    body: String,
    is_closed: bool,
}

enum Group {
    Milestone(String),
    Epic(String),
}

/// What one issue is to show.
pub(crate) struct Update<'a> {
    link: &'a Link,
    pub stage: Stage,
    /// A sentence of ours, and the model's words.
    comment: Option<(&'static str, Option<&'a str>)>,
}

impl Tracked {
    pub fn project(&self) -> &str {
        self.github.as_deref().or(self.plane.as_deref()).unwrap_or_default()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.github.is_some() == self.plane.is_some()
            || self.milestone.is_some() == self.epic.is_some()
        {
            return Err(
                "`backlog` needs one of `github` and `plane`, and one of `milestone` and `epic`"
                    .into(),
            );
        }
        match self.project().split_once('/') {
            Some((owner, name)) if api::is_segment(owner) && api::is_segment(name) => Ok(()),
            _ => {
                Err("`backlog.github` is OWNER/REPO, and `backlog.plane` is WORKSPACE/PROJECT"
                    .into())
            }
        }
    }

    pub async fn fetch(self, site: &dyn Site, env: &Env) -> Result<Fetched, Error> {
        let group = match &self.milestone {
            Some(name) => Group::Milestone(name.to_string()),
            None => Group::Epic(self.epic.as_ref().map(Name::to_string).unwrap_or_default()),
        };
        let (title, issues) = match &self.github {
            Some(repo) => GitHub::new(site, env)?.issues(repo, group).await?,
            None => Plane::new(site, env)?.issues(self.project(), group).await?,
        };
        Ok(Fetched { tracked: self, title, issues })
    }
}

impl Fetched {
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.issues.iter().map(|Issue { id, url, title, body, is_closed, .. }| Task {
            id: id.clone(),
            description: clip(
                format!("{title}\n\n{}", body.replace("\r\n", "\n")).trim(),
                MAX_TEXT_BYTES,
            )
            .into(),
            status: if *is_closed { TaskStatus::Done } else { TaskStatus::Pending },
            url: Some(url.clone()),
            ..Task::default()
        })
    }
}

impl Backlog {
    pub fn new(fetched: Fetched, old: Option<Self>) -> Self {
        let old = old.filter(|old| old.tracked.project() == fetched.tracked.project());
        let write_back = match &old {
            Some(old) if old.tracked.write_back == fetched.tracked.write_back => old.write_back,
            _ => fetched.tracked.write_back,
        };
        let issues = old.map(|old| old.issues).unwrap_or_default();
        let mut backlog =
            Self { tracked: fetched.tracked.clone(), title: String::new(), write_back, issues };
        backlog.refresh(fetched);
        backlog
    }

    pub fn refresh(&mut self, Fetched { title, issues, .. }: Fetched) {
        self.title = title;
        for Issue { id, path, is_closed, .. } in issues {
            let link = self.issues.entry(id).or_insert(Link { path, shown: Stage::Open });
            if is_closed {
                link.shown = Stage::Closed;
            }
        }
    }

    pub async fn send(&self, update: &Update<'_>, site: &dyn Site, env: &Env) -> Result<(), Error> {
        match self.tracked.github {
            Some(_) => GitHub::new(site, env)?.update(update).await,
            None => Plane::new(site, env)?.update(update).await,
        }
    }

    /// Records that the tracker now shows the task's issue at this stage.
    pub fn record_shown(&mut self, task_id: &str, stage: Stage) {
        if let Some(link) = self.issues.get_mut(task_id) {
            link.shown = stage;
        }
    }

    /// What ends comes ahead of what starts, so that no more issues are in progress than tasks are.
    pub fn updates<'a>(&'a self, job: &'a Job) -> Vec<(&'a str, Update<'a>)> {
        let in_hand = job.sessions().filter_map(|session| job.task(&session.task_id));
        let upcoming = if job.is_live() { ready(job) } else { None };
        let in_hand = Vec::from_iter(in_hand.map(|task| &whole(job, task).id));
        let upcoming = upcoming.map(|task| &whole(job, task).id);
        let update = |task: &'a Task| {
            let link = self.issues.get(&task.id)?;
            let reason = task.reason.as_deref();
            let (stage, comment) = match task.status {
                _ if in_hand.contains(&&task.id) => (Stage::Started, None),
                TaskStatus::Pending
                    if upcoming == Some(&task.id) && link.shown == Stage::Started =>
                {
                    return None;
                }
                TaskStatus::Pending => (Stage::Open, None),
                TaskStatus::Blocked => {
                    (Stage::Blocked, Some(("An agentd job is blocked on this.", reason)))
                }
                TaskStatus::Done if task.checked => (
                    Stage::Closed,
                    Some(("An agentd job has done this, and its check passed.", reason)),
                ),
                TaskStatus::Done => {
                    (Stage::Closed, Some(("An agentd job has done this. No check ran.", reason)))
                }
            };
            (link.shown != stage && link.shown != Stage::Closed)
                .then_some((&*task.id, Update { link, stage, comment }))
        };
        let mut updates: Vec<_> = job.tasks.iter().filter_map(update).collect();
        updates.sort_by_key(|(_, update)| update.stage == Stage::Started);
        updates
    }
}
