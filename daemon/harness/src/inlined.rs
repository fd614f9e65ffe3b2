//! The commands and files that a template asks for. Each is a call of `bash` or `read`, and passes
//! the same hooks as one of the model's.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{Carried, Hook, Output, Run, Stop, admit, perform};
use agentd_protocol::{Content, EntryBody, Level, Object, ToolCall, task};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) const CUSTOM_TYPE: &str = "agentd.inlined";

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Inlined {
    Command(String),
    File(PathBuf),
}

/// What the prompts that are entering the conversation ask for.
pub type PendingInlined = Arc<Mutex<Vec<Inlined>>>;

pub struct RunInlined {
    pub pending: PendingInlined,
    /// Those that give the tools, and those that guard them.
    pub hooks: Vec<Arc<dyn Hook>>,
}

#[async_trait]
impl Hook for RunInlined {
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        let pending = std::mem::take(&mut *self.pending.lock());
        for inlined in pending {
            let (name, parameter, subject) = match inlined {
                Inlined::Command(line) => ("bash", "command", line),
                Inlined::File(path) => ("read", "path", path.to_string_lossy().into()),
            };
            let arguments = Object::from_iter([(parameter.into(), subject.clone().into())]);
            let output = self.call(run, name, arguments).await.unwrap_or_else(|why| {
                run.notice(
                    Level::Warning,
                    format!("the template's {subject:?} was left out: {why}"),
                );
                Output::error(format!("This did not run: {why}"))
            });
            let lead = format!("For the prompt, {name} was given {subject:?}. Its result:");
            let blocks = Output::text(lead).content.into_iter().chain(output.content);
            let note = EntryBody::CustomMessage {
                custom_type: CUSTOM_TYPE.into(),
                content: Content::Blocks(blocks.collect()),
                display: false,
                details: None,
            };
            run.host.append(vec![note]).await?;
        }
        Ok(())
    }

    fn carry(&self, state: &mut Carried) {
        state.put("inlined", &*self.pending.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.pending.lock() = state.get("inlined")?;
        Ok(())
    }
}

impl RunInlined {
    async fn call(&self, run: &Run, name: &str, arguments: Object) -> Result<Output, String> {
        let tools = self.hooks.iter().flat_map(|hook| hook.tools());
        let tool = tools.rev().find(|tool| tool.name() == name);
        let tool = tool.ok_or(format!("the session has no `{name}` tool"))?;
        let mut call = ToolCall {
            id: format!("inlined_{}", uuid::Uuid::new_v4().simple()),
            name: name.into(),
            arguments: tool.prepare(arguments)?,
            ..ToolCall::default()
        };
        admit(run, &self.hooks, &*tool, &mut call).await?;
        if let Some(line) = call.arguments.get("command").and_then(|line| line.as_str()) {
            run.notice(Level::Info, format!("the template runs `{line}`"));
        }
        // An abort drops this future, and a call that has started must still be recorded.
        let run = run.clone();
        let hooks = self.hooks.clone();
        let call = task::spawn(async move {
            let mut output = perform(&run, &hooks, &*tool, &call).await?;
            let steps = std::mem::take(&mut output.entries);
            if !steps.is_empty() {
                run.host.append(steps).await.map_err(|error| error.message)?;
            }
            Ok(output)
        });
        call.await.map_err(|crash| crash.to_string())?
    }
}
