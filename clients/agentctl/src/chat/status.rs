//! The lines under the editor: what the agent is doing, and where the session stands.

use std::path::{Path, PathBuf};

use agentd_client::Client;
use agentd_protocol::{method::*, *};
use unicode_width::UnicodeWidthStr;

use crate::terminal::{self, one_line};

const MAX_PART_CHARS: usize = 40;
const MAX_HEAD_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Standing {
    pub session: SessionParams,
    pub cwd: PathBuf,
    pub name: Option<String>,
    pub setup: Option<Setup>,
    pub status: Status,
    /// How many of the user's own commands are running.
    pub shells: usize,
    branch: Option<String>,
    usage: Usage,
    context_tokens: u64,
    /// The latest word of the step that is going on.
    doing: String,
    queued: usize,
    badges: Badges,
}

impl Standing {
    pub async fn of(client: &Client, snapshot: &Snapshot) -> Self {
        let Opened { session_id, cwd, .. } = snapshot.session.clone();
        let loaded = client
            .call::<DaemonStatus>(&Empty {})
            .await
            .into_iter()
            .flat_map(|daemon| daemon.sessions);
        let name =
            loaded.filter(|state| state.session_id == session_id).find_map(|state| state.name);
        let (session, status, queued) =
            (SessionParams { session_id }, snapshot.status, snapshot.queue.len());
        let mut standing = Self {
            session,
            cwd,
            name,
            status,
            queued,
            badges: snapshot.badges.clone(),
            ..Self::default()
        };
        standing.read_setup(client).await;
        standing.read_totals(client).await;
        standing
    }

    pub fn is_busy(&self) -> bool {
        self.status != Status::Idle || self.shells > 0
    }

    pub async fn observe(&mut self, client: &Client, event: &Event) {
        match event {
            Event::Status { status } => self.status = *status,
            Event::Badge(Badge { key, text: Some(text) }) => {
                _ = self.badges.insert(key.clone(), text.clone())
            }
            Event::Badge(Badge { key, text: None }) => _ = self.badges.shift_remove(key),
            Event::Queue { prompts } => self.queued = prompts.len(),
            Event::TurnStart { .. } | Event::TextDelta { .. } | Event::ToolEnd { .. } => {
                self.doing.clear()
            }
            Event::ThinkingDelta { .. } => self.doing = "thinking".into(),
            Event::ToolCallDelta { name, .. } | Event::ToolStart { name, .. } => {
                self.doing.clone_from(name)
            }
            Event::ToolOutput { text, .. } => {
                text.split(['\r', '\n'])
                    .rfind(|line| !line.trim().is_empty())
                    .inspect(|&line| self.doing = line.into());
            }
            Event::VerifyStart { command } => self.doing = format!("checking: {command}"),
            Event::RunEnd(_) | Event::CompactionEnd { .. } | Event::BranchChanged { .. } => {
                self.doing.clear();
                self.read_totals(client).await;
            }
            Event::Entry { entry } => match (&entry.body, entry.message()) {
                (_, Some(Message::Assistant(reply))) if reply.usage.total() > 0 => {
                    self.usage += &reply.usage;
                    self.context_tokens = reply.usage.total();
                }
                (EntryBody::SessionInfo { name: Some(name) }, _) => {
                    self.name = Some(name.clone()).filter(|name| !name.is_empty())
                }
                (EntryBody::ModelChange { .. } | EntryBody::ThinkingLevelChange { .. }, _) => {
                    self.read_setup(client).await
                }
                _ if entry.custom_data("agentd.mode").is_some() => self.read_setup(client).await,
                _ => {}
            },
            _ => {}
        }
    }

    pub fn footer(&self) -> Vec<String> {
        let room = terminal::columns() - 1;
        let activity = match self.status {
            Status::Blocked => Some("waiting for your answer".into()),
            _ if self.is_busy() => {
                let doing = Some(one_line(&self.doing, room.saturating_sub(45).max(10)))
                    .filter(|doing| !doing.is_empty());
                let queued = (self.queued > 0).then(|| format!("{} queued", self.queued));
                let parts = [Some("working".into()), doing, queued, Some("Ctrl-C stops".into())];
                Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
            }
            _ => None,
        };
        let mut rows = Vec::<String>::new();
        for part in self
            .parts()
            .into_iter()
            .flatten()
            .chain(self.badges.values().cloned())
            .map(|part| one_line(&part, MAX_PART_CHARS))
        {
            match rows.last_mut().filter(|row| row.width() + part.width() + 3 <= room) {
                Some(row) => row.extend([" · ", &part]),
                None => rows.push(part),
            }
        }
        activity.into_iter().chain(rows).collect()
    }

    fn parts(&self) -> [Option<String>; 8] {
        let (setup, Usage { cost, cache_read, .. }) = (self.setup.as_ref(), &self.usage);
        let model = |Setup { model, thinking, .. }: &Setup| {
            if *thinking == ThinkingLevel::Off {
                model.clone()
            } else {
                format!("{model}:{thinking}")
            }
        };
        let has_spent = self.usage.total() > 0;
        [
            Some(short(&self.cwd)),
            self.branch.clone(),
            self.name.clone(),
            Some(setup.map_or("no model".into(), model)),
            setup
                .filter(|setup| setup.mode != Mode::Default)
                .map(|setup| format!("{} mode", setup.mode)),
            setup.map(|setup| {
                format!(
                    "context {}%",
                    self.context_tokens.saturating_mul(100) / setup.context_window.max(1)
                )
            }),
            has_spent.then(|| {
                format!("cache {}%", cache_read.saturating_mul(100) / self.usage.prompt().max(1))
            }),
            has_spent.then(|| {
                if cost.unknown { "cost unknown".into() } else { format!("${:.3}", cost.total) }
            }),
        ]
    }

    pub async fn read_setup(&mut self, client: &Client) {
        let unchanged =
            ConfigureParams { session_id: self.session.session_id.clone(), ..Default::default() };
        self.setup = client.call::<SessionConfigure>(&unchanged).await.ok();
    }

    pub async fn read_totals(&mut self, client: &Client) {
        if let Ok(stats) = client
            .call::<SessionStats>(&Selector { session: self.session.session_id.clone() })
            .await
        {
            (self.usage, self.context_tokens) = (stats.usage, stats.context_tokens);
        }
        self.branch = branch(&self.cwd);
    }
}

/// Read from the file, so that no program runs in a project that may not be trusted.
fn branch(cwd: &Path) -> Option<String> {
    let git_folder = cwd.ancestors().find_map(git_folders::own)?;
    let (head, _) = text::read_text(&git_folder.join("HEAD"), MAX_HEAD_BYTES).ok()?;
    Some(
        head.trim()
            .strip_prefix("ref: refs/heads/")
            .map_or_else(|| head.chars().take(7).collect(), Into::into),
    )
}

/// From the home, or else its last two folders if it is long.
fn short(cwd: &Path) -> String {
    let below = paths::abbreviate_home(cwd);
    let whole = below.unwrap_or(cwd.into()).components().collect::<PathBuf>().display().to_string();
    if whole.chars().count() > MAX_PART_CHARS
        && let Some((at, _)) = whole.rmatch_indices('/').nth(1)
    {
        return format!("…{}", &whole[at..]);
    }
    whole
}
