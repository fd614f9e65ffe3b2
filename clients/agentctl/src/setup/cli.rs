//! The command line of the commands that show or change configuration.

use std::path::PathBuf;

use agentd_cli::Choices;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum SetupCommand {
    /// List the models that can be used, with their windows and prices
    Models {
        /// Only those whose PROVIDER/ID has this in it
        filter: Option<String>,
        /// Also those that lack a key
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        scope: ScopeArguments,
    },
    /// Store, list or remove providers' keys
    #[command(subcommand)]
    Auth(AuthCommand),
    /// Log in with a ChatGPT plan. With no provider, it leads you to a first model
    Login {
        /// Only `openai` has a login
        provider: Option<String>,
        /// Print the page's address, and then the result, as lines of JSON
        #[arg(long, requires = "provider")]
        json: bool,
    },
    /// End a login
    Logout { provider: String },
    /// List, add or remove this project's skills
    #[command(subcommand)]
    Skills(SkillsCommand),
    /// List, add or remove MCP servers
    #[command(subcommand)]
    Mcp(McpCommand),
    /// List what each extension registers, or why it does not load
    #[command(args_conflicts_with_subcommands = true)]
    Extensions {
        #[command(subcommand)]
        command: Option<ExtensionsCommand>,
        #[command(flatten)]
        scope: ScopeArguments,
    },
    #[command(flatten)]
    Packages(super::packages::PackageCommand),
    /// List, search, forget or export what this project's sessions have remembered
    #[command(subcommand)]
    Memory(super::memory::MemoryCommand),
    /// Explain what the permission gate makes of a command or a file, and manage what it remembers
    #[command(subcommand)]
    Permissions(PermissionsCommand),
    /// Let a project's own configuration be loaded
    Trust {
        /// The project, or a folder in it
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Never load it, and do not ask
        #[arg(long, conflicts_with = "forget")]
        deny: bool,
        /// Take back the decision
        #[arg(long)]
        forget: bool,
    },
    /// Show the next request by what each part of it costs
    Context {
        /// The same as --session
        #[arg(id = "SESSION", group = "of")]
        session: Option<String>,
        /// Print the text of each part too
        #[arg(long)]
        full: bool,
        #[command(flatten)]
        scope: ScopeArguments,
    },
    /// Show each effective setting and the file that it comes from
    Config {
        /// Only the keys that start with this
        key: Option<String>,
        #[command(flatten)]
        scope: ScopeArguments,
    },
    /// Report what was loaded, what was left out and what is wrong
    Doctor {
        /// Also send the model up to six small requests, which are paid for
        #[arg(long)]
        probe: bool,
        #[command(flatten)]
        scope: ScopeArguments,
    },
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// List the servers in force, and those that were left out
    List {
        /// Also try each, and count its tools
        #[arg(long)]
        connect: bool,
        #[command(flatten)]
        scope: Box<ScopeArguments>,
    },
    /// Log in to a server with OAuth
    Login {
        name: String,
        #[command(flatten)]
        scope: Box<ScopeArguments>,
    },
    /// Delete a server's tokens
    Logout {
        name: String,
        #[command(flatten)]
        scope: Box<ScopeArguments>,
    },
    /// Add a server to this project: `add NAME URL`, or `add NAME -- COMMAND ARGUMENT…`
    Add {
        name: String,
        #[arg(required = true, value_name = "URL | COMMAND")]
        target: Vec<String>,
        /// A variable for the command. The value may be '$VARIABLE' or '!command'
        #[arg(long, value_name = "NAME=VALUE")]
        env: Vec<String>,
        /// A header for the URL, such as 'Authorization: Bearer $TOKEN'
        #[arg(long, value_name = "NAME: VALUE")]
        header: Vec<String>,
        /// A few words by which the model decides to enable it
        #[arg(long)]
        description: Option<String>,
        /// Have it on from the first request
        #[arg(long)]
        direct: bool,
        /// For every project
        #[arg(long)]
        global: bool,
    },
    /// Remove a server from this project
    Remove {
        name: String,
        /// From the home
        #[arg(long)]
        global: bool,
    },
}

#[derive(Subcommand)]
pub enum ExtensionsCommand {
    /// Install, with npm, the packages that Pi's extensions import
    Setup,
}

#[derive(Subcommand)]
pub enum AuthCommand {
    /// Store a key, which is typed unseen or piped in
    Set {
        provider: String,
        /// In place of the key: '$VARIABLE', or '!command' that prints it
        #[arg(allow_hyphen_values = true)]
        reference: Option<String>,
    },
    /// Say where each provider's key comes from
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a stored key
    Remove { provider: String },
}

#[derive(Subcommand)]
pub enum PermissionsCommand {
    /// Say whether it would run, ask or be denied, and why. Nothing runs
    #[command(group = clap::ArgGroup::new("subject").required(true))]
    Check {
        /// A shell command line, in quotes
        #[arg(group = "subject")]
        command: Option<String>,
        /// A file to read instead
        #[arg(long, group = "subject", value_name = "PATH")]
        read: Option<PathBuf>,
        /// A file to write instead
        #[arg(long, group = "subject", value_name = "PATH")]
        write: Option<PathBuf>,
        #[command(flatten)]
        scope: ScopeArguments,
    },
    /// List what you have answered "always" to in this project, and with --session in that session
    List(ScopeArguments),
    /// Take such answers back
    Revoke {
        /// As `list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        scope: ScopeArguments,
    },
}

#[derive(Subcommand)]
pub enum SkillsCommand {
    /// List the skills in force, and those that were left out
    List(Box<ScopeArguments>),
    /// Use the skill or the folder of skills at a path, or switch a removed one on again by name
    Add(SkillArguments),
    /// Stop using a skill. Its files stay
    Remove(SkillArguments),
}

#[derive(Args)]
pub struct SkillArguments {
    pub skill: String,
    /// For every project
    #[arg(long)]
    pub global: bool,
}

/// Whose configuration to show: a session's, or by default that of a new one in this folder.
#[derive(Args, Default)]
pub struct ScopeArguments {
    /// For this folder's latest session
    #[arg(short = 'c', long = "continue", group = "of")]
    pub latest: bool,
    /// For a session: a path, an id, the start of an id, or a name
    #[arg(long, group = "of")]
    pub session: Option<String>,
    #[command(flatten)]
    pub choices: Choices,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
