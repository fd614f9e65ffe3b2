//! One self-contained page: the tree, the active branch, and then the other branches.
//!
//! It has no script and loads nothing. The template escapes every value but [`markdown`]'s.

use agentd_protocol::{
    Block, Content, Entry, EntryBody, Error, ErrorKind, Message, ToolCall, ToolResult, TreeFilter,
    TreeNode, subject_of,
};
use agentd_session::{Log, text_of};
use minijinja::{Environment, Value, context};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

#[derive(Serialize)]
struct Card<'a> {
    node: &'a TreeNode,
    /// Set where the card before it is not its parent.
    continues: Option<&'a str>,
    parts: Vec<Part>,
}

#[derive(Default, Serialize)]
struct Part {
    /// `prose`, `plain`, `image`, or for the folded ones `thinking`, `call`, `result`, `error`
    /// and `summary`.
    class: &'static str,
    title: String,
    body: Value,
    /// A class and a line for each line of a patch.
    diff: Vec<(&'static str, String)>,
}

pub(crate) fn page(log: &mut Log) -> Result<String, Error> {
    let stats = log.stats()?;
    let nodes = log.tree(TreeFilter::Default, "", 0, usize::MAX)?.nodes;
    let outline = log.tree(TreeFilter::NoTools, "", 0, usize::MAX)?.nodes;
    let cards = |active: bool| {
        let mut previous = None;
        let cards = nodes.iter().filter(|node| node.active == active).map(|node| {
            let follows =
                previous.replace(&node.id).is_some_and(|id| Some(id) == node.parent_id.as_ref());
            let continues =
                (!active && !follows).then(|| node.parent_id.as_deref().unwrap_or_default());
            Ok(Card { node, continues, parts: parts(&log.find(&node.id)?) })
        });
        cards.collect::<Result<Vec<_>, Error>>()
    };
    let first_prompt: String = log.first_prompt()?.chars().take(80).collect();
    let facts = context! {
        title => log.name().unwrap_or(&first_prompt),
        header => log.header(),
        cost => if stats.usage.cost.unknown { "cost unknown".into() } else { format!("${:.4}", stats.usage.cost.total) },
        tokens => stats.usage.total(),
        stats,
        outline,
        sections => [cards(true)?, cards(false)?],
    };
    // The name's extension is what turns escaping on.
    let page = Environment::new().render_named_str("page.html", include_str!("page.html"), facts);
    page.map_err(|error| Error::new(ErrorKind::Internal, error))
}

fn parts(entry: &Entry) -> Vec<Part> {
    let folded = |class, title: &str, body: Value| Part {
        class,
        title: title.into(),
        body,
        diff: Vec::new(),
    };
    let plain = |text: &str| Part { class: "plain", body: text.into(), ..Part::default() };
    match (&entry.body, entry.message()) {
        (_, Some(Message::User(user))) => {
            [plain(&user.content.text())].into_iter().chain(images(&user.content)).collect()
        }
        (_, Some(Message::Assistant(reply))) => {
            let thinking = reply.content.blocks().iter().filter_map(|block| match block {
                Block::Thinking { thinking, .. } if !thinking.is_empty() => {
                    Some(folded("thinking", "Thinking", thinking.into()))
                }
                _ => None,
            });
            let text = Some(reply.content.text()).filter(|text| !text.trim().is_empty());
            let text =
                text.map(|text| Part { class: "prose", body: markdown(&text), ..Part::default() });
            let error = reply.failed().then(|| {
                folded(
                    "error",
                    "This reply failed",
                    reply.error_message.as_deref().unwrap_or("aborted").into(),
                )
            });
            thinking.chain(text).chain(reply.content.tool_calls().map(call)).chain(error).collect()
        }
        (_, Some(Message::ToolResult(done))) => {
            [result(done)].into_iter().chain(images(&done.content)).collect()
        }
        (_, Some(Message::BashExecution(run))) => {
            vec![folded("call", &format!("! {}", run.command), run.output.as_str().into())]
        }
        (EntryBody::Compaction { summary, tokens_before, .. }, _) => {
            vec![folded(
                "summary",
                &format!("Summary that replaced {tokens_before} tokens"),
                markdown(summary),
            )]
        }
        (EntryBody::BranchSummary { summary, .. }, _) => {
            vec![folded("summary", "Summary of the branch that was left", markdown(summary))]
        }
        _ => vec![plain(&text_of(entry))],
    }
}

fn call(ToolCall { name, arguments, .. }: &ToolCall) -> Part {
    let text = |key: &str| arguments.get(key).and_then(|value| value.as_str());
    let about: String = subject_of(arguments).unwrap_or_default().chars().take(200).collect();
    let body = text("content")
        .or(text("command"))
        .map_or_else(|| format!("{:#}", serde_json::json!(arguments)), Into::into);
    Part { class: "call", title: format!("{name} {about}"), body: body.into(), diff: Vec::new() }
}

fn result(result: &ToolResult) -> Part {
    let patch = result
        .details
        .as_ref()
        .and_then(|details| details["patch"].as_str().or(details["diff"].as_str()));
    let class_of = |line: &str| match line.as_bytes() {
        [b'@', b'@', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => "hunk",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "same",
    };
    let text = result.content.text();
    Part {
        class: if result.is_error { "error" } else { "result" },
        title: format!(
            "{} → {}",
            result.tool_name,
            text.lines().next().unwrap_or("no output").chars().take(200).collect::<String>()
        ),
        body: text.as_ref().into(),
        diff: patch.unwrap_or_default().lines().map(|line| (class_of(line), line.into())).collect(),
    }
}

fn images(content: &Content) -> impl Iterator<Item = Part> {
    let known = content.images().filter(|image| {
        ["png", "jpeg", "gif", "webp"].iter().any(|kind| image.mime_type == format!("image/{kind}"))
    });
    known.map(|image| Part {
        class: "image",
        body: format!("data:{};base64,{}", image.mime_type, image.data).into(),
        ..Part::default()
    })
}

/// HTML in the text stays text, an image is only its description, and links lead only to the web.
fn markdown(text: &str) -> Value {
    let mut is_dropped_link = false;
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| match event {
            Event::Html(raw) | Event::InlineHtml(raw) => Some(Event::Text(raw)),
            Event::Start(Tag::HtmlBlock) => {
                Some(Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented)))
            }
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
            Event::Start(Tag::Link { ref dest_url, .. }) => {
                is_dropped_link =
                    !dest_url.starts_with("https://") && !dest_url.starts_with("http://");
                (!is_dropped_link).then_some(event)
            }
            Event::End(TagEnd::Link) if is_dropped_link => None,
            event => Some(event),
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Value::from_safe_string(html)
}
