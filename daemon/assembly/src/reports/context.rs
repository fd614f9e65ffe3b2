//! `context/show`: the next request, by what each part of it costs.

use agentd_protocol::{
    Breakdown, Error, Finding, FindingStatus, Message, Part, Topic, json::encode,
};
use agentd_session::{Context, size};
use indexmap::IndexMap;

use super::problems;
use crate::{
    agent::{AgentParts, models},
    scope::SessionScope,
};

/// It needs no usable model, as only the form of `edit` depends on one.
pub fn context(scope: SessionScope) -> Result<Breakdown, Error> {
    let mut config = scope.config();
    let catalog = config.catalog(scope.env());
    let agent = AgentParts::new(&scope, &mut config)?;
    let unusable = |error: Error| Finding::new(FindingStatus::Warning, Topic::Model, error.message);
    let selection = models::selection(&scope, &mut config, &catalog);
    if let Ok(selection) = &selection {
        agent.loadout.selection.fill(selection);
    }
    let model = selection
        .map_err(|error| config.findings.push(unusable(error)))
        .ok()
        .map(|chosen| chosen.model());

    // As the run does it, so that the order and other programs' leftovers are what will be sent.
    let mut state = scope.view.context.system();
    state.diff(&agent.system(&scope.view.context)).inspect(|change| state.apply(change));

    let part = |kind: &str, name: &str, text: String| Part {
        kind: kind.into(),
        name: name.into(),
        tokens: size::of_text(&text),
        text: Some(text),
    };
    let mut parts = Vec::from_iter(
        Some(state.loose())
            .filter(|text| !text.is_empty())
            .map(|text| part("section", "earlier", text)),
    );
    for (name, text) in &state.sections {
        let items = agent.instructions.items(name);
        let frame =
            items.iter().fold(text.clone(), |frame, (_, _, item)| frame.replacen(item, "", 1));
        parts.push(part("section", name, frame));
        parts.extend(items.into_iter().map(|(kind, name, text)| part(kind, &name, text)));
    }
    parts.extend(state.tools.iter().map(|tool| part("tool", &tool.name, encode(tool))));
    parts.extend(history(&scope.view.context));

    let size = scope.view.context.size();
    Ok(Breakdown {
        model: model.as_ref().map(|model| model.name()),
        context_window: model.map(|model| model.context_window()),
        tokens: parts.iter().map(|part| part.tokens).sum(),
        counted_tokens: (size.counted > 0).then(|| size.total()),
        parts,
        sections: state.sections.into_iter().collect(),
        findings: problems(&mut config),
    })
}

fn history(context: &Context) -> impl Iterator<Item = Part> {
    let mut sums = IndexMap::<String, u64>::new();
    for message in context.iter() {
        let name = match message {
            Message::System(_) | Message::Other(_) => continue,
            Message::User(_) | Message::Custom(_) => "prompts".into(),
            Message::Assistant(_) => "replies".into(),
            Message::ToolResult(result) => format!("results of {}", result.tool_name),
            Message::BashExecution(_) => "your commands".into(),
            Message::BranchSummary(_) | Message::CompactionSummary(_) => "summaries".into(),
        };
        *sums.entry(name).or_default() += size::of_message(message);
    }
    sums.retain(|_, tokens| *tokens > 0);
    sums.into_iter().map(|(name, tokens)| Part { kind: "history".into(), name, tokens, text: None })
}
