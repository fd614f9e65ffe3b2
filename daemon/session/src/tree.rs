//! Reading a session as a tree: labels, walks along a branch, and the filtered whole.
//!
//! Nothing here recurses, as a branch may be hundreds of thousands of entries long.

use std::collections::HashMap;

use agentd_protocol::{
    Entry, EntryBody, Message, Tree, TreeFilter, TreeNode,
    json::{encode, to_value},
    subject_of,
};

use crate::{Error, Log, Placed, index::Slot, outline::Kind};

const PREVIEW_CHARS: usize = 200;

/// An entry that passes the filter.
struct Shown {
    slot: Slot,
    /// Its place in the list of those shown.
    parent: Option<usize>,
}

impl Log {
    /// The entry with this id, or else the latest with this label.
    pub fn find(&self, id_or_label: &str) -> Result<Entry, Error> {
        let labels =
            if self.index.find(id_or_label).is_none() { self.labels()? } else { HashMap::new() };
        let labelled = labels
            .into_iter()
            .filter(|(_, label)| label == id_or_label)
            .map(|(slot, _)| slot)
            .max();
        self.entry(labelled.map_or_else(|| self.slot(id_or_label), Ok)?)
    }

    /// An entry and its ancestors, the root last.
    pub fn ancestry(
        &self,
        id: Option<&str>,
    ) -> impl Iterator<Item = Result<Entry, Error>> + use<'_> {
        self.index.ancestry(id.and_then(|id| self.index.find(id))).map(|slot| self.entry(slot))
    }

    /// The ids of an entry and its ancestors, the root last.
    pub fn path_to(&self, id: Option<&str>) -> impl Iterator<Item = &str> + use<'_> {
        self.index.ancestry(id.and_then(|id| self.index.find(id))).map(|slot| self.index.id(slot))
    }

    /// Tells of a place in the file whether it holds that entry or one of its ancestors.
    pub fn is_on_path_to(&self, id: Option<&str>) -> impl Fn(usize) -> bool + use<> {
        let marked = self.marked(id.and_then(|id| self.index.find(id)));
        move |number| marked.get(number) == Some(&true)
    }

    /// The last entry of the first answer to a prompt. Any other entry stands for itself.
    pub fn end_of_answer(&self, id: &str) -> Result<Entry, Error> {
        let mut end = self.slot(id)?;
        if self.index.node(end).kind == Kind::User {
            for slot in end + 1..self.index.len() {
                if self.index.parent(slot) != Some(end) {
                    continue;
                }
                if self.index.node(slot).kind == Kind::User {
                    break;
                }
                end = slot;
            }
        }
        self.entry(end)
    }

    /// An entry's place in the file.
    pub fn number_of(&self, id: &str) -> Option<usize> {
        self.index.find(id)
    }

    /// Every `custom` entry of a type, on any branch, oldest first.
    pub fn custom_entries(&self, custom_type: &str) -> Result<Vec<Entry>, Error> {
        self.index.customs(custom_type).iter().map(|&slot| self.entry(slot)).collect()
    }

    /// Those on the active branch, the latest first.
    pub fn customs_on_branch<'a>(
        &'a self,
        custom_type: &str,
    ) -> impl Iterator<Item = Result<Entry, Error>> + use<'a> {
        let active = self.marked(self.index.leaf);
        let all = self.index.customs(custom_type).iter().rev();
        all.filter(move |&&slot| active[slot]).map(|&slot| self.entry(slot))
    }

    /// The user's messages on the active branch, the latest first.
    pub fn prompts_on_branch(&self) -> impl Iterator<Item = Result<Entry, Error>> + use<'_> {
        let branch = self.index.ancestry(self.index.leaf);
        branch.filter(|&slot| self.index.node(slot).kind == Kind::User).map(|slot| self.entry(slot))
    }

    /// The part of the context that is not on the way to `destination`.
    pub fn left_behind(&mut self, destination: Option<&str>) -> Result<Vec<Placed>, Error> {
        let shared = self.marked(destination.and_then(|id| self.index.find(id)));
        let mut messages = self.context()?.messages.clone();
        messages
            .retain(|placed| self.index.find(&placed.entry_id).is_some_and(|slot| !shared[slot]));
        Ok(messages)
    }

    /// The user's messages on the way to an entry, and not that entry, oldest first. An edited one
    /// reads as edited, and a hidden one is left out.
    pub fn prompts_before(&self, id: &str) -> Result<Vec<String>, Error> {
        let mut edits = HashMap::new();
        let mut prompts = Vec::new();
        let mut reached = false;
        for slot in self.index.ancestry(self.index.leaf) {
            if matches!(self.index.node(slot).kind, Kind::User | Kind::ContextEdit) {
                let entry = self.entry(slot)?;
                if reached && let Some(Message::User(user)) = entry.message() {
                    let content = edits.remove(&entry.id).unwrap_or(Some(user.content.clone()));
                    prompts.extend(content.map(|content| content.text().into_owned()));
                } else if let EntryBody::ContextEdit { target_id, replacement } = entry.body {
                    edits.entry(target_id).or_insert(replacement.map(|edit| edit.content));
                }
            }
            reached |= self.index.id(slot) == id;
        }
        prompts.reverse();
        Ok(prompts)
    }

    /// Up to `limit` nodes, from number `skip` on.
    pub fn tree(
        &self,
        filter: TreeFilter,
        search: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Tree, Error> {
        let labels = self.labels()?;
        let search = search.to_lowercase();
        let shown = self.in_order(|slot| {
            let label = labels.get(&slot);
            let kind = self.index.node(slot).kind;
            let mut passes = passes(filter, kind, label.is_some());
            if filter == TreeFilter::NoTools && kind == Kind::Message && label.is_none() {
                passes = !is_hidden(&self.entry(slot)?);
            }
            if !passes || search.trim().is_empty() {
                return Ok(passes);
            }
            let text =
                format!("{} {}", label.map_or("", |label| label), text_of(&self.entry(slot)?))
                    .to_lowercase();
            Ok(search.split_whitespace().all(|word| text.contains(word)))
        })?;

        let mut children = HashMap::<Option<usize>, usize>::new();
        for node in &shown {
            *children.entry(node.parent).or_default() += 1;
        }
        let active = self.marked(self.index.leaf);
        let mut depths = Vec::new();
        let mut nodes = Vec::new();
        for (number, &Shown { slot, parent }) in
            shown.iter().enumerate().take(skip.saturating_add(limit))
        {
            let starts_branch = children[&parent] > 1;
            depths.push(parent.map_or(0, |parent| depths[parent]) + usize::from(starts_branch));
            if number >= skip {
                let entry = self.entry(slot)?;
                nodes.push(TreeNode {
                    parent_id: parent.map(|parent| self.index.id(shown[parent].slot).into()),
                    depth: depths[number],
                    starts_branch,
                    kind: kind_of(&entry),
                    preview: preview(&entry),
                    label: labels.get(&slot).cloned(),
                    active: active[slot],
                    id: entry.id,
                    timestamp: entry.timestamp,
                });
            }
        }
        Ok(Tree {
            nodes,
            next_cursor: (depths.len() < shown.len()).then(|| depths.len().to_string()),
        })
    }

    /// Labels hold for the whole file, and the last word on an entry wins.
    pub(crate) fn labels(&self) -> Result<HashMap<Slot, String>, Error> {
        let mut labels = HashMap::new();
        for slot in self.index.all(Kind::Label) {
            if let EntryBody::Label { target_id, label } = self.entry(slot)?.body
                && let Some(target) = self.index.find(&target_id)
            {
                match label.filter(|label| !label.is_empty()) {
                    Some(label) => labels.insert(target, label),
                    None => labels.remove(&target),
                };
            }
        }
        Ok(labels)
    }

    /// For each entry, whether it is on the way to `end`.
    fn marked(&self, end: Option<Slot>) -> Vec<bool> {
        let mut marked = vec![false; self.index.len()];
        for slot in self.index.ancestry(end) {
            marked[slot] = true;
        }
        marked
    }

    fn in_order(
        &self,
        is_shown: impl Fn(Slot) -> Result<bool, Error>,
    ) -> Result<Vec<Shown>, Error> {
        let mut children = vec![Vec::new(); self.index.len()];
        let mut stack = Vec::new();
        for slot in (0..self.index.len()).rev() {
            match self.index.parent(slot) {
                Some(parent) => children[parent].push(slot),
                None => stack.push(Shown { slot, parent: None }),
            }
        }
        let mut shown = Vec::new();
        while let Some(node @ Shown { slot, mut parent }) = stack.pop() {
            if is_shown(slot)? {
                parent = Some(shown.len());
                shown.push(node);
            }
            stack.extend(children[slot].iter().map(|&slot| Shown { slot, parent }));
        }
        Ok(shown)
    }
}

fn passes(filter: TreeFilter, kind: Kind, is_labelled: bool) -> bool {
    let is_said = matches!(kind, Kind::User | Kind::Assistant | Kind::Message | Kind::Compaction);
    match filter {
        TreeFilter::Default => is_said || is_labelled || kind == Kind::ToolResult,
        TreeFilter::NoTools => is_said || is_labelled && kind != Kind::ToolResult,
        TreeFilter::User => kind == Kind::User,
        TreeFilter::Labelled => is_labelled,
        TreeFilter::All => true,
    }
}

/// Whether it is a message for the model alone.
fn is_hidden(entry: &Entry) -> bool {
    match (&entry.body, entry.message()) {
        (EntryBody::CustomMessage { display, .. }, _) => !display,
        (_, Some(Message::Custom(custom))) => !custom.display,
        _ => false,
    }
}

/// A message's role, or else the entry's type.
pub fn kind_of(entry: &Entry) -> String {
    let tag = entry
        .message()
        .map_or_else(|| to_value(&entry.body)["type"].take(), |m| to_value(m)["role"].take());
    tag.as_str().unwrap_or("unknown").into()
}

/// What an entry says, for searching and for previews.
pub fn text_of(entry: &Entry) -> String {
    match &entry.body {
        EntryBody::Message { message } => match &**message {
            Message::User(user) => user.content.text().into(),
            Message::Assistant(reply) => {
                let calls = reply
                    .content
                    .tool_calls()
                    .map(|call| format!("{} {}", call.name, encode(&call.arguments)));
                let text = Some(reply.content.text().into_owned()).filter(|text| !text.is_empty());
                text.into_iter()
                    .chain(calls)
                    .chain(reply.error_message.clone())
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            Message::ToolResult(result) => result.content.text().into(),
            Message::BashExecution(run) => format!("{}\n{}", run.command, run.output),
            Message::Custom(custom) => custom.content.text().into(),
            Message::BranchSummary(summary) | Message::CompactionSummary(summary) => {
                summary.summary.clone()
            }
            Message::System(_) | Message::Other(_) => String::new(),
        },
        EntryBody::Compaction { summary, .. } | EntryBody::BranchSummary { summary, .. } => {
            summary.clone()
        }
        EntryBody::CustomMessage { content, .. } => content.text().into(),
        EntryBody::ModelChange { provider, model_id } => format!("{provider}/{model_id}"),
        EntryBody::ThinkingLevelChange { thinking_level } => {
            format!("{thinking_level:?}").to_lowercase()
        }
        EntryBody::ContextEdit { target_id, .. } => target_id.clone(),
        EntryBody::Custom { custom_type, data } => format!("{custom_type} {}", encode(data)),
        EntryBody::Label { label: text, .. } | EntryBody::SessionInfo { name: text } => {
            text.clone().unwrap_or_default()
        }
        EntryBody::Usage { kind, .. } => kind.clone(),
        EntryBody::Other(_) => String::new(),
    }
}

/// A call is named by its command or its path.
fn preview(entry: &Entry) -> String {
    let text = match entry.message() {
        Some(Message::Assistant(reply)) if !reply.failed() => {
            reply.content.tool_calls().fold(reply.content.text().into_owned(), |text, call| {
                format!(
                    "{text} ● {} {}",
                    call.name,
                    subject_of(&call.arguments).unwrap_or_default()
                )
            })
        }
        _ => text_of(entry),
    };
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    words.skip(1).take(PREVIEW_CHARS).collect()
}
