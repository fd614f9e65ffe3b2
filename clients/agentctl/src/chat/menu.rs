//! The menu that opens while a command, its argument or an `@file` is being typed.

use agentd_client::Client;
use agentd_protocol::{method::*, *};
use anyhow::Result;

use super::{
    list::{Item, List},
    table::all_commands,
};
use crate::terminal::one_line;

const DESCRIPTION_CHARS: usize = 200;
const MODES: [(&str, &str); 5] = [
    ("default", "Asks before what is hard to take back"),
    ("ask", "Also asks before every write"),
    ("plan", "Only reads, and then proposes a plan"),
    ("teacher", "Only reads, and explains"),
    ("auto", "Never asks, inside the sandbox"),
];

#[derive(Default)]
pub struct Menu {
    /// What the text before the cursor asks for.
    pub query: Option<Query>,
    /// Whether `list` is for that query, and not for an earlier one.
    pub is_current: bool,
    pub list: List,
    /// Whether the user has moved to an entry. Until then, Enter sends what was typed.
    pub is_entered: bool,
    /// It stays closed until the text asks for something else.
    pub is_dismissed: bool,
}

#[derive(Clone, PartialEq)]
pub struct Query {
    pub kind: Kind,
    /// The part of the text that an entry replaces.
    pub word: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    Model,
    Mode,
    Thinking,
    File,
    /// In a shell line. It opens only on request.
    Path,
}

impl Menu {
    pub fn is_open(&self) -> bool {
        self.query.is_some() && !self.is_dismissed && !self.list.is_empty()
    }

    /// Says whether the list has to be fetched.
    pub fn follow(&mut self, query: Option<Query>) -> bool {
        if query == self.query {
            return false;
        }
        let kinds = [&query, &self.query].map(|query| query.as_ref().map(|query| query.kind));
        let is_dismissed =
            kinds[0] == Some(Kind::Path) && !(kinds[0] == kinds[1] && self.is_open());
        // The earlier entries stay until the new ones are there, so that the menu does not flicker.
        let list =
            if kinds[0] == kinds[1] { std::mem::take(&mut self.list) } else { List::default() };
        *self = Self { query, list, is_dismissed, ..Self::default() };
        self.query.is_some() && !is_dismissed
    }

    pub fn fill(&mut self, list: List) {
        self.list = list;
        self.is_current = true;
        self.is_entered = false;
    }

    pub fn chosen(&self) -> Option<&str> {
        Some(&self.list.items[self.list.chosen()?].label)
    }

    /// Whether Enter is to take the entry. It finishes the start of a command, and never changes a whole word.
    pub fn takes_enter(&self) -> bool {
        let (Some(Query { kind, word }), Some(chosen)) = (&self.query, self.chosen()) else {
            return false;
        };
        let is_unfinished = *kind == Kind::Command && chosen.starts_with(word);
        self.is_open() && chosen != word && (self.is_entered || is_unfinished)
    }
}

impl Query {
    pub fn at_end_of(text: &str) -> Option<Self> {
        let word = text.rsplit(char::is_whitespace).next()?;
        let lead = &text[..text.len() - word.len()];
        let kind = match lead.trim_end() {
            _ if word.starts_with('@') => Kind::File,
            "" if lead.is_empty() && word.starts_with('/') => Kind::Command,
            "/model" => Kind::Model,
            "/mode" => Kind::Mode,
            "/thinking" => Kind::Thinking,
            lead if lead.starts_with('!') => Kind::Path,
            _ => return None,
        };
        Some(Self { kind, word: word.into() })
    }

    /// With nothing in it if the daemon cannot say.
    pub async fn look_up(self, client: &Client, scope: Scope, setup: Option<Setup>) -> List {
        let Self { kind, word } = self;
        let items = match kind {
            Kind::File | Kind::Path => paths(client, scope, &word, kind).await,
            Kind::Command => commands(client, &scope).await,
            Kind::Model => models(client, &scope).await,
            Kind::Mode => Ok(modes()),
            Kind::Thinking => {
                let levels = setup.into_iter().flat_map(|setup| setup.thinking_levels);
                Ok(levels.map(|level| Item::new(level.to_string(), "")).collect())
            }
        };
        let mut list = List::new(items.unwrap_or_default(), false);
        // The daemon has ranked the paths.
        if !matches!(kind, Kind::File | Kind::Path) {
            list.search(&word, |item| item.label.clone());
        }
        list
    }
}

pub fn modes() -> Vec<Item> {
    MODES.map(|(name, about)| Item::new(name, about)).into()
}

/// Those that can be used.
pub async fn models(client: &Client, scope: &Scope) -> Result<Vec<Item>> {
    let params = ModelsParams { scope: scope.clone(), usable: true };
    let mut all = client.call::<ModelsList>(&params).await?.models;
    // A daemon that has not been restarted since an upgrade may list them all.
    all.retain(|model| model.problem.is_none());
    let item = |ModelInfo { provider, id, context_window, images, prices, .. }| {
        let mut about = format!("{}k context", context_window / 1000);
        if images {
            about.push_str(" · images");
        }
        if let Some(Prices { input, output, .. }) = prices {
            about.push_str(&format!(" · ${input} in, ${output} out"));
        }
        Item::new(format!("{provider}/{id}"), about)
    };
    Ok(all.into_iter().map(item).collect())
}

async fn commands(client: &Client, scope: &Scope) -> Result<Vec<Item>> {
    let item = |SlashCommand { name, description, argument_hint, .. }| {
        let about = match argument_hint.filter(|hint| !hint.is_empty()) {
            Some(hint) => format!("{description} · {hint}"),
            None => description,
        };
        Item::new(format!("/{name}"), one_line(&about, DESCRIPTION_CHARS))
    };
    Ok(all_commands(client, scope).await?.into_iter().map(item).collect())
}

async fn paths(client: &Client, scope: Scope, word: &str, kind: Kind) -> Result<Vec<Item>> {
    let mark = if kind == Kind::File { "@" } else { "" };
    let params = CompleteParams { scope, query: word[mark.len()..].into(), folders: false };
    let paths = client.call::<FilesComplete>(&params).await?.paths;
    Ok(paths.into_iter().map(|path| Item::new(format!("{mark}{path}"), "")).collect())
}
