//! Comments on lines. Each names the content that it was made on, and is followed from there to the
//! file as it is.

use std::path::Path;

use agentd_protocol::{
    Comment, CommentAuthor, EntryBody, Error, ErrorKind,
    encoding::decode,
    text::{clip, one_name},
};
use agentd_secrets::Secrets;
use agentd_session::Log;
use agentd_workspace::{Content, Hash, Ledger, Version, follow_line};
use serde::{Deserialize, Serialize};

use super::files::ReviewedChanges;
use crate::ledger::Record;

const MAX_COMMENTS: usize = 1000;
const MAX_TEXT_BYTES: usize = 8 * 1024;
const MAX_QUOTE_BYTES: usize = 300;

/// A session's comments, on whichever branch of its tree they were made.
pub struct Comments(Vec<Anchored>);

pub struct NewComment {
    pub path: String,
    pub line: usize,
    pub old: bool,
    /// What the line said when the comment was begun.
    pub seen: Option<String>,
    pub branch: Option<String>,
    pub text: String,
    pub author: CommentAuthor,
}

#[derive(Clone, Serialize, Deserialize)]
struct Anchored {
    #[serde(flatten)]
    comment: Comment,
    /// The hash of the file in the ledger. `None` for a line that is not followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
enum CommentRecord {
    Add(Box<Anchored>),
    Remove { id: String },
    Send { ids: Vec<String> },
}

impl Record for CommentRecord {
    const TYPE: &str = "agentd.comment";
}

impl Comments {
    pub fn of(log: &Log) -> Result<Self, Error> {
        let mut all = Vec::<Anchored>::new();
        for entry in log.custom_entries(CommentRecord::TYPE)? {
            match CommentRecord::of(&entry) {
                Some(CommentRecord::Add(added)) => all.push(*added),
                Some(CommentRecord::Remove { id }) => all.retain(|it| it.comment.id != id),
                Some(CommentRecord::Send { ids }) => {
                    for Anchored { comment, .. } in &mut all {
                        comment.sent |= ids.contains(&comment.id);
                    }
                }
                None => {}
            }
        }
        Ok(Self(all))
    }

    /// Returns the comment, and the entry that stores it. `is_hidden` says of a real path whether
    /// the model may not read it.
    pub fn add(
        &mut self,
        NewComment { path, line, old, seen, branch, mut text, author }: NewComment,
        changes: &ReviewedChanges,
        is_hidden: &dyn Fn(&Path) -> bool,
        secrets: &Secrets,
    ) -> Result<(Comment, EntryBody), Error> {
        if self.0.len() >= MAX_COMMENTS {
            let problem = format!("a session has at most {MAX_COMMENTS} comments; remove some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if !(1..=MAX_TEXT_BYTES).contains(&text.trim().len()) {
            return Err(invalid(format!("a comment has from 1 to {MAX_TEXT_BYTES} bytes")));
        }
        let name = changes.name_of(&path)?;
        let ledger = &changes.history.ledger;
        let is_hidden = changes.is_secret(&name) || is_hidden(&ledger.project().root.join(&name));
        let mut quote = String::new();
        let mut content = None;
        if branch.is_none() && !is_hidden {
            let version = match (old, &seen) {
                (true, _) => changes.before(&name),
                (false, Some(_)) => changes.shown(&name)?,
                (false, None) => ledger.present(&name)?,
            };
            let Some((file, bytes)) = version.zip(ledger.text_bytes(version)?) else {
                let side = if old { " without the session's changes" } else { "" };
                return Err(invalid(format!(
                    "there is no text file {}{side}; name it from the project's root",
                    name.display()
                )));
            };
            let whole = decode(&bytes);
            let Some(found) = line.checked_sub(1).and_then(|at| whole.lines().nth(at)) else {
                let count = whole.lines().count();
                return Err(invalid(format!("{} has the lines 1 to {count}", name.display())));
            };
            quote = found.trim().into();
            secrets.mask(&mut quote);
            if seen.is_some_and(|seen| bare(&seen) != bare(&quote)) {
                return Err(invalid(format!(
                    "line {line} of {} has changed since you saw it; choose the line again",
                    name.display()
                )));
            }
            if !old && let Content::Saved(hash) = file.content {
                content = Some(hash.to_hex());
            }
        }
        secrets.mask(&mut text);
        let comment = Comment {
            id: format!("{:06x}", uuid::Uuid::new_v4().as_fields().0 >> 8),
            path: name.to_string_lossy().into(),
            line,
            old,
            branch,
            quote: clip(&quote, MAX_QUOTE_BYTES).into(),
            text: text.trim().into(),
            author,
            outdated: false,
            sent: false,
        };
        let anchored = Anchored { comment: comment.clone(), content };
        self.0.push(anchored.clone());
        Ok((comment, CommentRecord::Add(anchored.into()).entry()))
    }

    /// The entry that takes a comment back.
    pub fn remove(&self, id: &str) -> Result<EntryBody, Error> {
        if self.0.iter().any(|it| it.comment.id == id) {
            return Ok(CommentRecord::Remove { id: id.into() }.entry());
        }
        let problem =
            format!("there is no comment {:?}; `agentctl review` lists them", clip(id, 40));
        Err(Error::new(ErrorKind::NotFound, problem))
    }

    /// Each at its line, as the hunks count them.
    pub fn among(&self, changes: &ReviewedChanges) -> Result<Vec<Comment>, Error> {
        self.placed(&changes.history.ledger, |path| changes.shown(path))
    }

    /// Each at its line in this version of its file.
    fn placed(
        &self,
        ledger: &Ledger,
        version_of: impl Fn(&Path) -> Result<Version, Error>,
    ) -> Result<Vec<Comment>, Error> {
        let mut all = Vec::new();
        for Anchored { comment, content } in &self.0 {
            let mut comment = comment.clone();
            if let Some(hash) = content.as_deref().and_then(Hash::from_hex) {
                let now = ledger.text_bytes(version_of(comment.path.as_ref())?)?;
                let now = decode(&now.unwrap_or_default());
                let found = match ledger.content(hash) {
                    Ok(then) => follow_line(&decode(&then), comment.line.saturating_sub(1), &now),
                    // The ledger keeps content only for so long.
                    Err(_) => follow_line(&comment.quote, 0, &now),
                };
                comment.outdated = found.is_none();
                comment.line = found.map_or(comment.line, |at| at + 1);
            }
            all.push(comment);
        }
        all.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        Ok(all)
    }

    /// The prompt with all comments that the agent has not had, and the entry that says it has.
    pub fn to_send(&self, ledger: &Ledger) -> Result<(String, EntryBody), Error> {
        let mut unsent = self.placed(ledger, |path| Ok(ledger.present(path)?))?;
        unsent.retain(|comment| !comment.sent);
        if unsent.is_empty() {
            let problem = "there is no new comment; `agentctl review comment` adds one";
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let mut parts = vec![
            "These are review comments. Deal with each, or say why it should stay as it is."
                .to_owned(),
        ];
        parts.extend(unsent.iter().map(for_the_model));
        let ids = unsent.into_iter().map(|comment| comment.id).collect();
        Ok((parts.join("\n\n"), CommentRecord::Send { ids }.entry()))
    }
}

fn for_the_model(comment: &Comment) -> String {
    let mut text = format!("{}:{}", one_name(&comment.path), comment.line);
    if let Some(branch) = &comment.branch {
        text.push_str(&format!(" (on the branch {branch})"));
    } else if comment.old {
        text.push_str(" (as the file was before your changes)");
    } else if comment.outdated {
        text.push_str(" (that line has changed since)");
    }
    if comment.author == CommentAuthor::Reviewer {
        text.push_str(", from a reviewing agent");
    }
    if !comment.quote.is_empty() {
        text.push_str(&format!("\n> {}", comment.quote));
    }
    format!("{text}\n{}", comment.text)
}

fn invalid(problem: String) -> Error {
    Error::new(ErrorKind::InvalidParams, problem)
}

/// A diff and a file need not agree on a byte-order mark.
fn bare(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim()
}
