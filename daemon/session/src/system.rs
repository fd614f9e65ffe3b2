//! The system prompt and the tools, which a session records once and then as diffs.

use agentd_protocol::{Content, SystemMessage, ToolDefinition, ToolName, now_ms};
use indexmap::IndexMap;

use crate::migrate;

#[derive(Debug, Clone, Default)]
pub struct SystemState {
    /// Loose text from other programs' sessions. It can only grow.
    content: Vec<String>,
    pub sections: IndexMap<String, String>,
    pub tools: Vec<ToolDefinition>,
    /// The names of the tools that are active, and that the mode keeps from the model.
    pub withheld: Vec<String>,
}

impl SystemState {
    /// The section in which a mode speaks to the model.
    pub const MODE_SECTION: &str = "mode";

    pub fn prompt(&self) -> String {
        let parts = self.content.iter().chain(self.sections.values());
        parts.filter(|part| !part.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }

    /// The names of the tools that the model has, and of those that the mode keeps from it.
    pub fn active_tools(&self) -> Vec<String> {
        self.tools.iter().map(|tool| tool.name.clone()).chain(self.withheld.clone()).collect()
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

        let withholds_anew =
            self.withheld != wanted.withheld || sections.contains_key(Self::MODE_SECTION);
        if sections.is_empty() && added.is_empty() && removed.is_empty() && !withholds_anew {
            return None;
        }
        Some(SystemMessage {
            tools_withheld: withholds_anew.then(|| wanted.withheld.clone()),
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
        let mode = change.sections.as_ref().and_then(|all| all.get(Self::MODE_SECTION));
        match (&change.tools_withheld, mode) {
            (Some(withheld), _) => self.withheld.clone_from(withheld),
            (None, Some(section)) => self.withheld = migrate::withheld_tools(section.as_deref()),
            (None, None) => {}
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
