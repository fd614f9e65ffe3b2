//! One prompt of ours, from sending it to its end.

use agentd_protocol::{
    method::{QueueList, SessionPrompt},
    *,
};
use anyhow::{Context, Result};

use crate::{
    Exit,
    follow::{Follower, Happening},
    ownership::Ownership,
    render::Style,
    terminal::note,
};

/// Sends the prompt, and follows the session until the run that took it ends.
pub async fn to_the_end(mut follower: Follower<'_>, mut prompt: PromptParams) -> Result<RunEnd> {
    let end = async {
        follower.attach(0).await?;
        prompt.session_id.clone_from(&follower.session.session_id);
        let accepted = follower.client.call::<SessionPrompt>(&prompt).await?;
        // A command that was carried out beside someone else's run has no end to wait for.
        if let Some(text) = accepted.output.filter(|_| accepted.run_id.is_empty()) {
            follower.screen.line(Style::Cyan, &text)?;
            return Ok(RunEnd { text, ..RunEnd::default() });
        }
        follower.ownership = Some(Ownership::new(&prompt, !accepted.queued));
        let has_limit =
            prompt.max_turns.is_some() || prompt.max_cost.is_some() || prompt.max_tokens.is_some();
        if accepted.queued && has_limit {
            note(
                "the session is busy: the prompt joins its run, to which the --max-… limits do not apply",
            );
        }
        let end = wait_for(&mut follower, &accepted.run_id).await?;
        let end = follower.ownership.take().into_iter().fold(end, |end, own| own.ending(end));
        if let Some(error) = &end.error {
            note(error);
            if let Ok(left) = follower.client.call::<QueueList>(&follower.session).await {
                follower.screen.prompts("still queued for the next run", &left)?;
            }
        }
        Ok(end)
    };
    let end = end.await;
    follower.detach().await;
    end
}

async fn wait_for(follower: &mut Follower<'_>, run_id: &str) -> Result<RunEnd> {
    let mut aborting = false;
    loop {
        match follower.next().await? {
            Happening::RunEnded(end) if end.run_id == run_id => return Ok(*end),
            Happening::Restarted(snapshot)
                if snapshot.run.as_ref().is_none_or(|run| run.run_id != run_id) =>
            {
                let lost = "the run ended while the connection was down; `agentctl attach` shows the session";
                return snapshot.last_run.filter(|end| end.run_id == run_id).context(lost);
            }
            Happening::Interrupted if aborting => std::process::exit(Exit::Interrupted as i32),
            Happening::Interrupted => {
                aborting = true;
                follower.abort().await?;
            }
            Happening::Typed(line) if line == "/abort" => follower.abort().await?,
            Happening::Typed(line) if !line.trim().is_empty() => {
                note("that line was not sent; `agentctl attach` in another terminal can steer");
            }
            Happening::InputEnded => follower.deny_from_now_on()?,
            Happening::RunEnded(_)
            | Happening::Idle
            | Happening::Quit
            | Happening::Restarted(_)
            | Happening::Typed(_) => {}
        }
    }
}
