//! `run_tests`: the project's tests, boiled down to counts and failures.

mod report;
mod runner;

use std::{fs::File, io::Read, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Object, ToolDefinition};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::runner::Runner;
use crate::{
    Workspace,
    arguments::{self, optional},
    bash::{DEFAULT_TIMEOUT_SECONDS, Ran, timeout},
    output::MAX_CAPTURED_BYTES,
};

pub(crate) struct RunTests(pub Arc<Workspace>);

#[derive(Deserialize)]
struct Asked {
    #[serde(default, deserialize_with = "optional")]
    filter: Option<String>,
    #[serde(default, deserialize_with = "timeout")]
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
                "filter": { "type": "string", "description": "Part of a test's name, or a test file" },
                "path": { "type": "string", "description": "The folder of a subproject" },
                "timeout": { "type": "number", "description": "Seconds, default 600" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Runs
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::refuse_unknown(self, &arguments)?;
        let Asked { filter, timeout } = arguments::parse(&arguments)?;
        if filter.as_ref().is_some_and(|filter| filter.starts_with('-') || filter.len() > 1000) {
            return Err("filter: must be a short name or a file. For options, use bash".into());
        }
        let (runner, command) =
            runner::detect(&self.0.real_path(&arguments), &self.0.cwd, filter.as_deref())?;
        Ok(arguments::object(&Arguments { command, runner, timeout }))
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "command").into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.test(call).await.unwrap_or_else(Output::error)
    }
}

impl RunTests {
    async fn test(&self, call: Call<'_>) -> Result<Output, String> {
        let Arguments { command, runner, timeout } = arguments::parse(call.arguments)?;
        let timeout = Duration::from_secs_f64(timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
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
                Some(Ok(length)) if (length as u64) < MAX_CAPTURED_BYTES => {
                    crate::bash::plain(&whole).0
                }
                _ => end,
            };
            let failure = ending.failure();
            let counts = runner.counts(&text);
            let mut report = format!("{command}\n{counts}");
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
            }
            let mut details = json!({ "tests": counts });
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
