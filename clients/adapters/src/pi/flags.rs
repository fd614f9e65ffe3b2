//! Pi's command line. Doc comments here are the help text.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use agentd_protocol::*;
use anyhow::{Context, Result};
use serde_json::json;

/// Pi's short flags of several letters, which no parser of ours would take.
const CLUSTERS: [(&str, &str); 8] = [
    ("-xt", "--exclude-tools"),
    ("-nbt", "--no-builtin-tools"),
    ("-nt", "--no-tools"),
    ("-ne", "--no-extensions"),
    ("-ns", "--no-skills"),
    ("-np", "--no-prompt-templates"),
    ("-nc", "--no-context-files"),
    ("-na", "--no-approve"),
];

#[derive(clap::Args)]
pub struct Flags {
    /// rpc, which is implied, or one of our modes: default, ask, plan, teacher or auto
    #[arg(long, value_parser = mode)]
    mode: Vec<Option<Mode>>,
    /// [PROVIDER/]PATTERN[:LEVEL]
    #[arg(long)]
    model: Option<String>,
    /// The provider of --model
    #[arg(long, requires = "model")]
    provider: Option<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    thinking: Option<ThinkingLevel>,
    /// That provider's key. Other users can see a command line, so prefer a variable
    #[arg(long, requires = "model", value_name = "KEY")]
    api_key: Option<String>,
    /// The patterns that `cycle_model` goes through
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    pub(super) models: Vec<String>,

    /// Continue this folder's latest session
    #[arg(short = 'c', long = "continue", group = "start")]
    pub(super) latest: bool,
    /// Continue a session: a path, an id, the start of an id, or a name
    #[arg(long, group = "start")]
    pub(super) session: Option<String>,
    /// Continue the session with this id, or start it
    #[arg(long, group = "start", value_name = "ID")]
    pub(super) session_id: Option<String>,
    /// Start from a copy of a session
    #[arg(long, group = "start", value_name = "SESSION")]
    pub(super) fork: Option<String>,
    /// Keep and find sessions in this folder
    #[arg(long, value_name = "DIR")]
    pub(super) session_dir: Option<PathBuf>,
    /// Store nothing
    #[arg(long, conflicts_with_all = ["latest", "session"])]
    pub(super) no_session: bool,
    /// Name the session
    #[arg(short, long)]
    pub(super) name: Option<String>,

    /// The tools and groups to offer
    #[arg(short, long, value_delimiter = ',', value_name = "NAMES", allow_hyphen_values = true)]
    tools: Option<Vec<String>>,
    /// Those to leave out (-xt)
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub(super) exclude_tools: Vec<String>,
    /// Offer none but those of --tools (-nt, -nbt)
    #[arg(long, alias = "no-builtin-tools")]
    no_tools: bool,
    /// Leave out the servers of mcp.json
    #[arg(long)]
    no_mcp: bool,

    /// Also load this skill, or folder of skills
    #[arg(long, value_name = "PATH")]
    skill: Vec<PathBuf>,
    /// Also load this template, or folder of templates
    #[arg(long, value_name = "PATH")]
    prompt_template: Vec<PathBuf>,
    /// Look for no other skills (-ns)
    #[arg(long)]
    no_skills: bool,
    /// Look for no other templates (-np)
    #[arg(long)]
    no_prompt_templates: bool,
    /// Leave out AGENTS.md (-nc)
    #[arg(long)]
    no_context_files: bool,
    /// A text, or a file that holds it, in place of the system prompt's opening
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system_prompt: Option<String>,
    /// The same, to add to it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Vec<String>,
    /// Load the project's own configuration
    #[arg(short, long)]
    approve: bool,
    /// Leave it out, even if it is trusted (-na)
    #[arg(long, overrides_with = "approve")]
    no_approve: bool,
    /// The home to use [default: $AGENTD_HOME, else $PI_CODING_AGENT_DIR]
    #[arg(long, value_name = "DIR")]
    agent_dir: Option<PathBuf>,

    /// For a frontend that shows no dialogs: deny or allow each permission without asking
    #[arg(long, value_name = "POLICY", value_parser = policy)]
    pub(super) on_ask: Option<Policy>,

    /// Also load this extension, or package
    #[arg(short, long, value_name = "PATH|URL")]
    extension: Vec<String>,
    /// Look for no other extensions (-ne)
    #[arg(long)]
    no_extensions: bool,
    /// A flag that an extension registers. Any unknown `--NAME [VALUE]` is taken for one
    #[arg(long, value_name = "NAME[=VALUE]")]
    flag: Vec<String>,
    /// These change nothing here
    #[arg(long = "offline", visible_aliases = ["no-themes", "verbose"], action = clap::ArgAction::Count)]
    _without_effect: u8,
}

/// Lets a frontend start `agentd --mode rpc …` just as it would start Pi.
pub fn respell(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let asks_for_rpc = arguments.windows(2).any(|pair| pair == ["--mode", "rpc"])
        || arguments.contains(&"--mode=rpc".into());
    if asks_for_rpc && arguments[1].as_encoded_bytes().starts_with(b"-") {
        arguments.insert(1, "pi-rpc".into());
    }
    if arguments.get(1).is_some_and(|command| command == "pi-rpc") {
        for argument in &mut arguments {
            CLUSTERS
                .iter()
                .find(|(short, _)| argument == short)
                .inspect(|(_, long)| *argument = long.into());
        }
        return with_extensions_flags(arguments);
    }
    arguments
}

/// One that is a slip of a flag of ours is left for the parser to point out.
fn with_extensions_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    let ours = <Flags as clap::Args>::augment_args(clap::Command::new(""));
    let names = ours.get_arguments().flat_map(|flag| {
        flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
    });
    let names: Vec<_> = names.chain(["help", "standalone"]).collect();
    let takes_any_value = |before: Option<&OsString>| {
        before.is_some_and(|flag| flag.to_string_lossy().ends_with("system-prompt"))
    };
    let (mut given, mut respelt) = (arguments.into_iter().peekable(), Vec::new());
    while let Some(argument) = given.next() {
        let text = argument.to_string_lossy();
        let long = text
            .strip_prefix("--")
            .filter(|long| !long.is_empty() && !takes_any_value(respelt.last()));
        let is_theirs = |long: &&str| {
            long.split('=').next().is_some_and(|name| {
                !names.contains(&name) && text::nearest(name, names.clone()).is_none()
            })
        };
        respelt.push(match long.filter(is_theirs) {
            Some(long) => match given
                .next_if(|next| !long.contains('=') && !next.as_encoded_bytes().starts_with(b"-"))
            {
                Some(value) => format!("--flag={long}={}", value.display()).into(),
                None => format!("--flag={long}").into(),
            },
            None => argument,
        });
    }
    respelt
}

impl Flags {
    pub fn home(&self) -> Option<PathBuf> {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let pis = if set("AGENTD_HOME").is_none() { set("PI_CODING_AGENT_DIR") } else { None };
        self.agent_dir.clone().or(pis.map(Into::into))
    }

    pub(super) fn options(&self) -> Result<SessionOptions> {
        let model = match (&self.provider, &self.model) {
            (Some(provider), Some(model)) if !model.starts_with(&format!("{provider}/")) => {
                Some(format!("{provider}/{model}"))
            }
            (_, model) => model.clone(),
        };
        let provider = model.as_deref().and_then(|model| Some(model.split_once('/')?.0));
        let key = self.api_key.clone().map(|key| {
            provider.map(|provider| (provider.into(), key)).context("--api-key needs --provider")
        });
        let mut settings = Object::new();
        for (key, paths) in [("skills", &self.skill), ("prompts", &self.prompt_template)] {
            let paths = paths.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
            if !paths.is_empty() {
                settings.insert(key.into(), json!(paths));
            }
        }
        let without = [
            (self.no_skills, Resource::Skills),
            (self.no_prompt_templates, Resource::Prompts),
            (self.no_context_files, Resource::ContextFiles),
            (self.no_mcp, Resource::McpServers),
            (self.no_extensions, Resource::Extensions),
        ];
        let additions = self
            .append_system_prompt
            .iter()
            .map(|text| text_or_file(text))
            .collect::<Result<Vec<_>>>()?;
        let overrides = Overrides {
            settings,
            keys: BTreeMap::from_iter(key.transpose()?),
            system_prompt: self.system_prompt.as_deref().map(text_or_file).transpose()?,
            append_system_prompt: (!additions.is_empty()).then(|| additions.join("\n\n")),
            without: without
                .into_iter()
                .filter_map(|(is_off, resource)| is_off.then_some(resource))
                .collect(),
            ..Overrides::of_extensions(&self.extension, &self.flag)
        };
        let named = |names: &Vec<String>| {
            names
                .iter()
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty())
                .collect()
        };
        Ok(SessionOptions {
            model,
            thinking: self.thinking,
            mode: self.mode.iter().rev().find_map(|mode| *mode),
            tools: self.tools.as_ref().map(named).or(self.no_tools.then(Vec::new)),
            trust: (self.approve || self.no_approve).then_some(self.approve),
            overrides: Some(Box::new(overrides)),
            ..SessionOptions::default()
        })
    }
}

fn text_or_file(given: &str) -> Result<String> {
    if !std::path::Path::new(given).is_file() {
        return Ok(given.into());
    }
    let bytes = std::fs::read(given).with_context(|| format!("cannot read {given}"))?;
    Ok(agentd_protocol::text::decode(&bytes))
}

fn mode(name: &str) -> Result<Option<Mode>, &'static str> {
    let ours = || {
        name.parse()
            .map(Some)
            .map_err(|_| "only rpc is spoken here; `agentctl run` prints text or JSON")
    };
    if name == "rpc" { Ok(None) } else { ours() }
}

fn policy(name: &str) -> Result<Policy, serde_json::Error> {
    serde_json::from_value(name.into())
}
