//! Plane's REST API.

use agentd_protocol::Error;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Group, Issue, Stage, Update,
    api::{Api, MAX_PAGES, is_segment, text},
};
use crate::{Env, Site, invalid};

pub(super) const TOKEN: &str = "PLANE_API_KEY";
const CLOUD: &str = "https://api.plane.so";
const CLOUD_APP: &str = "https://app.plane.so/";

pub(super) struct Plane(Api);

impl Plane {
    pub fn new(site: &dyn Site, env: &Env) -> Result<Self, Error> {
        let api = Api::new("Plane", site, env, ("PLANE_BASE_URL", CLOUD), &[TOKEN])?;
        api.with_header("x-api-key", |token| token.map(Into::into)).map(Self)
    }

    /// Returns the group's title and its issues.
    pub async fn issues(&self, project: &str, group: Group) -> Result<(String, Vec<Issue>), Error> {
        let (slug, name) = project.split_once('/').unwrap_or_default();
        let workspace = format!("api/v1/workspaces/{slug}");
        let projects = self.pages(&format!("{workspace}/projects/")).await?;
        let found = projects.iter().find(|project| {
            project["id"] == name || text(&project["identifier"]).eq_ignore_ascii_case(name)
        });
        let found = found.ok_or_else(|| {
            invalid(format!("the workspace {slug} has no project {name:?}; give its identifier"))
        })?;
        let prefix = text(&found["identifier"]);
        let project = format!("{workspace}/projects/{}", self.id(&found["id"])?);

        let mut items = self.pages(&format!("{project}/work-items/")).await?;
        let title = match group {
            Group::Milestone(name) => {
                let found = self.milestone(&project, &name).await?;
                let (title, members) = found.ok_or_else(|| {
                    invalid(format!("{prefix} has no milestone, module or cycle {name:?}; give its title or its id"))
                })?;
                items.retain(|item| {
                    members
                        .iter()
                        .any(|member| member["issue"] == item["id"] || member["id"] == item["id"])
                });
                title
            }
            Group::Epic(name) => {
                let is_named = |item: &&Value| {
                    let number = item["sequence_id"].to_string();
                    item["id"] == *name
                        || number == name
                        || format!("{prefix}-{number}").eq_ignore_ascii_case(&name)
                };
                // An epic in Plane's own sense is not among the work items.
                let found = match items.iter().find(is_named) {
                    Some(parent) => Some(parent.clone()),
                    None => self
                        .pages_if_any(&format!("{project}/epics/"))
                        .await?
                        .iter()
                        .find(is_named)
                        .cloned(),
                };
                let found = found.ok_or_else(|| {
                    invalid(format!("{prefix} has no epic or work item {name:?}"))
                })?;
                items.retain(|item| item["parent"] == found["id"]);
                text(&found["name"])
            }
        };
        items.sort_by_key(|item| item["sequence_id"].as_u64());

        let mut ended = self.pages(&format!("{project}/states/")).await?;
        ended.retain(|state| state["group"] == "completed" || state["group"] == "cancelled");
        let app = if self.0.base.as_str().trim_end_matches('/') == CLOUD {
            CLOUD_APP
        } else {
            self.0.base.as_str()
        };
        let issue = |item: &Value| {
            let id = self.id(&format!("{prefix}-{}", item["sequence_id"]).into())?;
            Ok(Issue {
                path: format!("{project}/work-items/{}/", self.id(&item["id"])?),
                url: format!("{app}{slug}/browse/{id}/"),
                title: text(&item["name"]),
                body: item["description_html"]
                    .as_str()
                    .map_or_else(|| text(&item["description_stripped"]), plain),
                is_closed: ended.iter().any(|state| {
                    state["id"] == item["state"] || state["id"] == item["state"]["id"]
                }),
                id,
            })
        };
        Ok((title, items.iter().map(issue).collect::<Result<_, Error>>()?))
    }

    /// Its title and its members. The open-source edition has only modules and cycles.
    async fn milestone(
        &self,
        project: &str,
        name: &str,
    ) -> Result<Option<(String, Vec<Value>)>, Error> {
        let kinds = [
            ("milestones", "title", "work-items"),
            ("modules", "name", "module-issues"),
            ("cycles", "name", "cycle-issues"),
        ];
        for (kind, title, members) in kinds {
            let all = self.pages_if_any(&format!("{project}/{kind}/")).await?;
            if let Some(found) = all.iter().find(|one| one[title] == name || one["id"] == name) {
                let path = format!("{project}/{kind}/{}/{members}/", self.id(&found["id"])?);
                return Ok(Some((text(&found[title]), self.pages(&path).await?)));
            }
        }
        Ok(None)
    }

    /// For a list that not every edition has.
    async fn pages_if_any(&self, path: &str) -> Result<Vec<Value>, Error> {
        match self.pages(path).await {
            Err(error) if error.is(agentd_protocol::ErrorKind::NotFound) => Ok(Vec::new()),
            pages => pages,
        }
    }

    /// Plane has no state for what is blocked, so that goes back to the unstarted ones.
    pub async fn update(&self, Update { link, stage, comment }: &Update<'_>) -> Result<(), Error> {
        let group = match stage {
            Stage::Open | Stage::Blocked => "unstarted",
            Stage::Started => "started",
            Stage::Closed => "completed",
        };
        let states = self.pages(&format!("{}../../states/", link.path)).await?;
        let order = |state: &Value| state["sequence"].as_f64().unwrap_or_default();
        let state = states
            .iter()
            .filter(|state| state["group"] == group)
            .min_by(|one, other| order(one).total_cmp(&order(other)));
        let state = state.ok_or_else(|| {
            self.0.failed(&format!("the project has no state in the group `{group}`; add one"))
        })?;
        self.0
            .request(Method::PATCH, self.0.url(&link.path)?, Some(json!({ "state": state["id"] })))
            .await?;

        let Some((sentence, words)) = comment else { return Ok(()) };
        let escaped = words
            .map(|words| words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
        let words =
            escaped.map(|words| format!("<pre><code>{words}</code></pre>")).unwrap_or_default();
        let comment = json!({ "comment_html": format!("<p>{sentence}</p>{words}") });
        self.0
            .request(Method::POST, self.0.url(&format!("{}comments/", link.path))?, Some(comment))
            .await
            .map(drop)
    }

    async fn pages(&self, path: &str) -> Result<Vec<Value>, Error> {
        let mut all = Vec::new();
        let mut cursor = None::<String>;
        for _ in 0..MAX_PAGES {
            let mut url = self.0.url(path)?;
            url.query_pairs_mut()
                .append_pair("per_page", "100")
                .extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
            let body = self.0.request(Method::GET, url, None).await?.body;
            cursor = (body["next_page_results"] == true).then(|| text(&body["next_cursor"]));
            all.extend(self.0.list(body.get("results").cloned().unwrap_or(body))?);
            if cursor.is_none() {
                return Ok(all);
            }
        }
        Err(self.0.too_long())
    }

    fn id(&self, value: &Value) -> Result<String, Error> {
        Some(text(value))
            .filter(|id| is_segment(id))
            .ok_or_else(|| self.0.failed("a response has no usable id; check the address"))
    }
}

/// The text of the editor's HTML, with a line for each block.
fn plain(html: &str) -> String {
    let mut text = String::new();
    for (at, piece) in html.split('<').enumerate() {
        let (tag, after) = match piece.split_once('>') {
            Some(parts) if at > 0 => parts,
            _ => ("", piece),
        };
        text += match tag.split([' ', '\n']).next().unwrap_or_default() {
            "li" => "- ",
            "br" | "br/" | "/p" | "/pre" | "/tr" | "/h1" | "/h2" | "/h3" | "/h4" => "\n",
            _ => "",
        };
        text += after;
    }
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&nbsp;", " "),
        ("&amp;", "&"),
    ];
    entities.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain))
}
