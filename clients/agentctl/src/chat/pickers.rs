//! The chat's own questions: picking from a list, confirming, and asking for some text.

use anyhow::{Result, ensure};
use crossterm::event::KeyCode;

use super::{
    Chat,
    editor::{Draft, Editor},
    keys::Action,
    list::{Item, List},
    pump::Input,
    screen::{Picture, Size},
    status::packed,
};
use crate::{
    show::{Row, Style, row, wrap},
    terminal::one_line,
};

const LIST_ROWS: usize = 15;
const HISTORY_CHARS: usize = 500;

impl Chat<'_> {
    /// Returns a place in `items`, or `None` if the user backs out. The search starts as `words`,
    /// and with none the cursor starts at `first`.
    pub(super) async fn pick(
        &mut self,
        title: &str,
        items: Vec<Item>,
        words: &str,
        first: usize,
    ) -> Result<Option<usize>> {
        let narrow = |list: &mut List, words: &str| {
            list.search(words, |item| format!("{} {}", item.label, item.detail));
            if words.is_empty() {
                list.choose(first);
            }
        };
        let heading = [row(Style::Bold, title)];
        self.walk(&heading, "Type to search", List::new(items, true), words, narrow).await
    }

    /// For a few answers, under rows that say what they are about. Typing an answer's start chooses it.
    pub(super) async fn choose(
        &mut self,
        about: &[Row],
        answers: &[&str],
    ) -> Result<Option<usize>> {
        let items = answers.iter().map(|answer| Item::new(*answer, "")).collect();
        self.walk(about, "", List::new(items, true), "", List::narrow).await
    }

    /// Enter alone says no.
    pub(super) async fn confirm(&mut self, question: &str) -> Result<bool> {
        Ok(self.choose(&[row(Style::Yellow, question)], &["No", "Yes"]).await? == Some(1))
    }

    /// `None` if the user backs out. What they had written then stays in `draft`.
    pub(super) async fn ask_for_text(
        &mut self,
        title: &str,
        draft: &mut Draft,
    ) -> Result<Option<String>> {
        let mut editor = Editor::new(self.preferences.uses_vi);
        editor.put_back(std::mem::take(draft));
        let [send, newline, stop] =
            [Action::Send, Action::Newline, Action::Stop].map(|it| self.preferences.key_of(it));
        let hints = [
            format!("{send} is done"),
            format!("{newline} starts a line"),
            format!("{stop} goes back"),
        ];
        loop {
            let picture = |_: &Self, size: Size| {
                let mut picture = Picture::from(vec![Row::default(), row(Style::Bold, title)]);
                picture.append(editor.picture("", Size { height: size.height / 3, ..size }));
                picture.rows.extend(packed(&hints, size.width));
                picture
            };
            let input = self.input(picture).await;
            *draft = editor.draft();
            match input? {
                Input::Key(_, Some(Action::Send)) => return Ok(Some(draft.unfolded())),
                Input::Key(_, Some(Action::Stop)) if editor.escape() => {}
                Input::Key(_, Some(Action::Stop | Action::Clear)) => return Ok(None),
                Input::Key(_, Some(Action::Expand)) => _ = editor.unfold(),
                Input::Key(key, action) => _ = editor.key(key, action),
                Input::Paste(text) => editor.paste(&text)?,
                Input::Changed(_) => {}
            }
        }
    }

    pub(super) async fn search_history(&mut self) -> Result<()> {
        let entries: Vec<_> = self.history.entries.iter().rev().cloned().collect();
        ensure!(!entries.is_empty(), "nothing has been sent yet");
        let items =
            entries.iter().map(|entry| Item::new(one_line(&entry.unfolded(), HISTORY_CHARS), ""));
        if let Some(at) = self.pick("History", items.collect(), "", 0).await? {
            self.editor.put_back(entries[at].clone());
        }
        Ok(())
    }

    async fn walk(
        &mut self,
        heading: &[Row],
        placeholder: &str,
        mut list: List,
        words: &str,
        narrow: impl Fn(&mut List, &str),
    ) -> Result<Option<usize>> {
        let mut editor = Editor::new(false);
        editor.insert(words);
        narrow(&mut list, words);
        loop {
            let picture = |_: &Self, size: Size| {
                let mut picture = Picture::from(vec![Row::default()]);
                picture.rows.extend(heading.iter().flat_map(|line| wrap(line, size.width, 2)));
                picture.append(editor.picture(placeholder, Size { height: 1, ..size }));
                let height = LIST_ROWS.min(size.height.saturating_sub(4)).max(2);
                picture.rows.extend(list.rows(Size { height, ..size }));
                if list.is_empty() {
                    picture.rows.push(row(Style::Yellow, "  nothing matches"));
                }
                picture.rows.extend(packed(["↑↓ and Enter choose", "Esc goes back"], size.width));
                picture
            };
            let before = editor.text();
            match self.input(picture).await? {
                Input::Key(key, _) if key.code == KeyCode::Enter => {
                    if let Some(at) = list.chosen() {
                        return Ok(Some(at));
                    }
                }
                Input::Key(key, _) if key.code == KeyCode::Esc => return Ok(None),
                Input::Key(_, Some(Action::Stop | Action::Clear | Action::Leave)) => {
                    return Ok(None);
                }
                Input::Key(_, Some(Action::Up)) => list.step(-1),
                Input::Key(_, Some(Action::Down | Action::Complete)) => list.step(1),
                Input::Key(key, _) if key.code == KeyCode::PageUp => {
                    list.step(-(LIST_ROWS as isize))
                }
                Input::Key(key, _) if key.code == KeyCode::PageDown => {
                    list.step(LIST_ROWS as isize)
                }
                Input::Key(_, Some(Action::Newline)) | Input::Changed(_) => {}
                Input::Key(key, action) => _ = editor.key(key, action),
                Input::Paste(text) => editor.insert(&one_line(&text, HISTORY_CHARS)),
            }
            if editor.text() != before {
                narrow(&mut list, &editor.text());
            }
        }
    }
}
