//! Where the open session stands, and the rows under the editor that say so.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use agentd_cli::far_side;
use agentd_protocol::*;
use unicode_width::UnicodeWidthStr;

use crate::{
    show::{Row, Style, row, span},
    terminal::one_line,
};

const MAX_PART_CHARS: usize = 40;
const MAX_HEAD_BYTES: u64 = 4096;
const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
/// How long each of its frames shows.
pub const SPIN_MS: u64 = 250;

#[derive(Default)]
pub struct Standing {
    pub session_id: String,
    pub cwd: PathBuf,
    /// Its name, or else its first prompt.
    pub title: Option<String>,
    pub name: Option<String>,
    pub setup: Option<Setup>,
    pub status: Status,
    /// The prompt that continues it, if a crash has cut its last run short.
    pub continuation: Option<PromptParams>,
    /// Whether any of the user's own commands is running.
    has_shell: bool,
    busy_since: Option<Instant>,
    branch: Option<String>,
    usage: Usage,
    context_tokens: u64,
    /// What the model is writing, if that is not its answer.
    doing: String,
    badges: Badges,
}

/// What has to be asked of the daemon again after an event.
#[derive(PartialEq)]
pub enum Stale {
    Nothing,
    Setup,
    Totals,
}

impl Standing {
    pub fn of(snapshot: &Snapshot, name: Option<String>) -> Self {
        let mut standing = Self {
            session_id: snapshot.session.session_id.clone(),
            cwd: snapshot.session.cwd.clone(),
            title: name.clone(),
            name,
            has_shell: snapshot.shell.is_some(),
            branch: branch(&snapshot.session.cwd),
            badges: snapshot.badges.clone(),
            continuation: snapshot.interrupted.then(|| crate::continuing::prompt_after(snapshot)),
            ..Self::default()
        };
        standing.set_status(snapshot.status);
        for entry in &snapshot.history.entries {
            standing.note_prompt(entry);
        }
        standing
    }

    pub fn is_busy(&self) -> bool {
        self.status != Status::Idle || self.has_shell
    }

    pub fn set_status(&mut self, status: Status) {
        self.status = status;
        self.busy_since =
            if status == Status::Idle { None } else { self.busy_since.or(Some(Instant::now())) };
    }

    pub fn set_totals(&mut self, stats: Stats) {
        self.usage = stats.usage;
        self.context_tokens = stats.context_tokens;
        self.branch = branch(&self.cwd);
    }

    pub fn observe(&mut self, event: &Event) -> Stale {
        match event {
            Event::Status { status } => self.set_status(*status),
            Event::Badge(Badge { key, text: Some(text) }) => {
                _ = self.badges.insert(key.clone(), text.clone())
            }
            Event::Badge(Badge { key, text: None }) => _ = self.badges.shift_remove(key),
            Event::TurnStart { .. } | Event::TextDelta { .. } | Event::ToolStart { .. } => {
                self.continuation = None;
                self.doing.clear()
            }
            Event::ThinkingDelta { .. } => self.doing = "thinking".into(),
            Event::ToolCallDelta { name, .. } => self.doing = format!("preparing {name}"),
            Event::Shell { commands } => {
                self.has_shell = !commands.is_empty();
                return Stale::Totals;
            }
            Event::RunEnd(_) | Event::CompactionEnd { .. } | Event::BranchChanged { .. } => {
                self.doing.clear();
                return Stale::Totals;
            }
            Event::Entry { entry } => return self.observe_entry(entry),
            _ => {}
        }
        Stale::Nothing
    }

    /// The row that says that work is going on. `stop_key` ends it.
    pub fn activity(&self, stop_key: &str) -> Option<Row> {
        if !self.is_busy() || self.status == Status::Blocked {
            return None;
        }
        let mut parts =
            vec![if self.doing.is_empty() { "working" } else { &self.doing }.to_owned()];
        match self.busy_since.map_or(0, |since| since.elapsed().as_secs()) {
            0 => {}
            seconds @ ..60 => parts.push(format!("{seconds} s")),
            seconds => parts.push(format!("{} min {} s", seconds / 60, seconds % 60)),
        }
        parts.push(format!("{stop_key} stops"));
        let mark = span(Style::Cyan, format!("{} ", spinner()));
        Some(vec![mark, span(Style::Dim, parts.join(" · "))].into())
    }

    pub fn footer(&self, width: usize) -> Vec<Row> {
        let parts = self.parts().into_iter().flatten().chain(self.badges.values().cloned());
        packed(parts.map(|part| one_line(&part, MAX_PART_CHARS)), width)
    }

    fn observe_entry(&mut self, entry: &Entry) -> Stale {
        self.note_prompt(entry);
        match (&entry.body, entry.message()) {
            (_, Some(Message::Assistant(reply))) if reply.usage.total() > 0 => {
                self.usage += &reply.usage;
                self.context_tokens = reply.usage.total();
            }
            (EntryBody::SessionInfo { name: Some(name) }, _) => {
                self.name = Some(name.clone()).filter(|name| !name.is_empty());
                self.title = self.name.clone().or(self.title.take());
            }
            (EntryBody::ModelChange { .. } | EntryBody::ThinkingLevelChange { .. }, _) => {
                return Stale::Setup;
            }
            _ if entry.custom_data("agentd.mode").is_some() => return Stale::Setup,
            _ => {}
        }
        Stale::Nothing
    }

    fn note_prompt(&mut self, entry: &Entry) {
        if let Some(Message::User(prompt)) = entry.message() {
            self.title.get_or_insert_with(|| one_line(&prompt.content.text(), MAX_PART_CHARS));
        }
    }

    fn parts(&self) -> [Option<String>; 10] {
        let setup = self.setup.as_ref();
        let Usage { cost, cache_read, .. } = &self.usage;
        let model = |Setup { model, thinking, .. }: &Setup| {
            if *thinking == ThinkingLevel::Off {
                model.clone()
            } else {
                format!("{model}:{thinking}")
            }
        };
        let has_spent = self.usage.total() > 0;
        [
            far_side::get().map(|far_side| format!("on {}", far_side.machine)),
            Some(short(&self.cwd)),
            self.branch.clone(),
            self.name.clone(),
            Some(setup.map_or("no model".into(), model)),
            setup
                .filter(|setup| setup.mode != Mode::Default)
                .map(|setup| format!("{} mode", setup.mode)),
            setup.filter(|setup| setup.sandbox == Sandbox::Off).map(|_| "no sandbox".into()),
            setup.filter(|_| self.title.is_some()).map(|setup| {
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
}

pub fn spinner() -> char {
    SPINNER[(now_ms() / SPIN_MS) as usize % SPINNER.len()]
}

/// Short remarks or hints, as many to a row as fit.
pub fn packed(parts: impl IntoIterator<Item = impl AsRef<str>>, width: usize) -> Vec<Row> {
    let mut lines = Vec::<String>::new();
    for part in parts {
        let part = part.as_ref();
        match lines.last_mut().filter(|line| line.width() + part.width() + 3 <= width) {
            Some(line) => line.extend([" · ", part]),
            None => lines.push(format!("  {part}")),
        }
    }
    lines.into_iter().map(|line| row(Style::Dim, line)).collect()
}

/// Read from the file, so that no program runs in a project that may not be trusted.
fn branch(cwd: &Path) -> Option<String> {
    if far_side::get().is_some() {
        return None;
    }
    let git_folder = cwd.ancestors().find_map(git_folders::own)?;
    let (head, _) = text::read_text(&git_folder.join("HEAD"), MAX_HEAD_BYTES).ok()?;
    Some(
        head.trim()
            .strip_prefix("ref: refs/heads/")
            .map_or_else(|| head.chars().take(7).collect(), Into::into),
    )
}

/// From the home, or else its last two folders if it is long.
pub fn short(cwd: &Path) -> String {
    let below = if far_side::get().is_some() { None } else { paths::abbreviate_home(cwd) };
    let whole = below.unwrap_or(cwd.into()).components().collect::<PathBuf>().display().to_string();
    if whole.chars().count() > MAX_PART_CHARS
        && let Some((at, _)) = whole.rmatch_indices('/').nth(1)
    {
        return format!("…{}", &whole[at..]);
    }
    whole
}
