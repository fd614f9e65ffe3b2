//! A session's open questions. The first fitting answer wins, and silence never grants.

use agentd_protocol::*;
use tokio::sync::oneshot;

const MAX_OPEN: usize = 64;
const MAX_ID_BYTES: usize = 128;
const MAX_OPTIONS: usize = 1000;

/// In the order of their opening, each with the way back to whoever asked.
#[derive(Default)]
pub struct Dialogs(Vec<(Dialog, oneshot::Sender<Resolution>)>);

impl Dialogs {
    pub fn iter(&self) -> impl Iterator<Item = &Dialog> {
        self.0.iter().map(|(dialog, _)| dialog)
    }

    pub fn ensure_unused(&self, id: &str) -> Result<(), Error> {
        if id.len() > MAX_ID_BYTES || self.find(id).is_some() {
            let problem = format!(
                "`dialogId` has at most {MAX_ID_BYTES} bytes, and is that of no open dialog"
            );
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        Ok(())
    }

    /// Returns the dialog as frontends are to have it.
    pub fn open(
        &mut self,
        dialog: Dialog,
        asker: oneshot::Sender<Resolution>,
    ) -> Result<Dialog, Error> {
        if self.0.len() >= MAX_OPEN {
            let problem = format!("{MAX_OPEN} dialogs are open; answer some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        let dialog = Dialog { question: completed(dialog.question)?, ..dialog };
        self.0.push((dialog.clone(), asker));
        Ok(dialog)
    }

    /// The answer without what does not belong in it. Options match by id, and never by label.
    pub fn fit(&self, id: &str, answer: Answer) -> Result<Answer, Error> {
        let question = &self.find(id).ok_or_else(no_longer_open)?.question;
        let ids: Vec<_> = question.options.iter().map(|option| &option.id).collect();
        if answer.cancelled {
            return Ok(Answer { option_id: None, text: None, ..answer });
        }
        let problem = if question.kind.has_options() {
            if answer.option_id.as_ref().is_some_and(|id| ids.contains(&id)) {
                return Ok(answer);
            }
            format!("`optionId` must be one of {ids:?}")
        } else {
            if answer.text.is_some() {
                return Ok(Answer { option_id: None, ..answer });
            }
            "the answer needs `text`".into()
        };
        Err(Error::new(ErrorKind::InvalidParams, format!("{problem}; the dialog is still open")))
    }

    /// Returns the way back to its asker, unless it was closed already.
    pub fn close(&mut self, id: &str) -> Option<oneshot::Sender<Resolution>> {
        let at = self.iter().position(|dialog| dialog.dialog_id == id)?;
        Some(self.0.remove(at).1)
    }

    fn find(&self, id: &str) -> Option<&Dialog> {
        self.iter().find(|dialog| dialog.dialog_id == id)
    }
}

pub fn no_longer_open() -> Error {
    let problem = "the dialog is no longer open, so this answer has no effect";
    Error::new(ErrorKind::DialogClosed, problem)
}

fn completed(mut question: Question) -> Result<Question, Error> {
    if question.kind == DialogKind::Confirm && question.options.is_empty() {
        question.options = vec![DialogOption::new("yes", "Yes"), DialogOption::new("no", "No")];
    }
    let count = question.options.len();
    if question.kind.has_options() != (count > 0) || count > MAX_OPTIONS {
        let problem = format!(
            "`select` needs from 1 to {MAX_OPTIONS} options; `input` and `editor` take none"
        );
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    Ok(question)
}
