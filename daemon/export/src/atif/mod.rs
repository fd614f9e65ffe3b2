//! A session's active branch in the Agent Trajectory Interchange Format of Harbor, with the
//! sessions of its subagents inside it. Knows neither where sessions are kept nor what is secret.

mod format;
mod images;
mod steps;

use std::collections::{BTreeMap, HashSet};

use agentd_protocol::{Error, ErrorKind, ToolDefinition, json::encode};
use agentd_session::Log;
use serde_json::{Value, json};

use self::{
    format::{Agent, FinalMetrics, Observed, SCHEMA_VERSION, Trajectory},
    images::Images,
    steps::Branch,
};
use crate::FindSubagent;

/// Deeper subagents are left out, as JSON parsers limit nesting.
const MAX_DEPTH: usize = 16;

struct Writer<'a> {
    find_subagent: FindSubagent<'a>,
    /// The ids of the sessions that have been written, so that none is there twice.
    written: HashSet<String>,
    images: Images,
}

/// Returns the trajectory, and the images that it names.
pub(crate) fn trajectory(
    log: &Log,
    find_subagent: FindSubagent,
) -> Result<(String, BTreeMap<String, String>), Error> {
    let written = HashSet::from([log.header().id.clone()]);
    let mut writer = Writer { find_subagent, written, images: Images::default() };
    let Some(trajectory) = writer.trajectory(log, 0)? else {
        let problem = "the active branch has no message, and a trajectory needs one; \
                       send a prompt first, or export as jsonl";
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    };
    Ok((encode(&trajectory) + "\n", writer.images.files))
}

impl Writer<'_> {
    /// A branch with no steps has no trajectory.
    fn trajectory(&mut self, log: &Log, depth: usize) -> Result<Option<Trajectory>, Error> {
        let entries = log.ancestry(log.leaf()).collect::<Result<Vec<_>, _>>()?;
        let mut branch = Branch::default();
        for entry in entries.into_iter().rev() {
            branch.add(&entry, &mut self.images);
        }
        let Branch { mut steps, tools, usage, .. } = branch;
        if steps.is_empty() {
            return Ok(None);
        }

        let mut subagent_trajectories = Vec::new();
        for (number, step) in (1..).zip(&mut steps) {
            step.step_id = number;
            for result in &mut step.observation.results {
                subagent_trajectories.extend(self.subagents(result, depth + 1)?);
            }
        }
        Ok(Some(Trajectory {
            schema_version: SCHEMA_VERSION,
            session_id: log.header().id.clone(),
            trajectory_id: log.header().id.clone(),
            agent: Agent {
                name: "agentd",
                version: env!("CARGO_PKG_VERSION"),
                model_name: steps.iter().find_map(|step| step.model_name.clone()),
                tool_definitions: tools.iter().map(function).collect(),
            },
            final_metrics: FinalMetrics::of(&usage, steps.len()),
            steps,
            subagent_trajectories,
        }))
    }

    /// The trajectories that a result refers to. A reference has to lead somewhere, so one to a
    /// session that is gone becomes a mere id.
    fn subagents(&mut self, result: &mut Observed, depth: usize) -> Result<Vec<Trajectory>, Error> {
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for reference in std::mem::take(&mut result.subagent_trajectory_ref) {
            match self.subagent(&reference.session_id, depth)? {
                Some(trajectory) => {
                    found.push(trajectory);
                    result.subagent_trajectory_ref.push(reference);
                }
                None => missing.push(reference.session_id),
            }
        }
        if !missing.is_empty() {
            result.extra.insert("missing_subagents".into(), json!(missing));
        }
        Ok(found)
    }

    fn subagent(&mut self, id: &str, depth: usize) -> Result<Option<Trajectory>, Error> {
        if depth > MAX_DEPTH || !self.written.insert(id.into()) {
            return Ok(None);
        }
        match (self.find_subagent)(id)? {
            Some(log) => self.trajectory(&log, depth),
            None => Ok(None),
        }
    }
}

fn function(ToolDefinition { name, description, parameters, .. }: &ToolDefinition) -> Value {
    let function = json!({ "name": name, "description": description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}
