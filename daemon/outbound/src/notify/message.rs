//! What a notification says, and its form for each service. The name is its only text that is not ours.

use agentd_protocol::{JobStatus, Outcome, Status, json::to_value};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::json;

use crate::word;

const MAX_NAME_CHARS: usize = 120;

pub struct Message {
    /// For a job, its latest session, if it has had one.
    pub session_id: Option<String>,
    pub name: String,
    pub news: News,
}

pub enum News {
    Blocked,
    RunEnded { outcome: Outcome, verified: bool },
    JobStopped { job_id: String, status: JobStatus },
    Test,
}

impl Message {
    /// The name goes in the body alone, so it cannot add a header. `page` is the web UI's address.
    pub(super) fn for_ntfy(&self, page: Option<&str>) -> (HeaderMap, String) {
        let (tag, priority) = match self.reason() {
            "blocked" => ("raised_hand", "high"),
            "failed" => ("x", "default"),
            _ => ("white_check_mark", "default"),
        };
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        headers.insert("title", HeaderValue::from_static("agentd"));
        headers.insert("tags", HeaderValue::from_static(tag));
        headers.insert("priority", HeaderValue::from_static(priority));
        if let Some(Ok(link)) = self.link(page).map(HeaderValue::try_from) {
            headers.insert("click", link);
        }
        (headers, self.sentence())
    }

    pub(super) fn for_webhook(&self, page: Option<&str>) -> (HeaderMap, String) {
        let status =
            if matches!(self.news, News::Blocked) { Status::Blocked } else { Status::Idle };
        let mut body = json!({
            "sessionId": self.session_id,
            "name": self.plain_name(),
            "status": status,
            "reason": self.reason(),
            // Chat services show this member, and would take `<!channel>` or `<URL|words>` as markup.
            "text": self.sentence().replace('<', "‹").replace('>', "›"),
        });
        match &self.news {
            News::RunEnded { outcome, verified } => {
                body["outcome"] = to_value(outcome);
                body["verified"] = (*verified).into();
            }
            News::JobStopped { job_id, status } => {
                body["jobId"] = job_id.as_str().into();
                body["jobStatus"] = to_value(status);
            }
            News::Blocked | News::Test => {}
        }
        if let Some(link) = self.link(page) {
            body["url"] = link.into();
        }
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        (headers, body.to_string())
    }

    /// In the inbox's words.
    fn reason(&self) -> &'static str {
        match self.news {
            News::Blocked | News::JobStopped { status: JobStatus::Blocked, .. } => "blocked",
            News::RunEnded { outcome: Outcome::Done, .. }
            | News::JobStopped { status: JobStatus::Done, .. } => "finished",
            News::RunEnded { .. } | News::JobStopped { .. } => "failed",
            News::Test => "test",
        }
    }

    fn sentence(&self) -> String {
        let name = self.plain_name();
        match &self.news {
            News::Blocked => format!("{name} is blocked, and waits for your answer"),
            News::RunEnded { outcome, verified } => match outcome {
                Outcome::Done if *verified => format!("{name} has finished, and its checks pass"),
                Outcome::Done => format!("{name} has finished"),
                Outcome::Failed | Outcome::Aborted => format!("{name} has failed"),
                Outcome::Limit => format!("{name} has failed: it reached a limit"),
                Outcome::Unverified => format!("{name} has failed its checks"),
            },
            News::JobStopped { status: JobStatus::Done, .. } => {
                format!("The job {name} has finished")
            }
            News::JobStopped { status, .. } => {
                format!("The job {name} has stopped: {}", word(status))
            }
            News::Test => "This is a test. Notifications from agentd arrive here".into(),
        }
    }

    /// On one line, and with nothing that could reorder the words after it.
    fn plain_name(&self) -> String {
        let is_gap = |character: char| {
            character.is_whitespace()
                || character.is_control()
                || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let words: Vec<_> = self.name.split(is_gap).filter(|word| !word.is_empty()).collect();
        words.join(" ").chars().take(MAX_NAME_CHARS).collect()
    }

    /// It holds no credential, so it opens only on a paired device.
    fn link(&self, page: Option<&str>) -> Option<String> {
        let page = page?;
        Some(match (&self.news, &self.session_id) {
            (News::JobStopped { job_id, .. }, _) => format!("{page}#/job/{job_id}"),
            (_, Some(session_id)) => format!("{page}#/session/{session_id}"),
            (_, None) => page.into(),
        })
    }
}
