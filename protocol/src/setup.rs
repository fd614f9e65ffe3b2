//! Params and results of the methods that show or change what a session works with.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Mode, Sandbox, SessionOptions, ThinkingLevel, json::is_default};

/// Whose configuration is meant: a session's, or that of one which would start in a folder.
/// The options are tried on, and change nothing.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Scope {
    /// A path, an id, the start of an id, or a name.
    #[serde(alias = "sessionId", skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The connection's folder unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    #[serde(flatten)]
    pub options: SessionOptions,
}

/// Which models to list, and by whose configuration.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelsParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// Leave out the models that have a `problem`, which is much quicker.
    #[serde(skip_serializing_if = "is_default")]
    pub usable: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigureParams {
    pub session_id: String,
    #[serde(flatten)]
    pub options: SessionOptions,
}

/// What a session's next request goes out with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    /// `PROVIDER/ID`.
    pub model: String,
    pub context_window: u64,
    /// Whether the model takes images.
    #[serde(default)]
    pub images: bool,
    pub thinking: ThinkingLevel,
    /// Those that the model has.
    pub thinking_levels: Vec<ThinkingLevel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub mode: Mode,
    pub sandbox: Sandbox,
    /// Nobody chose that level: it is the usual one, or `off` where the machine can enforce none.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub sandbox_is_default: bool,
    pub tools: Vec<String>,
    pub groups: Vec<ToolGroup>,
}

/// Tools that are switched on together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolGroup {
    pub name: String,
    pub summary: String,
    pub active: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EffectiveConfig {
    pub values: Vec<EffectiveValue>,
    /// What comes of them with the session's own choices. Absent if no run could start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// What is wrong with the files.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EffectiveValue {
    /// Such as `retry.maxRetries`.
    pub key: String,
    pub value: Value,
    /// The files that it comes from. With none, it is the default.
    pub sources: Vec<PathBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CheckParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// Also send the model up to six small requests, which are paid for.
    #[serde(default)]
    pub probe: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

/// One thing that was loaded, was left out or is wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub status: FindingStatus,
    /// Such as `settings`, `skill` or `probe`. Later releases add more.
    pub kind: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// What a finding is about. On the wire it is the finding's `kind`, which may also be a later release's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    Agent,
    Auth,
    Extension,
    Guard,
    Health,
    Instructions,
    Key,
    Mcp,
    Model,
    Models,
    Package,
    Probe,
    Profile,
    Prompt,
    Run,
    Settings,
    Skill,
    Tool,
    Trust,
    Verify,
    Version,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    Ok,
    /// Left out for a reason that is usually meant.
    Skipped,
    Warning,
    Error,
}

/// The next request, by what it costs. Tokens are estimates: a quarter of the characters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Breakdown {
    /// Absent if no model is usable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The sum of the parts.
    pub tokens: u64,
    /// The provider's count at the last reply, plus an estimate of what has been added since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_tokens: Option<u64>,
    pub parts: Vec<Part>,
    /// The system prompt's sections, whole.
    #[serde(default)]
    pub sections: std::collections::BTreeMap<String, String>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// `section`, `file`, `skill`, `tool` or `history`.
    pub kind: String,
    pub name: String,
    pub tokens: u64,
    /// What is sent. For the history, see `session/context`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commands {
    pub commands: Vec<SlashCommand>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument_hint: Option<String>,
    /// The template, skill or extension. A built-in command has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub from_extension: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CompleteParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// The start of a name, or some letters of a path. It may begin with `/`, `~/` or `../`.
    pub query: String,
    /// Only folders, and only one step further.
    pub folders: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Completions {
    /// Up to 50, the best first, each in place of the whole query. A folder ends in `/`.
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skills {
    pub skills: Vec<SkillInfo>,
    /// What was left out, and why.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// Whether the model is told of it. If not, only `/skill:NAME` uses it.
    pub offered: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SkillParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// A skill's name. `skills/add` also takes the path of a skill, or of a folder of them.
    pub skill: String,
    /// Change the home's settings, and not the project's.
    #[serde(default)]
    pub global: bool,
}

/// A file that a method changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub path: PathBuf,
    /// What was done, for a person.
    pub message: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TrustParams {
    /// The decision holds for everything below it too.
    pub folder: PathBuf,
    /// `null` forgets the decision.
    pub trusted: Option<bool>,
}

impl AsRef<str> for Topic {
    fn as_ref(&self) -> &str {
        match self {
            Self::Agent => "agent",
            Self::Auth => "auth",
            Self::Extension => "extension",
            Self::Guard => "guard",
            Self::Health => "health",
            Self::Instructions => "instructions",
            Self::Key => "key",
            Self::Mcp => "mcp",
            Self::Model => "model",
            Self::Models => "models",
            Self::Package => "package",
            Self::Probe => "probe",
            Self::Profile => "profile",
            Self::Prompt => "prompt",
            Self::Run => "run",
            Self::Settings => "settings",
            Self::Skill => "skill",
            Self::Tool => "tool",
            Self::Trust => "trust",
            Self::Verify => "verify",
            Self::Version => "version",
        }
    }
}

impl Finding {
    pub fn new(status: FindingStatus, kind: impl AsRef<str>, message: impl Into<String>) -> Self {
        Self { status, kind: kind.as_ref().into(), message: message.into(), path: None, line: None }
    }

    pub fn is_about(&self, topic: Topic) -> bool {
        self.kind == topic.as_ref()
    }

    pub fn at(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..self }
    }
}

impl std::fmt::Display for Setup {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "model {}, thinking {}", self.model, self.thinking)?;
        self.profile.iter().try_for_each(|name| write!(out, ", profile {name}"))?;
        write!(out, ", mode {}, sandbox {}", self.mode, self.sandbox)
    }
}

/// `PATH:LINE: MESSAGE`, as compilers write it.
impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(out, "{}:{line}: {}", path.display(), self.message),
            (Some(path), None) => write!(out, "{}: {}", path.display(), self.message),
            (None, _) => out.write_str(&self.message),
        }
    }
}
