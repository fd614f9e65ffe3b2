//! What Tab offers: commands, their arguments, and paths.

use agentd_protocol::{method::*, *};
use anyhow::Result;
use rustyline::completion::longest_common_prefix;

use super::{Chat, table::all_commands};
use crate::{
    render::Style,
    terminal::{self, visible},
};

pub const MODES: [&str; 5] = ["default", "ask", "plan", "teacher", "auto"];

impl Chat<'_> {
    /// Where the last word of `before` starts, and what replaces it. If that would add nothing, the
    /// candidates are listed instead.
    pub(super) async fn complete(&mut self, before: &str) -> Result<Option<(usize, String)>> {
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let lead = before[..before.len() - word.len()].trim_end();
        let found = self.candidates(lead, word).await?;
        let found: Vec<_> = found.iter().map(|one| visible(one).replace('\n', "\\n")).collect();
        let word = word.strip_prefix('@').unwrap_or(word);
        let replacement = match (&found[..], longest_common_prefix(&found)) {
            ([], _) => None,
            ([only], _) => Some(format!("{only}{}", if only.ends_with('/') { "" } else { " " })),
            (_, Some(common)) if common.len() > word.len() && common.contains(word) => {
                Some(common.into())
            }
            _ => self.screen.line(Style::Dim, &columns(&found)).map(|()| None)?,
        };
        Ok(replacement.map(|replacement| (before.len() - word.len(), replacement)))
    }

    async fn candidates(&self, lead: &str, word: &str) -> Result<Vec<String>> {
        let levels = self.standing.setup.iter().flat_map(|setup| &setup.thinking_levels);
        let mut words = match (lead, word.strip_prefix('@')) {
            (_, Some(query)) => return self.paths(query).await,
            ("", None) if word.starts_with('/') => all_commands(self.client, &self.scope())
                .await?
                .iter()
                .map(|command| format!("/{}", command.name))
                .collect(),
            ("/model", None) => self.models().await?,
            ("/mode", None) => MODES.map(Into::into).into(),
            ("/thinking", None) => levels.map(ToString::to_string).collect(),
            _ if lead.starts_with('!') => self.paths(word).await?,
            _ => Vec::new(),
        };
        words.retain(|candidate| {
            candidate.starts_with(word) || lead == "/model" && candidate.contains(word)
        });
        Ok(words)
    }

    pub(super) async fn models(&self) -> Result<Vec<String>> {
        let all = self.client.call::<ModelsList>(&self.scope()).await?.models.into_iter();
        Ok(all
            .filter(|model| model.problem.is_none())
            .map(|model| format!("{}/{}", model.provider, model.id))
            .collect())
    }

    /// Tab inserts what all candidates have in common, so loose matches count only where no name starts so.
    async fn paths(&self, query: &str) -> Result<Vec<String>> {
        let params = CompleteParams { scope: self.scope(), query: query.into(), folders: false };
        let all = self.client.call::<FilesComplete>(&params).await?.paths;
        let is_named = |path: &str| {
            path.trim_end_matches('/')
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with(query))
        };
        let tests: [&dyn Fn(&str) -> bool; 2] = [
            &|path| {
                path.starts_with(query) && !path[query.len()..].trim_end_matches('/').contains('/')
            },
            &is_named,
        ];
        let closest = tests
            .iter()
            .map(|fits| all.iter().filter(|path| fits(path)).cloned().collect::<Vec<_>>())
            .find(|found| !found.is_empty());
        Ok(closest.unwrap_or(all))
    }
}

fn columns(words: &[String]) -> String {
    let width = words.iter().map(|word| word.chars().count() + 2).max().unwrap_or(1);
    let row = |words: &[String]| {
        words.iter().map(|word| format!("{word:<width$}")).collect::<String>().trim_end().to_owned()
    };
    words.chunks((terminal::columns() / width).max(1)).map(row).collect::<Vec<_>>().join("\n")
}
