//! What each key does, and the user's `terminal.json`, which can change that.

use std::{collections::BTreeMap, io, path::Path};

use agentd_protocol::text::{nearest, read_text};
use anyhow::{Context, Result, bail, ensure};
use crokey::KeyCombination;
use crossterm::event::KeyEvent;
use serde::Deserialize;

const FILE: &str = "terminal.json";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Send,
    FollowUp,
    Newline,
    Complete,
    Stop,
    Clear,
    Leave,
    Inbox,
    StartMode,
    Changes,
    Expand,
    ExternalEditor,
    PasteImage,
    SearchHistory,
    Suspend,
    Up,
    Down,
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    DeleteBack,
    DeleteWord,
    DeleteNextWord,
    DeleteToStart,
    DeleteToEnd,
    Yank,
    Undo,
}

/// An action's name, its keys, and what `/help` says of it, if anything.
const DEFAULTS: &[(Action, &str, &[&str], &str)] = &[
    (Action::Send, "send", &["enter"], "Send. During a run it steers"),
    (Action::FollowUp, "followUp", &["ctrl-q"], "Send for when the run would otherwise end"),
    (Action::Newline, "newline", &["shift-enter", "ctrl-j", "alt-enter"], "Start another line"),
    (Action::Complete, "complete", &["tab"], "Take the menu's entry"),
    (Action::Stop, "stop", &["esc"], "Close the menu, or stop the run"),
    (Action::Clear, "clear", &["ctrl-c"], "Stop the run, or clear the draft"),
    (Action::Leave, "leave", &["ctrl-d"], "Leave. The work goes on"),
    (Action::Inbox, "inbox", &["ctrl-t"], "Go to the inbox"),
    (
        Action::StartMode,
        "startMode",
        &["backtab"],
        "In the inbox: start here, in a worktree or with attempts",
    ),
    (Action::Changes, "changes", &["ctrl-l"], "Review the session's changes"),
    (Action::Expand, "expand", &["ctrl-o"], "Open the draft's folded paste, or else tools' output"),
    (Action::ExternalEditor, "externalEditor", &["ctrl-g"], "Edit the draft in $VISUAL or $EDITOR"),
    (Action::PasteImage, "pasteImage", &["ctrl-v"], "Attach the clipboard's image"),
    (Action::SearchHistory, "searchHistory", &["ctrl-r"], "Search what you have sent"),
    (Action::Suspend, "suspend", &["ctrl-z"], ""),
    (Action::Up, "up", &["up", "ctrl-p"], ""),
    (Action::Down, "down", &["down", "ctrl-n"], ""),
    (Action::Left, "left", &["left", "ctrl-b"], ""),
    (Action::Right, "right", &["right", "ctrl-f"], ""),
    (Action::WordLeft, "wordLeft", &["alt-b", "ctrl-left", "alt-left"], ""),
    (Action::WordRight, "wordRight", &["alt-f", "ctrl-right", "alt-right"], ""),
    (Action::LineStart, "lineStart", &["home", "ctrl-a"], ""),
    (Action::LineEnd, "lineEnd", &["end", "ctrl-e"], ""),
    (Action::DeleteBack, "deleteBack", &["backspace", "ctrl-h"], ""),
    (Action::DeleteWord, "deleteWord", &["ctrl-w", "alt-backspace"], ""),
    (Action::DeleteNextWord, "deleteNextWord", &["alt-d"], ""),
    (Action::DeleteToStart, "deleteToStart", &["ctrl-u"], ""),
    (Action::DeleteToEnd, "deleteToEnd", &["ctrl-k"], ""),
    (Action::Yank, "yank", &["ctrl-y"], ""),
    // Most terminals send Ctrl-_ as the code of Ctrl-7.
    (Action::Undo, "undo", &["ctrl-_", "ctrl-7"], ""),
];

#[derive(Clone)]
pub struct Preferences {
    /// The user's own come first.
    bindings: Vec<Binding>,
    pub uses_vi: bool,
    pub notifies: bool,
}

#[derive(Clone)]
struct Binding {
    key: KeyCombination,
    name: String,
    action: Action,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    editing: Editing,
    notify: Option<bool>,
    keys: BTreeMap<String, Keys>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Editing {
    #[default]
    Emacs,
    Vi,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an action takes a key, or a list of keys")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Preferences {
    /// A file that is wrong leaves the defaults in force, and the second value says why.
    pub fn load(home: &Path) -> Result<(Self, Option<anyhow::Error>)> {
        let path = home.join(FILE);
        let context = || format!("{} is not used", path.display());
        match read(&path).and_then(Self::of).with_context(context) {
            Ok(preferences) => Ok((preferences, None)),
            Err(problem) => Ok((Self::of(File::default())?, Some(problem))),
        }
    }

    pub fn action(&self, key: KeyEvent) -> Option<Action> {
        let key = KeyCombination::from(key);
        self.bindings.iter().find(|binding| binding.key == key).map(|binding| binding.action)
    }

    /// The action's first key, as a hint names it.
    pub fn key_of(&self, action: Action) -> String {
        self.keys_of(action).next().unwrap_or("no key".into())
    }

    /// Each line's keys, and what they do.
    pub fn help(&self) -> impl Iterator<Item = (String, &str)> {
        let described = DEFAULTS.iter().filter(|(.., help)| !help.is_empty());
        described.map(|&(action, .., help)| (Vec::from_iter(self.keys_of(action)).join(", "), help))
    }

    fn keys_of(&self, action: Action) -> impl Iterator<Item = String> {
        let own = self.bindings.iter().filter(move |binding| binding.action == action);
        own.map(|binding| title_of(&binding.name))
    }

    fn of(file: File) -> Result<Self> {
        let mut bindings = Vec::new();
        for (name, keys) in &file.keys {
            let Some(&(action, ..)) = DEFAULTS.iter().find(|(_, known, ..)| known == name) else {
                let like = nearest(name, DEFAULTS.iter().map(|(_, known, ..)| *known));
                let hint = like.map(|like| format!("; did you mean {like:?}?")).unwrap_or_default();
                bail!("there is no action {name:?}{hint}");
            };
            let keys = match keys {
                Keys::One(key) => std::slice::from_ref(key),
                Keys::Several(keys) => keys,
            };
            for key in keys {
                ensure!(bind(&mut bindings, key, action)?, "{key:?} is given to two actions");
            }
        }
        for &(action, name, keys, _) in DEFAULTS {
            for key in keys.iter().filter(|_| !file.keys.contains_key(name)) {
                bind(&mut bindings, key, action)?;
            }
        }
        ensure!(bindings.iter().any(|it| it.action == Action::Send), "no key is left for `send`");
        Ok(Self {
            bindings,
            uses_vi: file.editing == Editing::Vi,
            notifies: file.notify != Some(false),
        })
    }
}

/// Says whether the key was free.
fn bind(bindings: &mut Vec<Binding>, name: &str, action: Action) -> Result<bool> {
    let name = name.to_lowercase().replace('+', "-").replace("shift-tab", "backtab");
    let Ok(key) = crokey::parse(&name) else {
        bail!("{name:?} is no key; write one as \"ctrl-j\", \"alt-enter\" or \"f2\"");
    };
    let is_free = bindings.iter().all(|known| known.key != key.normalized());
    if is_free {
        bindings.push(Binding { key: key.normalized(), name, action });
    }
    Ok(is_free)
}

fn read(path: &Path) -> Result<File> {
    match read_text(path, MAX_FILE_BYTES) {
        Ok((text, is_whole)) => {
            ensure!(is_whole, "it is over {} MiB", MAX_FILE_BYTES >> 20);
            let file: Option<File> =
                jsonc_parser::parse_to_serde_value(&text, &Default::default())?;
            Ok(file.unwrap_or_default())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(File::default()),
        Err(error) => Err(error.into()),
    }
}

/// `ctrl-j` as `Ctrl-J`.
fn title_of(name: &str) -> String {
    let capitalised = |part: &str| {
        let mut letters = part.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.replace("backtab", "shift-tab").split('-').map(capitalised).collect::<Vec<_>>().join("-")
}
