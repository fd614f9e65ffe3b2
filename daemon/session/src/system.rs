//! The system prompt and the tools, which a session records once and then as diffs.

use agentd_protocol::{Content, SystemMessage, ToolDefinition, ToolName, now_ms};
use indexmap::IndexMap;

#[derive(Debug, Clone, Default)]
pub struct SystemState {
    /// Loose text from other programs' sessions. It can only grow.
    content: Vec<String>,
    pub sections: IndexMap<String, String>,
    pub tools: Vec<ToolDefinition>,
}

impl SystemState {
    pub fn prompt(&self) -> String {
        let parts = self.content.iter().chain(self.sections.values());
        parts.filter(|part| !part.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }

    /// The part of the prompt that is in no section.
    pub fn loose(&self) -> String {
        let texts: Vec<_> = self.content.iter().filter(|text| !text.is_empty()).cloned().collect();
        texts.join("\n\n")
    }

    /// The message that turns this state into `wanted`, if they differ.
    pub fn diff(&self, wanted: &Self) -> Option<SystemMessage> {
        let changed =
            wanted.sections.iter().filter(|&(name, new)| self.sections.get(name) != Some(new));
        let deleted = self.sections.keys().filter(|&name| !wanted.sections.contains_key(name));
        let sections: IndexMap<_, _> = (changed
            .map(|(name, new)| (name.clone(), Some(new.clone()))))
        .chain(deleted.map(|name| (name.clone(), None)))
        .collect();
        let added = wanted.tools.iter().filter(|tool| !self.tools.contains(tool));
        let added: Vec<_> = added.cloned().collect();
        let removed = self.tools.iter().filter(|tool| !wanted.tools.contains(tool));
        let removed: Vec<_> = removed.map(|tool| ToolName { name: tool.name.clone() }).collect();

        (sections.len() + added.len() + removed.len() > 0).then(|| SystemMessage {
            content: Some(Content::Plain(String::new())),
            sections: (!sections.is_empty()).then_some(sections),
            tools_added: (!added.is_empty()).then_some(added),
            tools_removed: (!removed.is_empty()).then_some(removed),
            timestamp: now_ms(),
            ..SystemMessage::default()
        })
    }

    /// The whole state as one message, for a compaction to start from.
    pub fn to_message(&self) -> Option<SystemMessage> {
        let content = Some(Content::Plain(self.loose()));
        Self::default().diff(self).map(|whole| SystemMessage { content, ..whole })
    }

    pub fn apply(&mut self, change: &SystemMessage) {
        self.content.extend(change.content.iter().map(|content| content.text().into_owned()));
        for (name, text) in change.sections.iter().flatten() {
            match text {
                Some(text) => self.sections.insert(name.clone(), text.clone()),
                None => self.sections.shift_remove(name),
            };
        }
        for removed in change.tools_removed.iter().flatten() {
            self.tools.retain(|tool| tool.name != removed.name);
        }
        for added in change.tools_added.iter().flatten() {
            match self.tools.iter_mut().find(|tool| tool.name == added.name) {
                Some(known) => *known = added.clone(),
                None => self.tools.push(added.clone()),
            }
        }
    }
}
