//! Prompts that a frontend has given an id, so that it can send one again when the reply was lost.

use agentd_agent::Host;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::OnBehalfOf;

use crate::session::Session;

const MAX_ID_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 64;

pub(super) async fn prompt_once(
    session: &Session,
    id: String,
    params: PromptParams,
) -> Result<Accepted, Error> {
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || !id.bytes().all(is_fit) {
        let problem = format!("`promptId` has up to {MAX_ID_BYTES} letters, digits and `-`");
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    // The first sending may still be under way, on a connection that has stalled.
    let mut taken = session.resources.taken_prompts.lock().await;
    if let Some((_, accepted)) = taken.iter().find(|(known, _)| *known == id) {
        return Ok(accepted.clone());
    }
    let queued = session.handle.queue().await?.iter().any(|prompt| prompt.id == id);
    if queued || is_stored(session, id.clone()).await? {
        return Ok(Accepted { prompt_id: id, run_id: String::new(), queued, output: None });
    }
    let accepted = session.handle.prompt(params, None, OnBehalfOf::Itself).await?;
    if taken.len() == MAX_REMEMBERED {
        taken.pop_front();
    }
    taken.push_back((id, accepted.clone()));
    Ok(accepted)
}

/// For a prompt that the session took before it was last loaded.
async fn is_stored(session: &Session, id: String) -> Result<bool, Error> {
    let log = session.handle.log().await?;
    blocking(move || {
        for entry in log.prompts_on_branch().take(MAX_REMEMBERED) {
            if let Some(Message::User(user)) = entry?.message()
                && user.prompt_id.as_ref() == Some(&id)
            {
                return Ok(true);
            }
        }
        Ok(false)
    })
    .await
}
