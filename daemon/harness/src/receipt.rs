//! Makes a run's receipt from its calls and from the ledger. Verification adds the checks to it.

use std::{collections::HashSet, sync::Arc};

use agentd_agent::{Carried, Effect, Hook, Output, Run, Stop, Tool, Verdict};
use agentd_protocol::{RECEIPT_ENTRY, RanCommand, Receipt, ToolCall, text::clip};
use agentd_tools::arguments;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    ledger::{Record, changed_files},
    verify::{Checker, FixedCheck},
};

const MAX_FILES: usize = 200;
const MAX_COMMANDS: usize = 50;
const MAX_COMMAND_BYTES: usize = 300;

pub struct Receipts {
    checker: Arc<Checker>,
    /// Why this run's work is not checked, if it is not.
    unchecked: Option<&'static str>,
    state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    /// The ids of the calls that run a command.
    commands: HashSet<String>,
    has_used_a_tool: bool,
}

impl Receipts {
    pub fn new(checker: Arc<Checker>, unchecked: Option<&'static str>) -> Self {
        Self { checker, unchecked, state: Mutex::default() }
    }
}

#[async_trait]
impl Hook for Receipts {
    async fn before_execute(&self, _: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let mut state = self.state.lock();
        state.has_used_a_tool = true;
        if matches!(tool.effect(), Effect::Runs | Effect::Starts) {
            state.commands.insert(call.id.clone());
        }
        Verdict::Allow
    }

    async fn after_denial(&self, call: &ToolCall) {
        self.state.lock().commands.remove(&call.id);
    }

    /// A subagent's command counts for every run above it too.
    async fn after_tool(&self, run: &Run, call: &ToolCall, output: &mut Output) {
        if !self.state.lock().commands.remove(&call.id) {
            return;
        }
        let command = clip(arguments::text(&call.arguments, "command"), MAX_COMMAND_BYTES);
        let ran = RanCommand { command: command.into(), failed: output.is_error };
        for run in std::iter::successors(Some(run), |run| run.parent.as_deref()) {
            let mut tally = run.tally();
            let receipt = tally.receipt.get_or_insert_default();
            receipt.command_count += 1;
            if receipt.commands.len() == MAX_COMMANDS {
                receipt.commands.remove(0);
            }
            receipt.commands.push(ran.clone());
        }
    }

    /// A run that only talked stores none.
    async fn after_run(&self, run: &Run) {
        let (unproven, proven) =
            self.checker.changed.for_receipt().into_iter().partition(|it| it.is_unproven);
        let mut receipt = run.tally().receipt.take().unwrap_or_default();
        receipt.files = changed_files(proven);
        receipt.file_count = receipt.files.len();
        receipt.files.truncate(MAX_FILES);
        receipt.unproven = changed_files(unproven);
        receipt.unproven.truncate(MAX_FILES);
        if receipt.checks.is_empty() && receipt.unchecked.is_none() {
            let why = match self.unchecked {
                _ if receipt.files.is_empty() && receipt.unproven.is_empty() => "no files changed",
                Some(why) => why,
                None => "only files that are ignored, generated or outside the project changed",
            };
            receipt.unchecked = Some(why.into());
        }
        if self.unchecked.is_some() {
            receipt.changed_tests = self.checker.tests_changed_by_run().await;
        }
        let has_used_a_tool = self.state.lock().has_used_a_tool;
        if has_used_a_tool || !receipt.checks.is_empty() || receipt.check_owed {
            let _ = run.host.append(vec![receipt.entry()]).await;
        }
        run.tally().receipt = Some(receipt);
    }

    fn carry(&self, state: &mut Carried) {
        state.put("receipt", &*self.state.lock());
        let check = FixedCheck {
            file: self.checker.file.clone(),
            folder: self.checker.folder.clone(),
            is_untrusted: self.checker.is_untrusted,
        };
        state.put(FixedCheck::NAME, &check);
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("receipt")?;
        Ok(())
    }
}

impl Record for Receipt {
    const TYPE: &str = RECEIPT_ENTRY;
}
