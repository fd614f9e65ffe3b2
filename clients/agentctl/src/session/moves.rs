//! Going back and forking. What a script would want goes to stdout, the rest to stderr.

use agentd_protocol::{method::*, phrases::files_of_move, *};
use anyhow::Result;

use super::Command;
use crate::terminal::{self, note, print};

impl Command<'_> {
    pub(super) async fn travel<M: Method<Result = Moved>>(
        &self,
        session: String,
        params: impl FnOnce(String) -> M::Params,
    ) -> Result<()> {
        let moved = self.change::<M>(session, params).await?;
        self.show(&moved, |Moved { entry_id, handed_back, summary, files, .. }| {
            note(
                &entry_id
                    .as_ref()
                    .map_or("now at the start".into(), |id| format!("now after entry {id}")),
            );
            if let Some(summary) = summary {
                note(&format!("the model is told of the other branch:\n{summary}"));
            }
            note(&files_of_move(files.as_ref()));
            handed_back.text.iter().try_for_each(|text| terminal::content(text))
        })
    }

    pub(super) async fn fork(
        &self,
        session: String,
        entry: String,
        name: Option<String>,
    ) -> Result<()> {
        let forked = self
            .read::<SessionFork>(session, |selector| ForkParams {
                selector,
                entry,
                name,
                auto_name: false,
            })
            .await?;
        self.show(&forked, |Forked { session, handed_back }| {
            if let Some(text) = &handed_back.text {
                note(&format!("the fork ends before this prompt:\n{text}"));
            }
            print(&session.session_id)
        })
    }
}
