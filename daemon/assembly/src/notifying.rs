//! Puts notifications together: to whom they go by the home's settings, and what a session is called.

use std::sync::Arc;

use agentd_outbound::notify::{Message, News, Recipients};
use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, JobState, NotifyAttempts};
use tokio_util::sync::CancellationToken;

use crate::{scope::SessionScope, services::Services};

/// How much of the end of its id tells a session with no name from the others.
const ID_CHARS: usize = 6;

/// `notify/test`.
pub async fn test(services: Arc<Services>) -> Result<NotifyAttempts, Error> {
    let reading = services.clone();
    blocking(move || reading.home_config().usable().map(drop)).await?;
    let Some(recipients) = recipients(services.clone()).await else {
        let problem = format!(
            "no notifications are set up; give `notify.ntfy` or `notify.webhook` a URL in {}",
            services.homes.ours.join("settings.json").display()
        );
        return Err(Error::new(ErrorKind::Config, problem));
    };
    Ok(NotifyAttempts { attempts: services.notifier.test(&recipients).await })
}

/// For each announcement of a job. It does not wait.
pub fn job_changed(services: &Arc<Services>, state: &JobState) {
    if let Some(message) = services.watched_jobs.observe(state) {
        let reading = services.clone();
        let compose = async move { Some((recipients(reading).await?, message)) };
        services.notifier.send(compose, CancellationToken::new());
    }
}

/// It does not wait.
pub(crate) fn tell_of_session(scope: SessionScope, news: News, moot: CancellationToken) {
    let notifier = scope.services.notifier.clone();
    let compose = async move {
        let recipients = recipients(scope.services.clone()).await?;
        let session_id = Some(scope.id().into());
        let name = blocking(move || Ok(given_name(&scope).unwrap_or_else(|| stand_in(&scope))));
        Some((recipients, Message { session_id, name: name.await.ok()?, news }))
    };
    notifier.send(compose, moot);
}

/// `None` if notifications are off. No project and no frontend has a say in it.
pub(crate) async fn recipients(services: Arc<Services>) -> Option<Recipients> {
    let settings = blocking(move || Ok(services.home_config().settings)).await.ok()?;
    if !settings.notify.is_on() {
        return None;
    }
    Some(Recipients { proxy: settings.preferences().proxy, settings: settings.notify })
}

/// `None` if the session has no name that may leave the machine.
fn given_name(scope: &SessionScope) -> Option<String> {
    let mut name = scope.view.name.clone().filter(|name| !name.trim().is_empty())?;
    // The name that a copy gets by itself may be the start of the original's first prompt.
    if let Some((_, mark)) = name.rsplit_once(" (")
        && (mark.starts_with("fork") || mark.starts_with("copy"))
    {
        return None;
    }
    scope.checked_masking(None).ok()?.learn_nearby(&[]).mask(&mut name);
    Some(name)
}

/// The inbox would show the first prompt, which is content.
fn stand_in(scope: &SessionScope) -> String {
    let project = scope.services.homes.worktrees().in_origin(scope.cwd());
    let folder = project.file_name().unwrap_or_default().to_string_lossy();
    let id = scope.id();
    let ending = &id[id.floor_char_boundary(id.len().saturating_sub(ID_CHARS))..];
    format!("{folder} {ending}").trim_start().into()
}
