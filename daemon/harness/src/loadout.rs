//! Which tools are active, and `enable_tools`, which switches on more.
//!
//! It stores nothing. The loop records each change of the tool list as a diff, and the next run
//! starts from what its branch has recorded.

use std::sync::Arc;

use agentd_agent::{
    ActiveTools, Call, Carried, Effect, Hook, Output, Run, SelectionSlot, Stop, Tool, Verdict,
};
use agentd_mcp::Link;
use agentd_protocol::{
    Level, McpState, Object, ToolCall, ToolDefinition, ToolGroup, patch, text::clip,
};
use agentd_tools::{Group, arguments};
use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const ENABLE_TOOLS: &str = "enable_tools";
const EDIT: &str = "edit";
/// Pi's names for what our search tools do.
const ALIASES: [(&str, &str); 3] =
    [("grep", "search_content"), ("find", "search_files"), ("ls", "search_files")];
/// The model is offered these only beside `bash`, or they would be a way round leaving that out.
pub const NEED_SHELL: [&str; 2] = ["tests", "background"];
/// For a server's line in the list of groups, which every request pays for.
const MAX_LINE_BYTES: usize = 90;
const MAX_INSTRUCTIONS_BYTES: usize = 2000;

/// All that a session could have.
pub struct ToolCatalog {
    /// Those that are in no group.
    pub single: Vec<Arc<dyn Tool>>,
    /// `apply_patch`, unless another program has a tool of that name. It is no tool of its own in a
    /// loadout, but the form that `edit` takes for some models.
    pub patch: Option<Arc<dyn Tool>>,
    pub groups: Vec<Group>,
    pub servers: Vec<Link>,
}

#[derive(Clone)]
pub struct Loadout {
    pub catalog: Arc<ToolCatalog>,
    /// The names of our tools, and of servers' groups, as [`ToolCatalog::resolve`] gives them.
    pub active: ActiveTools,
    pub selection: SelectionSlot,
    /// Whether `edit` stays as it is for every model.
    pub keeps_edit: bool,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    #[serde(deserialize_with = "arguments::list")]
    groups: Vec<String>,
}

impl ToolCatalog {
    pub fn tool_names(&self) -> Vec<&str> {
        self.own().chain(&self.patch).map(|tool| tool.name()).chain([ENABLE_TOOLS]).collect()
    }

    /// What a tool's or a group's name stands for in a loadout.
    pub fn resolve(&self, name: &str) -> Result<Vec<String>, String> {
        let name =
            ALIASES.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours);
        if name == patch::TOOL && self.patch.is_some() {
            return Ok(vec![EDIT.into()]);
        }
        let own = self
            .groups
            .iter()
            .find(|group| group.name == name)
            .map(|group| group.tools.iter().map(|tool| tool.name().into()).collect());
        let single = || self.tool_names().contains(&name).then(|| vec![name.into()]);
        own.or_else(single).or_else(|| self.server(name).map(|_| vec![name.into()])).ok_or_else(
            || {
                let single =
                    self.single.iter().map(|tool| tool.name().into()).chain([ENABLE_TOOLS.into()]);
                let groups = self
                    .groups
                    .iter()
                    .map(|group| group.name.into())
                    .chain(self.servers.iter().map(group_name));
                format!(
                    "there is no tool or group {name:?}; choose from {:?}",
                    single.chain(groups).collect::<Vec<String>>()
                )
            },
        )
    }

    /// The same for a tool that a model has had or has called. A server's stands for its server.
    pub fn recognise(&self, tool: &str) -> Vec<String> {
        match self.server_of(tool) {
            Some(link) => vec![group_name(link)],
            None => self.resolve(tool).unwrap_or_default(),
        }
    }

    /// The groups that are on from the start.
    pub fn direct(&self) -> impl Iterator<Item = String> {
        self.servers.iter().filter(|link| link.server.entry.is_direct()).map(group_name)
    }

    pub fn is_in_group(&self, name: &str) -> bool {
        name != ENABLE_TOOLS && self.single.iter().all(|tool| tool.name() != name)
    }

    pub fn own(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.single.iter().chain(self.groups.iter().flat_map(|group| &group.tools))
    }

    /// Each of our tools with its effect, and each server's group, which may do anything.
    pub fn effects(&self) -> impl Iterator<Item = (String, Effect)> {
        let own = self.own().map(|tool| (tool.name().to_owned(), tool.effect()));
        let servers = self.servers.iter().map(|link| (group_name(link), Effect::Writes));
        own.chain(servers).chain([(ENABLE_TOOLS.to_owned(), Effect::Reads)])
    }

    fn server_of(&self, tool: &str) -> Option<&Link> {
        self.servers.iter().find(|link| tool.starts_with(&agentd_mcp::prefix(&link.server.name)))
    }

    fn server(&self, name: &str) -> Option<&Link> {
        self.servers.iter().find(|link| group_name(link) == name)
    }
}

impl Loadout {
    pub fn has(&self, name: &str) -> bool {
        self.active.has(name)
    }

    pub fn groups(&self) -> Vec<ToolGroup> {
        let own = self
            .catalog
            .groups
            .iter()
            .filter(|group| !group.tools.is_empty())
            .filter(|group| self.has("bash") || !NEED_SHELL.contains(&group.name));
        let own = own.map(|Group { name, summary, tools }| ToolGroup {
            name: (*name).into(),
            summary: (*summary).into(),
            active: tools.iter().all(|tool| self.has(tool.name())),
        });
        let servers = self.catalog.servers.iter().map(|link| {
            let (name, words) =
                (group_name(link), link.server.entry.description.as_deref().unwrap_or_default());
            let mut summary =
                words.replace(['"', '\\'], "").split_whitespace().collect::<Vec<_>>().join(" ");
            summary
                .truncate(summary.floor_char_boundary(MAX_LINE_BYTES.saturating_sub(name.len())));
            ToolGroup { active: self.has(&name), name, summary }
        });
        own.chain(servers).collect()
    }

    /// The tool that the present model gets in place of `edit`, if it gets another.
    fn in_place_of_edit(&self) -> Option<&Arc<dyn Tool>> {
        let model = self.selection.model()?;
        if model.uses_apply_patch() && !self.keeps_edit {
            self.catalog.patch.as_ref()
        } else {
            None
        }
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.catalog.servers.iter().filter(|link| self.has(&group_name(link)))
    }

    async fn enable(&self, run: &Run, name: &str) -> Result<String, String> {
        let groups: Vec<_> = self.groups().into_iter().map(|group| group.name).collect();
        let name = groups
            .iter()
            .find(|&group| group == name)
            .or(groups.iter().find(|group| group.strip_prefix("mcp:") == Some(name)));
        let name = name.ok_or(format!("There is no such group. The groups are: {groups:?}."))?;
        let (mut names, mut notes) = (self.catalog.resolve(name)?, String::new());
        let added = names.clone();
        if let Some(link) = self.catalog.server(name) {
            let connected =
                run.unless_aborted(link.server.connect()).await.map_err(|stop| stop.reason)?;
            let instructions = connected.inspect_err(|problem| warn(run, link, problem));
            let instructions =
                instructions.map_err(|problem| format!("The server cannot be used: {problem}"))?;
            notes.extend(instructions.map(|text| {
                format!("\nThe server says: {}", clip(text.trim(), MAX_INSTRUCTIONS_BYTES))
            }));
            names = link.tools().iter().map(|tool| tool.name().into()).collect();
        }
        self.active.enable(added);
        Ok(format!("You now have {}.{notes}", clip(&names.join(", "), MAX_INSTRUCTIONS_BYTES)))
    }
}

#[async_trait]
impl Hook for Loadout {
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let own = self.catalog.own().filter(|tool| self.has(tool.name())).map(|tool| {
            match self.in_place_of_edit() {
                Some(patch) if tool.name() == EDIT => patch.clone(),
                _ => tool.clone(),
            }
        });
        let more = self.has(ENABLE_TOOLS).then(|| Arc::new(self.clone()) as _);
        own.chain(more).chain(self.links().flat_map(Link::tools)).collect()
    }

    fn missing_tool(&self, name: &str) -> Option<String> {
        let meant = self.catalog.recognise(name).pop().filter(|meant| !self.has(meant))?;
        let group =
            self.groups().into_iter().map(|group| group.name).find(|group| {
                self.catalog.resolve(group).is_ok_and(|names| names.contains(&meant))
            })?;
        Some(match self.has(ENABLE_TOOLS) {
            true => format!(
                "{name} is not active. Call {ENABLE_TOOLS} with groups [{group:?}], and then use its tools in your next reply."
            ),
            false => format!(
                "{name} is not active. Only the user can switch it on, with /tools +{group}."
            ),
        })
    }

    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        join_all(
            self.links()
                .map(async |link| link.start().await.map_err(|problem| warn(run, link, &problem))),
        )
        .await;
        Ok(())
    }

    /// The user may have taken the tool away while the call waited.
    async fn before_execute(&self, _: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let name = tool.name();
        let writes = tool.file_writes(&call.arguments);
        if self.has(EDIT)
            && let Some(write) = writes.iter().find(|write| !self.has(write.tool))
        {
            return Verdict::Deny(format!(
                "The user has switched {} off, so {name} cannot add, delete or move {}. Nothing was changed.",
                write.tool, write.named
            ));
        }
        let listed_as = match self.catalog.server_of(name) {
            Some(link) => group_name(link),
            None if !writes.is_empty() => EDIT.into(),
            None if self.catalog.tool_names().contains(&name) => name.into(),
            None => return Verdict::Allow,
        };
        if self.has(&listed_as) {
            return Verdict::Allow;
        }
        Verdict::Deny(format!("The user has switched {name} off, so this call did not run."))
    }

    /// The user may have switched a server on since the run began.
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        let update = async |link: &Link| {
            let is_unused = link.server.state().0 == McpState::Unused;
            let updated = if is_unused { link.start().await } else { link.refresh().await };
            if let Err(problem) = updated {
                warn(run, link, &problem);
            }
        };
        join_all(self.links().map(update)).await;
        Ok(())
    }

    fn carry(&self, state: &mut Carried) {
        state.put("enabledTools", &self.active.enabled());
    }

    async fn resume(&self, run: &Run, state: &Carried) -> Result<(), Stop> {
        self.active.enable(state.get("enabledTools")?);
        let _ = run.unless_aborted(self.before_run(run)).await;
        Ok(())
    }
}

#[async_trait]
impl Tool for Loadout {
    fn name(&self) -> &str {
        ENABLE_TOOLS
    }

    /// It does not say which groups are on, so enabling one leaves it as it is.
    fn definition(&self) -> ToolDefinition {
        let line = |ToolGroup { name, summary, .. }| match &*summary {
            "" => format!("\n{name}"),
            _ => format!("\n{name}: {summary}"),
        };
        let list: String = self.groups().into_iter().map(line).collect();
        let groups = json!({ "groups": { "type": "array", "items": { "type": "string" } } });
        arguments::definition(
            self.name(),
            &format!("Switch on more tools, by group:{list}"),
            &["groups"],
            groups,
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        match arguments::parse::<Arguments>(&arguments)?.groups.len() {
            1..=50 => Ok(arguments),
            _ => Err("groups: must name from 1 to 50".into()),
        }
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let groups =
            arguments::parse(call.arguments).map_or(Vec::new(), |Arguments { groups }| groups);
        let outcomes = join_all(groups.iter().map(|name| self.enable(call.run, name))).await;
        let is_error = outcomes.iter().any(Result::is_err);
        let lines = groups
            .iter()
            .zip(outcomes)
            .map(|(name, Ok(text) | Err(text))| format!("{}: {text}", clip(name, 100)));
        Output { is_error, ..Output::text(lines.collect::<Vec<_>>().join("\n")) }
    }
}

fn group_name(link: &Link) -> String {
    format!("mcp:{}", link.server.name)
}

fn warn(run: &Run, link: &Link, problem: &str) {
    run.notice(Level::Warning, format!("MCP server {}: {problem}", link.server.name));
}
