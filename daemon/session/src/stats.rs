//! What a session has used, over all its branches.

use agentd_protocol::{EntryBody, Message, Stats};

use crate::{Error, Log, outline::Kind};

impl Log {
    /// All but the window, which only the model's configuration knows.
    pub fn stats(&mut self) -> Result<Stats, Error> {
        let mut stats = Stats {
            session_id: self.header().id.clone(),
            entries: self.index.len(),
            context_tokens: self.context()?.size().total(),
            ..Stats::default()
        };
        for slot in 0..self.index.len() {
            // Most of a long session is results, and few of those have a cost.
            if self.index.node(slot).kind == Kind::ToolResult
                && !self.line(slot)?.contains("\"usage\"")
            {
                (stats.messages, stats.tool_results) = (stats.messages + 1, stats.tool_results + 1);
                continue;
            }
            let entry = self.entry(slot)?;
            stats.messages += usize::from(entry.message().is_some());
            match (&entry.body, entry.message()) {
                (_, Some(Message::User(_))) => stats.user_messages += 1,
                (_, Some(Message::Assistant(reply))) => {
                    stats.assistant_messages += 1;
                    stats.tool_calls += reply.content.tool_calls().count();
                }
                (_, Some(Message::ToolResult(_))) => stats.tool_results += 1,
                (EntryBody::Compaction { .. }, _) => stats.compactions += 1,
                _ => {}
            }
            if let Some(usage) = entry.body.usage() {
                stats.usage += &usage;
            }
        }
        stats.cache_hit_rate = stats.usage.cache_read as f64 / stats.usage.prompt().max(1) as f64;
        Ok(stats)
    }
}
