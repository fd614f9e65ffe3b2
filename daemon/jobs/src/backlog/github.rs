//! GitHub's REST API.

use std::time::Duration;

use agentd_protocol::{Error, ErrorKind};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Group, Issue, Stage, Update,
    api::{Api, MAX_PAGES, text},
};
use crate::{Env, Site, fenced, invalid, tasks::MAX_TASKS};

pub(super) const TOKENS: [&str; 2] = ["GITHUB_TOKEN", "GH_TOKEN"];
/// GitHub asks for this between requests that change anything.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct GitHub(Api);

impl GitHub {
    pub fn new(site: &dyn Site, env: &Env) -> Result<Self, Error> {
        Api::new("GitHub", site, env, ("GITHUB_API_URL", "https://api.github.com"), &TOKENS)?
            .with_header("authorization", |token| Some(format!("Bearer {}", token?)))?
            .with_header("accept", |_| Some("application/vnd.github+json".into()))?
            .with_header("x-github-api-version", |_| Some("2022-11-28".into()))
            .map(Self)
    }

    /// Returns the group's title and its issues.
    pub async fn issues(&self, repo: &str, group: Group) -> Result<(String, Vec<Issue>), Error> {
        let (group, found) = match group {
            Group::Milestone(name) => self.milestone(repo, &name).await?,
            Group::Epic(name) => self.epic(repo, &name).await?,
        };
        let issue = |found: &Value| {
            if !found["pull_request"].is_null() {
                return None;
            }
            let number = found["number"].as_u64()?;
            Some(Issue {
                id: format!("#{number}"),
                path: format!("repos/{repo}/issues/{number}"),
                url: text(&found["html_url"]),
                title: text(&found["title"]),
                body: text(&found["body"]),
                is_closed: found["state"] == "closed",
            })
        };
        Ok((text(&group["title"]), found.iter().filter_map(issue).collect()))
    }

    /// The comment goes last, as it alone cannot be repeated unseen.
    pub async fn update(&self, Update { link, stage, comment }: &Update<'_>) -> Result<(), Error> {
        let path = &link.path;
        if let Some(old) = label(link.shown) {
            let removed = self.write(Method::DELETE, &format!("{path}/labels/{old}"), None).await;
            removed
                .or_else(|error| if error.is(ErrorKind::NotFound) { Ok(()) } else { Err(error) })?;
        }
        if let Some(new) = label(*stage) {
            self.write(Method::POST, &format!("{path}/labels"), Some(json!({ "labels": [new] })))
                .await?;
        }
        if *stage == Stage::Closed {
            self.write(
                Method::PATCH,
                path,
                Some(json!({ "state": "closed", "state_reason": "completed" })),
            )
            .await?;
        }
        let Some((sentence, words)) = comment else { return Ok(()) };
        // In a code block, the model's words mention nobody and link to nothing.
        let words = words.map(|words| format!("\n\n{}", fenced(words))).unwrap_or_default();
        self.write(
            Method::POST,
            &format!("{path}/comments"),
            Some(json!({ "body": format!("{sentence}{words}") })),
        )
        .await
    }

    async fn milestone(&self, repo: &str, name: &str) -> Result<(Value, Vec<Value>), Error> {
        let all = self.pages(&format!("repos/{repo}/milestones?state=all&per_page=100")).await?;
        let by_number = || {
            all.iter().find(|milestone| {
                milestone["number"].as_u64().is_some_and(|number| name.parse() == Ok(number))
            })
        };
        let found = all.iter().find(|milestone| milestone["title"] == name).or_else(by_number);
        let found = found.ok_or_else(|| {
            invalid(format!("{repo} has no milestone {name:?}; give its title or its number"))
        })?;
        let number = found["number"].as_u64().unwrap_or_default();
        let path = format!(
            "repos/{repo}/issues?milestone={number}&state=all&sort=created&direction=asc&per_page=100"
        );
        Ok((found.clone(), self.pages(&path).await?))
    }

    /// The issues of its checklist in their order, and then its other sub-issues. Those of other
    /// repositories are not this job's.
    async fn epic(&self, repo: &str, name: &str) -> Result<(Value, Vec<Value>), Error> {
        let number: u64 = name
            .trim_start_matches('#')
            .parse()
            .map_err(|_| invalid("`backlog.epic` must be an issue's number"))?;
        let epic = self.0.get(&format!("repos/{repo}/issues/{number}")).await?;
        let mut children = match self
            .pages(&format!("repos/{repo}/issues/{number}/sub_issues?per_page=100"))
            .await
        {
            // An older server has none.
            Err(error) if error.is(ErrorKind::NotFound) => Vec::new(),
            found => found?,
        };
        let ours = format!("/{repo}/issues/").to_lowercase();
        children.retain(|child| text(&child["html_url"]).to_lowercase().contains(&ours));
        let mut listed = Vec::<Value>::new();
        for (child, is_ticked) in
            checklist(&text(&epic["body"]), repo).into_iter().take(MAX_TASKS + 1)
        {
            if child != number && listed.iter().all(|known| known["number"] != child) {
                let known = children.extract_if(.., |known| known["number"] == child).next();
                let mut issue = match known {
                    Some(issue) => issue,
                    None => self.0.get(&format!("repos/{repo}/issues/{child}")).await?,
                };
                if is_ticked && let Some(issue) = issue.as_object_mut() {
                    issue.insert("state".into(), "closed".into());
                }
                listed.push(issue);
            }
        }
        Ok((epic, [listed, children].concat()))
    }

    async fn pages(&self, path: &str) -> Result<Vec<Value>, Error> {
        let mut all = Vec::new();
        let mut url = self.0.url(path)?;
        for _ in 0..MAX_PAGES {
            let page = self.0.request(Method::GET, url, None).await?;
            all.extend(self.0.list(page.body)?);
            let Some(next) = page.next else { return Ok(all) };
            url = next;
        }
        Err(self.0.too_long())
    }

    async fn write(&self, method: Method, path: &str, body: Option<Value>) -> Result<(), Error> {
        let written = self.0.request(method, self.0.url(path)?, body).await;
        tokio::time::sleep(WRITE_INTERVAL).await;
        written.map(drop)
    }
}

fn label(stage: Stage) -> Option<&'static str> {
    match stage {
        Stage::Started => Some("in-progress"),
        Stage::Blocked => Some("blocked"),
        Stage::Open | Stage::Closed => None,
    }
}

/// The first issue that each item names, if it is of this repository, and whether the item is ticked.
fn checklist(body: &str, repo: &str) -> Vec<(u64, bool)> {
    let item =
        r"^\s*(?:[-*+]|\d+[.)])\s+\[([ xX])\].*?(?:([\w.-]+/[\w.-]+)(?:#|/issues/)|\B#)(\d+)\b";
    let Ok(item) = regex_lite::Regex::new(item) else { return Vec::new() };
    let mut is_code = false;
    let prose = body.lines().filter(|line| {
        is_code ^= line.trim_start().starts_with("```");
        !is_code
    });
    let named = prose.filter_map(|line| item.captures(line));
    let ours = named
        .filter(|found| found.get(2).is_none_or(|named| named.as_str().eq_ignore_ascii_case(repo)));
    ours.filter_map(|found| Some((found[3].parse().ok()?, &found[1] != " "))).collect()
}
