//! What holds for a job's tasks, whether they come from its file or from a tracker: their bounds,
//! their order, and how a part relates to the task that it was split from.

use std::collections::HashSet;

use agentd_protocol::{Check, Job, Task, text::clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_TASKS: usize = 1000;
pub(crate) const MAX_TEXT_BYTES: usize = 16 * 1024;
pub(crate) const MAX_ID_BYTES: usize = 64;

// How a job file names a task, a milestone or an epic. A doc comment would go into the schema.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a text or a whole number")]
pub(crate) enum Name {
    Text(String),
    Number(u64),
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.trim().fmt(out),
            Self::Number(number) => number.fmt(out),
        }
    }
}

/// That the ids are distinct, and that every task can have its turn.
pub(crate) fn check_order(tasks: &[Task]) -> Result<(), String> {
    if tasks.len() > MAX_TASKS {
        return Err(format!("a job has at most {MAX_TASKS} tasks; make several jobs of it"));
    }
    let mut waiting = HashSet::new();
    if let Some(twin) = tasks.iter().find(|task| !waiting.insert(&task.id)) {
        return Err(format!("two tasks have the id {:?}; give each its own", twin.id));
    }
    for Task { id, depends_on, .. } in tasks {
        if let Some(missing) = depends_on.iter().find(|other| !waiting.contains(other)) {
            return Err(format!(
                "{id:?} depends on {:?}, and no task has that id",
                clip(missing, MAX_ID_BYTES)
            ));
        }
    }
    let mut left: Vec<_> = tasks.iter().collect();
    while let Some(first) = left.first().map(|task| &task.id) {
        let before = left.len();
        left.retain(|task| {
            task.depends_on.iter().any(|other| waiting.contains(other)) || !waiting.remove(&task.id)
        });
        if left.len() == before {
            return Err(format!(
                "{first:?} waits for tasks that depend on each other in a circle; check `dependsOn`"
            ));
        }
    }
    Ok(())
}

/// The task that this one is a part of, or else itself.
pub(crate) fn whole<'a>(job: &'a Job, task: &'a Task) -> &'a Task {
    let parents = std::iter::successors(Some(task), |task| job.task(task.parent.as_ref()?));
    parents.take(job.tasks.len()).last().unwrap_or(task)
}

/// A part cannot be held to the check of the whole, which comes after it.
pub(crate) fn check_of(job: &Job, task: &Task) -> Option<Check> {
    let whole = whole(job, task);
    if let Some(command) = task.verify.clone() {
        return Some(Check { command, ..Check::default() });
    }
    let is_part = whole.id != task.id;
    if is_part && whole.verify.is_none() { None } else { job.check.clone() }
}
