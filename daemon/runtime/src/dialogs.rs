//! A session's open questions. The first fitting answer wins, and silence never grants.

use agentd_protocol::*;
use tokio::sync::oneshot;

const MAX_OPEN: usize = 64;
const MAX_ID_BYTES: usize = 128;
const MAX_OPTIONS: usize = 1000;

/// In the order of their opening. Each stays until its asker has heard how it ended.
#[derive(Default)]
pub struct Dialogs(Vec<Asked>);

struct Asked {
    dialog: Dialog,
    resolution: Option<Resolution>,
    asker: Option<oneshot::Sender<Resolution>>,
    /// It is from before a restart, and its asker has yet to ask again.
    is_unclaimed: bool,
}

impl Dialogs {
    pub fn taken_up(carried: Vec<(Dialog, Option<Resolution>)>) -> Self {
        let unclaimed =
            |(dialog, resolution)| Asked { dialog, resolution, asker: None, is_unclaimed: true };
        Self(carried.into_iter().map(unclaimed).collect())
    }

    pub fn carry(&self) -> Vec<(Dialog, Option<Resolution>)> {
        self.0.iter().map(|asked| (asked.dialog.clone(), asked.resolution.clone())).collect()
    }

    /// Those that are open.
    pub fn iter(&self) -> impl Iterator<Item = &Dialog> {
        self.0.iter().filter(|asked| asked.resolution.is_none()).map(|asked| &asked.dialog)
    }

    pub fn unclaimed(&self) -> impl Iterator<Item = &Dialog> {
        self.0.iter().filter(|asked| asked.is_unclaimed).map(|asked| &asked.dialog)
    }

    /// Goes on with the dialog that had this very question before a restart, and returns its id.
    pub fn claim(
        &mut self,
        question: &Question,
    ) -> Option<(String, oneshot::Receiver<Resolution>)> {
        let question = completed(question.clone()).ok()?;
        let asked =
            self.0.iter_mut().find(|it| it.is_unclaimed && it.dialog.question == question)?;
        let (asker, resolved) = oneshot::channel();
        asked.is_unclaimed = false;
        match asked.resolution.clone() {
            Some(resolution) => drop(asker.send(resolution)),
            None => asked.asker = Some(asker),
        }
        Some((asked.dialog.dialog_id.clone(), resolved))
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
        if self.iter().count() >= MAX_OPEN {
            let problem = format!("{MAX_OPEN} dialogs are open; answer some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        let dialog = Dialog { question: completed(dialog.question)?, ..dialog };
        self.0.push(Asked {
            dialog: dialog.clone(),
            resolution: None,
            asker: Some(asker),
            is_unclaimed: false,
        });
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

    /// `None` if it was closed already. Otherwise it has the way back to the asker, if one is waiting.
    pub fn close(
        &mut self,
        id: &str,
        resolution: Resolution,
    ) -> Option<Option<oneshot::Sender<Resolution>>> {
        let asked =
            self.0.iter_mut().find(|it| it.dialog.dialog_id == id && it.resolution.is_none())?;
        asked.resolution = Some(resolution);
        Some(asked.asker.take())
    }

    /// For one that is closed, once its asker has no more use for it.
    pub fn forget(&mut self, id: &str) {
        self.0.retain(|asked| asked.dialog.dialog_id != id || asked.resolution.is_none());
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
