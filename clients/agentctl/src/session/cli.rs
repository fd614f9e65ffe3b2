//! The command line of `agentctl session`. Doc comments here are the help text.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

const FORCE: &str = "Go ahead where someone else's changes clash, and save what is replaced";

#[derive(Args)]
pub struct DiffArguments {
    #[command(flatten)]
    pub on: Chosen,
    /// Only what its last run changed
    #[arg(long, visible_alias = "last")]
    pub last_run: bool,
    /// Print the files and the patch as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct SessionArguments {
    #[command(subcommand)]
    pub command: SessionCommand,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum SessionCommand {
    /// List this folder's sessions, the latest first
    List(ListArguments),
    /// Show every branch; `*` marks the active one
    Tree {
        #[command(flatten)]
        on: Chosen,
        #[arg(long, default_value = "default")]
        filter: Filter,
        /// Show only entries that have all of these words
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
    },
    /// Continue after an entry, or just before it if it is a prompt, whose text is printed
    Goto {
        session: String,
        entry: String,
        /// Also take the session's own changes out of the files, or put them in, to match
        #[arg(long)]
        files: bool,
        #[arg(long, requires = "files", help = FORCE)]
        force: bool,
        /// Give the model a summary of the branch that is left
        #[arg(long, visible_alias = "summary")]
        summarize: bool,
        /// What that summary should attend to
        #[arg(long, value_name = "TEXT")]
        instructions: Option<String>,
    },
    /// Take back the latest run or move, with the session's own changes to files
    Undo {
        #[command(flatten)]
        on: Chosen,
        #[arg(long, help = FORCE)]
        force: bool,
    },
    /// Take back the latest undo
    Redo {
        #[command(flatten)]
        on: Chosen,
        #[arg(long, help = FORCE)]
        force: bool,
    },
    /// Take back what one tool call changed, keep later changes, and tell the model
    Revert {
        session: String,
        /// The call's result, as `session tree` shows it
        entry: String,
        #[arg(long, help = FORCE)]
        force: bool,
    },
    /// Find the tool call that broke a check, by running it on the session's steps in a scratch copy
    Bisect {
        #[command(flatten)]
        on: Chosen,
        /// A command that fails where the work is broken [default: the project's check]
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
    },
    /// List what each undo, redo, goto or revert has replaced
    Replaced(Chosen),
    /// Bring back the files that an undo, redo, goto or revert replaced
    Recover {
        session: String,
        /// As `session replaced` lists it
        entry: String,
        /// Only these files or folders, from the project's root unless they start with `./` or `../`
        paths: Vec<PathBuf>,
        #[arg(long, help = FORCE)]
        force: bool,
    },
    /// Show how the files that the session changed differ between two entries, or one and now
    Diff { session: String, from: String, to: Option<String> },
    /// Label an entry, or with no LABEL clear its label
    Label { session: String, entry: String, label: Option<String> },
    /// Name a session, or with no NAME clear its name
    Rename { session: String, name: Option<String> },
    /// Start a new session from just before a prompt, and print its id
    Fork {
        session: String,
        entry: String,
        #[arg(long)]
        name: Option<String>,
    },
    /// Copy the active branch into a new session, and print its id
    Clone {
        #[command(flatten)]
        on: Chosen,
        #[arg(long)]
        name: Option<String>,
    },
    /// Move a session to the trash
    Delete { session: String },
    /// Bring a session back from the trash
    Restore { session: String },
    /// Count messages, tokens and cost
    Stats(Chosen),
    /// Print the active branch's messages as a JSON list
    Context(Chosen),
    /// Replace old history in the model's context with a summary
    Compact(CompactArguments),
    /// Run a shell command in the session's folder, and show the model its output
    Shell {
        session: String,
        command: String,
        /// Record it, and keep it from the model
        #[arg(long)]
        hidden: bool,
    },
    /// Write a session to OUT as a session file, a page or a trajectory; `-` is stdout
    Export {
        session: String,
        out: PathBuf,
        /// What to write [default: html if OUT ends in .html, else jsonl]
        #[arg(long)]
        format: Option<Format>,
        /// Remove what looks like secrets, home paths, your name and images
        #[arg(long)]
        redact: bool,
        /// Replace OUT even if it is not an earlier export
        #[arg(long)]
        force: bool,
    },
    /// Upload a redacted page as a secret gist, through `gh`, after asking
    Share {
        #[command(flatten)]
        on: Chosen,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Chosen {
    #[arg(default_value = ".")]
    pub session: String,
}

#[derive(Args)]
pub struct ListArguments {
    /// List those of every folder
    #[arg(long)]
    pub all: bool,
    /// Only those with a name
    #[arg(long)]
    pub named: bool,
    /// List the deleted ones instead
    #[arg(long)]
    pub trash: bool,
}

#[derive(Args)]
pub struct CompactArguments {
    #[command(flatten)]
    pub on: Chosen,
    /// What the summary should attend to
    #[arg(long, value_name = "TEXT")]
    pub instructions: Option<String>,
    /// Print the summary, and change nothing
    #[arg(long, group = "how")]
    pub preview: bool,
    /// Open the summary in $VISUAL or $EDITOR before it takes effect
    #[arg(long, group = "how")]
    pub edit: bool,
    /// Use this file's text as the summary
    #[arg(long, group = "how", value_name = "FILE", conflicts_with = "instructions")]
    pub summary_file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A session file, with every branch
    Jsonl,
    /// One page, with every branch
    Html,
    /// The active branch as a trajectory for Harbor. Images go in the folder `images` beside OUT
    Atif,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Filter {
    /// Messages and summaries
    Default,
    /// The same without tool results and hidden messages
    NoTools,
    /// Prompts
    User,
    #[value(alias = "labeled")]
    Labelled,
    /// Bookkeeping too
    All,
}
