//! The shape of a session's tree, and where each entry lies. Holds no entry's content.

use std::{
    borrow::Cow,
    io::{self, BufRead},
};

use indexmap::IndexMap;
use serde::Deserialize;

use crate::lines::each_line;

/// An entry's number in the order of the file.
pub(crate) type Slot = usize;

#[derive(Clone, Default)]
pub(crate) struct Index {
    nodes: IndexMap<Box<str>, Node>,
    customs: IndexMap<Box<str>, Vec<Slot>>,
    /// The last entry of the file, whatever its type.
    pub leaf: Option<Slot>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    parent: Option<u32>,
    pub kind: Kind,
    pub offset: u64,
    pub length: u32,
}

/// What has to be known of an entry without decoding it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    System,
    User,
    Assistant,
    ToolResult,
    /// Anything else that the model may see.
    Message,
    Label,
    ContextEdit,
    Compaction,
    ModelChange,
    ThinkingChange,
    SessionInfo,
    Custom,
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    #[serde(borrow)]
    id: Cow<'a, str>,
    parent_id: Option<Text<'a>>,
    custom_type: Option<Text<'a>>,
    message: Option<MessageOutline<'a>>,
}

/// An `Option<Cow<str>>` would never borrow.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Entries of types that we do not know may use `message` for anything.
#[derive(Default)]
struct MessageOutline<'a> {
    role: Option<Text<'a>>,
}

impl Index {
    /// Adds every line of `reader`, which stands at `offset` in the file. Returns the offsets of
    /// the lines that are not entries.
    pub fn scan(&mut self, reader: impl BufRead, mut offset: u64) -> io::Result<Vec<u64>> {
        let (mut damaged, mut orphans) = (Vec::new(), Vec::new());
        each_line(reader, |line| {
            match serde_json::from_slice::<Outline>(line) {
                Ok(outline) => orphans.extend(self.add(outline, offset, line.len() as u32)),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => damaged.push(offset),
            }
            offset += line.len() as u64;
        })?;
        for (slot, parent) in orphans {
            self.nodes[slot].parent = self.find(&parent).map(|slot| slot as u32);
        }
        Ok(damaged)
    }

    pub fn find(&self, id: &str) -> Option<Slot> {
        self.nodes.get_index_of(id)
    }

    pub fn id(&self, slot: Slot) -> &str {
        self.nodes.get_index(slot).map_or("", |(id, _)| id)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn parent(&self, slot: Slot) -> Option<Slot> {
        self.nodes[slot].parent.map(|parent| parent as Slot)
    }

    pub fn node(&self, slot: Slot) -> Node {
        self.nodes[slot]
    }

    /// Every entry of a kind, on any branch, in the order of the file.
    pub fn all(&self, kind: Kind) -> impl DoubleEndedIterator<Item = Slot> {
        (0..self.nodes.len()).filter(move |&slot| self.nodes[slot].kind == kind)
    }

    pub fn customs(&self, custom_type: &str) -> &[Slot] {
        self.customs.get(custom_type).map_or(&[], Vec::as_slice)
    }

    /// `from` and its ancestors, the root last. A damaged file's cycle is walked once.
    pub fn ancestry(&self, from: Option<Slot>) -> impl Iterator<Item = Slot> {
        let mut seen = vec![false; self.nodes.len()];
        std::iter::successors(from, |&slot| self.parent(slot))
            .take_while(move |&slot| !std::mem::replace(&mut seen[slot], true))
    }

    /// Returns the entry and its parent's id if that parent has not been seen yet.
    fn add(&mut self, outline: Outline, offset: u64, length: u32) -> Option<(Slot, String)> {
        let role = outline.message.and_then(|message| message.role);
        let kind = match (&*outline.r#type, role.as_ref().map(|role| &*role.0)) {
            ("message", Some("system")) => Kind::System,
            ("message", Some("user")) => Kind::User,
            ("message", Some("assistant")) => Kind::Assistant,
            ("message", Some("toolResult")) => Kind::ToolResult,
            ("message" | "custom_message" | "branch_summary", _) => Kind::Message,
            ("context_edit", _) => Kind::ContextEdit,
            ("label", _) => Kind::Label,
            ("compaction", _) => Kind::Compaction,
            ("model_change", _) => Kind::ModelChange,
            ("thinking_level_change", _) => Kind::ThinkingChange,
            ("session_info", _) => Kind::SessionInfo,
            ("custom", _) => Kind::Custom,
            _ => Kind::Other,
        };
        let parent = outline.parent_id.as_ref().and_then(|id| self.find(&id.0));
        let node = Node { parent: parent.map(|slot| slot as u32), kind, offset, length };
        let (slot, _) = self.nodes.insert_full(outline.id.into(), node);
        self.leaf = Some(slot);
        if let (Kind::Custom, Some(Text(name))) = (kind, outline.custom_type) {
            self.customs.entry(name.into()).or_default().push(slot);
        }
        outline.parent_id.filter(|_| parent.is_none()).map(|id| (slot, id.0.into_owned()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for MessageOutline<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(message: D) -> Result<Self, D::Error> {
        message.deserialize_any(RoleVisitor)
    }
}

struct RoleVisitor;

impl<'de> serde::de::Visitor<'de> for RoleVisitor {
    type Value = MessageOutline<'de>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a message")
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(MessageOutline::default())
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outline = MessageOutline::default();
        while let Some(Text(key)) = map.next_key()? {
            if key == "role" {
                outline.role = map.next_value()?;
            } else {
                map.next_value::<serde::de::IgnoredAny>()?;
            }
        }
        Ok(outline)
    }
}
