//! What the index has to know of each line, found without decoding its content.

use std::{
    borrow::Cow,
    io::{self, BufRead},
};

use serde::Deserialize;

use crate::lines::each_line;

pub(crate) struct Line<Name> {
    pub offset: u64,
    pub length: u32,
    /// `None` if the line is damaged.
    pub entry: Option<Sketch<Name>>,
}

pub(crate) struct Sketch<Name> {
    pub id: Name,
    pub parent_id: Option<Name>,
    pub kind: Kind,
    pub custom_type: Option<Name>,
}

/// Lines that wait for the index to take them.
#[derive(Default)]
pub(crate) struct Outlines {
    /// Each name is given by its length.
    lines: Vec<Line<u32>>,
    /// The names themselves, one after another.
    names: String,
}

/// Calls `each` with every line that is not blank. `reader` stands at `offset` in the file.
pub(crate) fn outline(
    reader: impl BufRead,
    mut offset: u64,
    mut each: impl FnMut(Line<&str>),
) -> io::Result<()> {
    each_line(reader, |line| {
        if !line.trim_ascii().is_empty() {
            let outline = serde_json::from_slice(line).ok();
            each(Line { offset, length: line.len() as u32, entry: outline.as_ref().map(sketch) });
        }
        offset += line.len() as u64;
    })
}

impl Outlines {
    pub fn push(&mut self, line: Line<&str>) {
        self.lines.push(line.map(|name| {
            self.names.push_str(name);
            name.len() as u32
        }));
    }

    pub fn replay(self, mut each: impl FnMut(Line<&str>)) {
        let mut names = self.names.as_str();
        for line in self.lines {
            each(line.map(|length| {
                let (name, rest) = names.split_at(length as usize);
                names = rest;
                name
            }));
        }
    }
}

impl<Name> Line<Name> {
    /// The names are always converted in the same order.
    fn map<Other>(self, mut convert: impl FnMut(Name) -> Other) -> Line<Other> {
        let entry = self.entry.map(|entry| Sketch {
            id: convert(entry.id),
            parent_id: entry.parent_id.map(&mut convert),
            kind: entry.kind,
            custom_type: entry.custom_type.map(&mut convert),
        });
        Line { offset: self.offset, length: self.length, entry }
    }
}

fn sketch<'a>(outline: &'a Outline) -> Sketch<&'a str> {
    let role = outline.message.as_ref().and_then(|message| message.role.as_ref());
    let kind = match (&*outline.r#type, role.map(|role| &*role.0)) {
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
    let custom_type = if kind == Kind::Custom { outline.custom_type.as_ref() } else { None };
    Sketch {
        id: &outline.id,
        parent_id: outline.parent_id.as_ref().map(|id| &*id.0),
        kind,
        custom_type: custom_type.map(|name| &*name.0),
    }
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
