//! Changing what a session works with. A choice is tried before it is kept, so that a typo cannot
//! break the session for others. Once it is acknowledged it holds, also for a run that is going on.

use std::sync::atomic::Ordering::Relaxed;

use agentd_config::check_overrides;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::{Change, Reconfiguration, SessionView};
use agentd_session::Choices;

use super::{naming, worktrees};
use crate::{agent, caller::Caller, scope::SessionScope, session::Session};

/// The settings that hold an agent back, and that a run reads only at its start.
const RESTRICTING_SETTINGS: [&str; 4] = ["permissions", "sandbox", "budget", "defaultMode"];

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// A frontend creates or opens the session. Its model is recorded with the next prompt.
    Opening { keeps_env: bool },
    /// The model and the level are recorded at once, so that they outlast the daemon.
    Configuring,
}

struct Plan {
    change: Reconfiguration,
    about: Opened,
    /// `None` if nothing had to be tried.
    setup: Option<Setup>,
    /// What hooks are told, if the model or the level changes.
    new_model: Option<ModelHook>,
}

pub async fn configure(session: &Session, new: SessionOptions) -> Result<Setup, Error> {
    let gives_env = new.env.is_some();
    let plan = apply(session, new, Occasion::Configuring).await?;
    session.resources.has_own_env.fetch_or(gives_env, Relaxed);
    plan.setup.ok_or_else(|| Error::new(ErrorKind::Internal, "the options were not tried"))
}

/// For a frontend that creates or opens the session.
pub async fn on_opening(
    session: &Session,
    caller: &Caller,
    mut new: SessionOptions,
    keeps_env: bool,
) -> Result<Opened, Error> {
    if new.env.is_some() || !keeps_env && caller.env.is_some() {
        session.resources.has_own_env.store(new.env.is_some(), Relaxed);
    }
    new.env = new.env.or_else(|| caller.env.as_deref().cloned());
    let plan = apply(session, new, Occasion::Opening { keeps_env }).await;
    plan.map(|plan| plan.about).inspect_err(|_| session.handle.abandon_if_unused())
}

async fn apply(session: &Session, new: SessionOptions, occasion: Occasion) -> Result<Plan, Error> {
    if let Some(overrides) = &new.overrides {
        check_overrides(overrides)?;
    }
    loop {
        let scope = session.scope().await?;
        let mut new = new.clone();
        if occasion == (Occasion::Opening { keeps_env: true }) && scope.view.options.env.is_some() {
            new.env = None;
        }
        if let Some(name) = new.name.take() {
            new.name = Some(naming::masked(scope.clone().with(new.clone()), name).await?);
        }
        let must_try = occasion == Occasion::Configuring || makes_a_choice(&new, &scope);
        if must_try {
            worktrees::revive_for(session).await?;
        }
        let mut plan = if must_try || scope.view.activity.has_agent() {
            blocking(move || plan(scope, new, occasion, must_try)).await?
        } else {
            // This reads no file.
            plan(scope, new, occasion, false)?
        };
        if !session.handle.reconfigure(std::mem::take(&mut plan.change)).await? {
            continue;
        }
        if let Some(about) = plan.new_model.take() {
            let handle = session.handle.clone();
            task::spawn(async move { handle.tell_hooks(Change::Model(about)).await });
        }
        return Ok(plan);
    }
}

fn makes_a_choice(new: &SessionOptions, scope: &SessionScope) -> bool {
    let SessionOptions {
        model, base_url, api, thinking, tools, ask, profile, mode, sandbox, ..
    } = new;
    [model, base_url, api, profile].iter().any(|choice| choice.is_some())
        || tools.is_some()
        || ask.is_some()
        || mode.is_some()
        || sandbox.is_some()
        || thinking.is_some() && scope.view.activity.has_agent()
}

fn plan(
    before: SessionScope,
    new: SessionOptions,
    occasion: Occasion,
    must_try: bool,
) -> Result<Plan, Error> {
    let scope = before.clone().with(new.clone());
    let mut plan = Plan {
        change: Reconfiguration {
            revision: scope.view.revision,
            options: scope.view.options.clone(),
            choices: Choices { mode: new.mode, sandbox: new.sandbox, ..Choices::default() },
            name: new.name.clone(),
            records_model: occasion == Occasion::Configuring,
            needs_new_run: restriction_that_needs_new_run(&before, &scope.view),
            decides_trust: new.trust.is_some(),
            ..Reconfiguration::default()
        },
        about: scope.view.about.clone(),
        setup: None,
        new_model: None,
    };
    if scope.view.choices.ask_rules() != before.view.choices.ask_rules() {
        plan.change.choices.ask.clone_from(&new.ask);
    }
    if !must_try {
        return Ok(plan);
    }
    let mut config = scope.config();
    // The profile could be in a project that is yet to be trusted. The next run will show.
    let may_appear = config.profile.is_none() && config.project.undecided.is_some();
    if occasion != Occasion::Configuring && new.profile.is_some() && may_appear {
        return Ok(plan);
    }
    let built = agent::build(&scope, &mut config)?;
    plan.change.choices.profile.clone_from(&scope.view.options.profile);
    let mut tools_off = scope.view.choices.tools_off.clone().unwrap_or_default();
    if new.tools.is_some() {
        tools_off = agent::tools_off(&built.parts.loadout);
        let active = built.parts.loadout.active.names();
        // `-search` has to hold against a list that says `grep`.
        if new.tools.as_deref().is_some_and(only_adjusts) && plan.change.options.tools.is_some() {
            plan.change.options.tools = Some(active.clone());
        }
        plan.change.tools = Some(active);
    }
    if tools_off != before.view.choices.tools_off.clone().unwrap_or_default() {
        plan.change.choices.tools_off = Some(tools_off);
    }
    if new.model.is_some() || new.thinking.is_some() || new.profile.is_some() {
        plan.new_model = change_of_model(&before, &built.setup);
        plan.change.model = Some(built.agent.selection.get());
    }
    plan.setup = Some(built.setup);
    Ok(plan)
}

/// Names what would hold the next run back, and cannot reach the one that is going on.
fn restriction_that_needs_new_run(
    before: &SessionScope,
    after: &SessionView,
) -> Option<&'static str> {
    if !before.view.activity.has_agent() {
        return None;
    }
    let old = &before.view.options;
    let new = &after.options;
    let differs = |key: &&str| old.overrides.settings.get(*key) != new.overrides.settings.get(*key);
    if after.choices.ask_rules().iter().any(|rule| !before.view.choices.ask_rules().contains(rule))
    {
        return Some("new `ask` rules");
    }
    if RESTRICTING_SETTINGS.iter().any(differs) {
        return Some("other permissions or limits");
    }
    if new.overrides.extensions.iter().any(|named| !old.overrides.extensions.contains(named)) {
        return Some("another extension");
    }
    let withdraws_trust = new.trust == Some(false) && old.trust != Some(false);
    if withdraws_trust && before.config().project.nearest().is_some() {
        return Some("the loss of the project's trust");
    }
    None
}

fn change_of_model(before: &SessionScope, setup: &Setup) -> Option<ModelHook> {
    let context = &before.view.context;
    let previous = context.chosen.as_ref().or(context.model.as_ref());
    let about = ModelHook {
        model: setup.model.clone(),
        thinking: setup.thinking,
        previous_model: previous.map(|(provider, id)| format!("{provider}/{id}")),
        previous_thinking: context.thinking,
    };
    let is_same = about.previous_model.as_ref() == Some(&about.model)
        && about.previous_thinking == Some(about.thinking);
    if is_same { None } else { Some(about) }
}
