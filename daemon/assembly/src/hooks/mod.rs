//! The hooks of every session, and the factory that gives them and each run's agent to the runtime.

mod attempts;
mod background;
mod built_in;
mod expansion;
mod housekeeping;
mod inbox;
mod masking;
mod notify;
mod startup;
mod traces;
mod trust;
mod worktree;

use std::sync::Arc;

use agentd_agent::Carried;
use agentd_harness::verify::FixedCheck;
use agentd_platform::blocking;
use agentd_protocol::{Delivery, Error};
use agentd_runtime::{AgentFactory, Assembled, DeliversAll, RunOptions, SessionHook, SessionView};
use async_trait::async_trait;

use crate::{
    agent::{self, BuiltAgent},
    session::WeakSession,
};

pub struct Factory {
    session: WeakSession,
    before_extensions: Vec<Arc<dyn SessionHook>>,
    after_extensions: Vec<Arc<dyn SessionHook>>,
}

impl Factory {
    /// The order of a session's hooks is stated here. Extensions see a prompt as it was typed, unless
    /// it is a built-in command or an extension's.
    pub fn new(session: WeakSession) -> Self {
        let me = || session.clone();
        Self {
            before_extensions: vec![
                Arc::new(attempts::Attempts(me())),
                Arc::new(built_in::BuiltInCommands(me())),
                Arc::new(housekeeping::Housekeeping(me())),
                Arc::new(inbox::InboxEntry::new(me())),
                Arc::new(notify::Notifications::new(me())),
                Arc::new(traces::EndRunSpans(me())),
                Arc::new(worktree::EnterWorktree::new(me())),
                Arc::new(startup::Startup(me())),
                Arc::new(worktree::SetUpWorktree(me())),
            ],
            after_extensions: vec![
                Arc::new(expansion::McpPrompts(me())),
                Arc::new(expansion::Templates(me())),
                Arc::new(masking::MaskPrompts(me())),
                Arc::new(background::BackgroundCommands::new(me())),
                session.resources.programs.frontend_tools.clone(),
            ],
            session,
        }
    }
}

#[async_trait]
impl AgentFactory for Factory {
    fn hooks(&self) -> Vec<Arc<dyn SessionHook>> {
        let extensions = self.session.resources.programs.extensions.session_hooks();
        [&self.before_extensions[..], &extensions, &self.after_extensions].concat()
    }

    async fn assemble(
        &self,
        view: SessionView,
        options: RunOptions,
        carried: &Carried,
    ) -> Result<Assembled, Error> {
        let fixed_check = carried.get(FixedCheck::NAME)?;
        let scope = self.session.get()?.scope_of(view);
        blocking(move || {
            let mut config = scope.config();
            config.fixed_check = fixed_check;
            scope.note_extensions(&mut config);
            let BuiltAgent { agent, parts, .. } =
                agent::build_for_run(&scope, &mut config, &options)?;
            parts.keep_servers(&scope);
            Ok(Assembled {
                tools: parts.loadout.active.clone(),
                delivers_all: DeliversAll {
                    steering: config.settings.delivers_all(Delivery::Steer),
                    follow_ups: config.settings.delivers_all(Delivery::FollowUp),
                },
                problems: config.take_problems_of_run(&agent.selection.model().provider),
                agent,
            })
        })
        .await
    }
}
