//! What the index has to know of each line, found without decoding its content.

use std::{
    borrow::Cow,
    io::{self, BufRead},
};

use serde::Deserialize;

use crate::lines::each_line;

pub(crate) struct Line {
    pub offset: u64,
    pub length: u32,
    /// `None` if the line is damaged.
    pub entry: Option<Sketch>,
}

pub(crate) struct Sketch {
    pub id: Box<str>,
    pub parent_id: Option<Box<str>>,
    pub kind: Kind,
    pub custom_type: Option<Box<str>>,
}

/// Calls `each` with every line that is not blank. `reader` stands at `offset` in the file.
pub(crate) fn outline(
    reader: impl BufRead,
    mut offset: u64,
    mut each: impl FnMut(Line),
) -> io::Result<()> {
    each_line(reader, |line| {
        if !line.trim_ascii().is_empty() {
            each(Line {
                offset,
                length: line.len() as u32,
                entry: serde_json::from_slice(line).ok().map(sketch),
            });
        }
        offset += line.len() as u64;
    })
}

fn sketch(outline: Outline) -> Sketch {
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
    let custom_type = if kind == Kind::Custom { outline.custom_type } else { None };
    Sketch {
        id: outline.id.into(),
        parent_id: outline.parent_id.map(|id| id.0.into()),
        kind,
        custom_type: custom_type.map(|name| name.0.into()),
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
