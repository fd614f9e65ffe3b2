//! `run_tests`: the project's tests, boiled down to counts and failures.

mod files;
mod report;
mod runner;

use std::{fs::File, io::Read, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Object, ToolDefinition, text::clip};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::runner::Runner;
use crate::{
    Workspace,
    arguments::{self, optional},
    bash::Ran,
    output::MAX_CAPTURED_BYTES,
    screen::readable,
    timeout,
};

/// How much is shown of output that has no counts.
const MAX_UNCOUNTED_BYTES: usize = 2000;

pub(crate) struct RunTests(pub Arc<Workspace>);

#[derive(Deserialize)]
struct Asked {
    #[serde(default, deserialize_with = "optional")]
    filter: Option<String>,
    #[serde(default, deserialize_with = "timeout::seconds")]
    timeout: Option<f64>,
}

/// The command is worked out ahead of the call, so that the gate judges what will run.
#[derive(Serialize, Deserialize)]
struct Arguments {
    command: String,
    runner: Runner,
    timeout: Option<f64>,
}

#[async_trait]
impl Tool for RunTests {
    fn name(&self) -> &str {
        "run_tests"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Run the project's tests once, with cargo, npm or its like, pytest or go. Returns the \
             counts and the failures.",
            &[],
            json!({
                "filter": { "type": "string", "description": "Part of a test's name" },
                "path": { "type": "string", "description": "A test file, or the folder of a subproject" },
                "timeout": { "type": "number", "description": "Seconds, default 600" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Runs
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        timeout::prepare(arguments, |arguments| self.work_out_command(arguments))
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let mut output = self.test(&call).await.unwrap_or_else(Output::error);
        timeout::remark(call.arguments, &mut output);
        output
    }
}

impl RunTests {
    fn work_out_command(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::understand(self, arguments)?;
        let Asked { filter, timeout } = arguments::parse(&arguments)?;
        if filter.as_ref().is_some_and(|filter| filter.starts_with('-') || filter.len() > 1000) {
            return Err("filter: must be a short name or a file. For options, use bash".into());
        }
        let path = self.0.real_path(&arguments);
        // The command may quote the names of the file's tests.
        if path.is_file() && !(self.0.may_show)(&path) {
            return Err("path: reading that file needs approval. Use bash".into());
        }
        let (runner, command) = runner::detect(&path, &self.0.cwd, filter.as_deref())?;
        Ok(arguments::object(&Arguments { command, runner, timeout }))
    }

    async fn test(&self, call: &Call<'_>) -> Result<Output, String> {
        let Arguments { command, runner, timeout } = arguments::parse(call.arguments)?;
        let timeout = Duration::from_secs_f64(timeout.unwrap_or(timeout::DEFAULT_SECONDS));
        let terms = self.0.warden.terms(call.id);
        let show = |text| call.show(text);
        let ran = self.0.execute(&command, terms, timeout, &call.run.cancel, &show).await?;
        let note = ran.sandbox_note().map(|note| format!("\n{note}")).unwrap_or_default();
        let blocked = ran.blocked();
        let Ran { text: end, saved, ending, .. } = ran;
        let workspace = self.0.clone();
        let reported = blocking(move || {
            let mut whole = Vec::new();
            let read = saved
                .as_ref()
                .map(|path| File::open(path)?.take(MAX_CAPTURED_BYTES).read_to_end(&mut whole));
            let text = match read {
                Some(Ok(length)) if (length as u64) < MAX_CAPTURED_BYTES => readable(&whole),
                _ => end,
            };
            let failure = ending.failure();
            let counts = runner.counts(&text);
            let mut report = match &counts {
                Some(counts) => format!("{command}\n{counts}"),
                None => format!("{command}\nThe counts could not be read from its output."),
            };
            let mut saved = saved.map(Into::into);
            if let Some(failure) = &failure {
                let (excerpt, is_cut) = runner.failures(&text);
                if is_cut && saved.is_none() {
                    saved = workspace.save(&text).ok();
                }
                report.push_str(&format!("\n\n{excerpt}{note}\n[{failure}]"));
                if let Some(path) = &saved {
                    report.push_str(&format!("\n[The whole output is in {}]", path.display()));
                }
            } else if counts.is_none() {
                let mut text = text;
                // What is left of a secret that was cut might not be known again.
                workspace.secrets.mask(&mut text);
                let shown = clip(text.trim(), MAX_UNCOUNTED_BYTES);
                report.push_str(&format!("\n\n{shown}\n[Exit status 0]"));
            }
            let mut details = json!({});
            if let Some(counts) = counts {
                details["tests"] = json!(counts);
            }
            if let Some(path) = saved {
                details["fullOutputPath"] = json!(path);
            }
            Ok(Output {
                blocked,
                details: Some(details),
                is_error: failure.is_some(),
                ..Output::text(report)
            })
        });
        reported.await.map_err(|crash| crash.message)
    }
}
