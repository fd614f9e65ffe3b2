//! Sends a model back to look, once, if it answers a request about a file with no call at all.

use std::path::PathBuf;

use agentd_agent::{ActiveTools, Context, Finish, Hook, Run, Stop};
use agentd_platform::blocking;
use agentd_protocol::{Level, Message};
use async_trait::async_trait;

use super::CUSTOM_TYPE;

/// A longer request may have brought the file's content along.
const MAX_REQUEST_BYTES: usize = 500;

pub struct UnseenFiles {
    pub cwd: PathBuf,
    pub tools: ActiveTools,
}

#[async_trait]
impl Hook for UnseenFiles {
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let request = first_request(&*run.host.context().await?);
        let Some(request) = request.filter(|_| self.tools.has("read")) else {
            return Ok(Finish::Done);
        };
        let cwd = self.cwd.clone();
        let find = move || {
            let words = request.split_whitespace().map(|word| {
                word.trim_start_matches(['`', '"', '\'', '('])
                    .trim_end_matches(['`', '"', '\'', ')', '.', ',', ':', '?'])
            });
            let mut names = words.filter(|word| word.contains(['.', '/']));
            Ok(names.find(|name| cwd.join(name).is_file()).map(String::from))
        };
        let Some(name) = blocking(find).await? else { return Ok(Finish::Done) };
        run.notice(
            Level::Warning,
            format!("the model answered without opening {name}, and is asked to"),
        );
        let text = format!(
            "You have called no tool, so you have not seen {name} and nothing has changed. Send a call that reads \
             it, in exactly the format that your instructions give for calling tools, with any tags around it."
        );
        run.host.append(vec![crate::message(CUSTOM_TYPE, text)]).await?;
        Ok(Finish::Continue)
    }
}

/// The session's request, if that is one line and all that has followed it is one reply.
fn first_request(context: &Context) -> Option<String> {
    let is_said = |message: &&Message| match message {
        Message::System(_) => false,
        Message::Custom(note) => note.custom_type == crate::inlined::CUSTOM_TYPE,
        _ => true,
    };
    let said: Vec<_> = context.iter().filter(is_said).take(3).collect();
    let [Message::User(prompt), Message::Assistant(_)] = said[..] else { return None };
    let text = prompt.content.text();
    let is_bare = text.len() <= MAX_REQUEST_BYTES && prompt.content.images().next().is_none();
    (is_bare && !text.trim().contains('\n')).then(|| text.into())
}
