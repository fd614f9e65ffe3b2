//! The live rows of a chat: the work in hand, the editor, and under that a menu, the inbox or the footer.

use agentd_protocol::Status;

use super::{
    Chat, StartMode,
    keys::Action,
    screen::{Picture, Size},
    status::packed,
};
use crate::show::{Row, Style, row, span};

const MENU_ROWS: usize = 9;
/// What the editor and the footer take of a narrow window.
const FOOT_ROWS: usize = 6;
/// How many attempts a prompt in the inbox gets.
pub const ATTEMPTS: usize = 3;

impl Chat<'_> {
    pub(super) fn picture(&self, size: Size) -> Picture {
        let mut picture = Picture::from(self.work_in_hand());
        let question = self.questions.rows(size.width);
        let is_cramped = !question.is_empty() && question.len() + FOOT_ROWS > size.height;
        picture.rows.extend(question);
        let editor_size = Size { height: size.height * 2 / 5, ..size };
        picture.append(self.editor.picture(&self.placeholder(), editor_size));
        if self.menu.is_open() {
            let height = MENU_ROWS.min(size.height / 2);
            picture.rows.extend(self.menu.list.rows(Size { height, ..size }));
            let hint = format!("{} completes", self.preferences.key_of(Action::Complete));
            picture.rows.extend(packed([hint], size.width));
            return picture;
        }
        if self.editor.has_paste() {
            let [open, edit] =
                [Action::Expand, Action::ExternalEditor].map(|it| self.preferences.key_of(it));
            picture.rows.extend(packed(
                [format!("{open} opens the paste"), format!("{edit} opens your editor")],
                size.width,
            ));
        }
        match self.home {
            _ if is_cramped => {}
            Some(mode) if self.questions.front().is_none() => {
                self.add_inbox(&mut picture, mode, size)
            }
            Some(_) => picture.rows.extend(packed(["Esc goes back to the inbox"], size.width)),
            None => self.add_footer(&mut picture, size.width),
        }
        picture
    }

    /// It ends in an empty row, or in the one that says that work is going on.
    pub(super) fn work_in_hand(&self) -> Vec<Row> {
        let mut rows = self.transcript.live();
        rows.push(Row::default());
        let agenda = self.transcript.agenda();
        if !agenda.is_empty() {
            rows.extend(agenda);
            rows.push(Row::default());
        }
        rows.extend(self.standing.activity(&self.preferences.key_of(Action::Stop)));
        rows
    }

    pub(super) fn title(&self) -> String {
        let own = match (self.standing.status, &self.standing.title) {
            (_, None) if self.home.is_some() => "Inbox".into(),
            (_, None) => "New session".into(),
            (Status::Blocked, Some(title)) => format!("? {title}"),
            (Status::Working, Some(title)) => format!("● {title}"),
            (Status::Idle, Some(title)) => title.clone(),
        };
        match self.board.count_needing(&self.standing.session_id) {
            0 => format!("{own} · agentd"),
            count => format!("({count}) {own} · agentd"),
        }
    }

    fn placeholder(&self) -> String {
        match (self.questions.placeholder(), self.home) {
            (Some(for_question), _) => for_question.into(),
            (None, Some(StartMode::Worktree)) => {
                "A task for a new agent, in a worktree of its own".into()
            }
            (None, Some(StartMode::Attempts)) => {
                format!("A task to try {ATTEMPTS} times, keeping the best")
            }
            (None, _) if self.standing.is_busy() => "Type to steer".into(),
            (None, _) => "A prompt, /command, @file or !shell. /help lists the keys".into(),
        }
    }

    fn add_inbox(&self, picture: &mut Picture, mode: StartMode, size: Size) {
        let mut modes = row(Style::Dim, "  Start");
        let attempts = format!("{ATTEMPTS} attempts");
        let all = [
            (StartMode::Here, "here"),
            (StartMode::Worktree, "in a worktree"),
            (StartMode::Attempts, &attempts),
        ];
        for (one, label) in all {
            modes.push_span(match one == mode {
                true => span(Style::Cyan, format!(" [{label}]")),
                false => span(Style::Dim, format!("  {label} ")),
            });
        }
        modes.push_span(span(
            Style::Dim,
            format!(" · {} changes", self.preferences.key_of(Action::StartMode)),
        ));
        picture.rows.push(modes);
        picture.rows.extend(self.standing.footer(size.width));
        picture.rows.push(Row::default());
        let height = size.height.saturating_sub(picture.rows.len());
        picture.rows.extend(self.board.rows(Size { height, ..size }));
        if self.board.chosen().is_some() {
            picture.cursor = None;
        }
    }

    fn add_footer(&self, picture: &mut Picture, width: usize) {
        picture.rows.extend(self.standing.footer(width));
        let key = self.preferences.key_of(Action::Inbox);
        let others = match self.board.count_needing(&self.standing.session_id) {
            0 => return,
            1 => "1 other session needs you".into(),
            count => format!("{count} other sessions need you"),
        };
        picture.rows.push(row(Style::Yellow, format!("  {others} · {key} shows the inbox")));
    }
}
