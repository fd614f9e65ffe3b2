//! The command line. Doc comments here are the help text.

use std::{num::NonZeroU32, path::PathBuf};

use agentd_client::Remote;
use clap::{Args, Parser, Subcommand};

use crate::{
    Choices,
    continuing::ContinueArguments,
    flags::{OnAsk, dollars, seconds},
    inbox::InboxArguments,
    job::cli::JobArguments,
    land::{self, LandArguments},
    session::{
        cli::{DiffArguments, SessionArguments},
        review::{self, ReviewArguments},
    },
    setup::cli::SetupCommand,
    usage::UsageArguments,
    web::WebArguments,
    worktrees::WorktreesArguments,
};

const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 stopped at a limit, \
                           4 verification still failing, 130 interrupted.";

const EXAMPLES: &str = "Examples:
  agentctl                                    chat in this folder
  agentctl chat -c                            go on with its latest session
  agentctl run \"make the failing test pass\"   one run, for scripts too
  agentctl run --worktree --detach \"…\"        one more agent, in a copy of the repository
  agentctl inbox                              who needs you
  agentctl land SESSION                       merge its work, if the check passes
  agentctl web                                the same sessions in a browser
  agentctl --remote HOST:FOLDER               chat on another machine, through ssh
  agentctl diff                               what the latest session has changed
  agentctl session undo                       take back the last run, files included";

const CHAT_EXAMPLES: &str = "Examples:
  agentctl chat --mode plan \"split the parser into its own crate\"
  agentctl chat -c
  agentctl chat --resume";

const RUN_EXAMPLES: &str = "Examples:
  agentctl run \"make the failing test pass\"
  git diff | agentctl run \"review this\"
  agentctl run @screenshot.png @src/page.css \"why is the header cut off?\"
  agentctl run -c \"now add a test for it\"
  agentctl run --worktree fix-login --detach \"fix the login redirect\"
  agentctl run --attempts 3 --model opus,gpt-5 \"make the parser twice as fast\"
  agentctl run --model anthropic/opus:high --max-cost 2 \"/review --uncommitted\"
  agentctl run --base-url http://127.0.0.1:8080/v1 --model qwen \"list the TODOs\"";

/// Runs a coding agent through the agentd daemon, which starts when it is needed.
#[derive(Parser)]
#[command(name = "agentctl", version, after_help = format!("{EXAMPLES}\n\n{EXIT_STATUS}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Use a private daemon that ends with this command
    #[arg(long, global = true)]
    pub standalone: bool,
    /// Use the daemon that `ssh DEST` reaches, and work in FOLDER there [default: its home]
    #[arg(long, global = true, value_name = "DEST[:FOLDER]")]
    pub remote: Vec<Remote>,
    /// Keep and find sessions in this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub session_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Talk with the agent in this terminal. It is what plain `agentctl` does
    #[command(after_help = CHAT_EXAMPLES)]
    Chat(Box<ChatArguments>),
    /// Run one prompt: the final text goes to stdout, and progress to stderr
    #[command(after_help = format!("{RUN_EXAMPLES}\n\n{EXIT_STATUS}"))]
    Run(Box<RunArguments>),
    /// Continue the runs that a crash has interrupted: one session's, or all
    #[command(after_help = EXIT_STATUS)]
    Continue(Box<ContinueArguments>),
    /// Wait for a session's run to end, print its final text, and exit with its outcome
    #[command(after_help = EXIT_STATUS)]
    Wait(WaitArguments),
    /// Watch a session, steer it by typing, and answer its dialogs
    Attach(AttachArguments),
    /// List sessions, and go back in, compact, copy or export one
    ///
    /// SESSION is a path, an id, the start of an id, a name, or `.` for this folder's latest.
    /// ENTRY is an id or a label.
    Session(SessionArguments),
    /// Show a session's own changes to files, as a unified diff
    Diff(DiffArguments),
    /// Show who waits for you, who has failed, and whose finished work you have not seen
    Inbox(InboxArguments),
    /// Comment on the lines of a session's changes, or reject a file or a hunk
    #[command(after_help = review::HELP)]
    Review(ReviewArguments),
    /// Merge a worktree's work with its branch, check the result, and only then move the branch
    #[command(after_help = land::HELP)]
    Land(Box<LandArguments>),
    /// List the sessions' worktrees with their size, or remove one
    Worktrees(WorktreesArguments),
    /// Work through a list of tasks, each in a fresh session, for as long as it takes
    Job(Box<JobArguments>),
    /// Show what the jobs of each project are at, for dashboards
    Activity {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    #[command(flatten)]
    Setup(Box<SetupCommand>),
    /// Show tokens and cost by day, project, model or session
    Usage(UsageArguments),
    /// Show the daemon and what its sessions and jobs are doing
    Status(StatusArguments),
    /// Switch the web UI on in the shared daemon, and print its link
    #[command(
        after_help = "Examples:\n  agentctl web\n  agentctl web 8080\n  agentctl web --host box.example.ts.net    # behind a proxy: a QR code pairs a phone\n  agentctl web --remote HOST    # that machine's, through an SSH tunnel"
    )]
    Web(WebArguments),
    /// Send a test message to the URLs of the `notify` setting
    Notify {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Start or stop the shared daemon, or show its log
    #[command(subcommand)]
    Daemon(DaemonCommand),
    /// Call a protocol method and print its result; `call rpc.discover` lists them
    Call {
        method: String,
        /// A JSON object
        #[arg(default_value = "{}", value_name = "JSON")]
        params: String,
    },
    /// Watch the agent fix a failing test in a scratch project
    Demo(DemoArguments),
    /// Print a shell's completions for agentctl
    #[command(
        after_help = "Examples:\n  source <(agentctl completions bash)\n  agentctl completions fish > ~/.config/fish/completions/agentctl.fish"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
#[group(skip)]
pub struct Start {
    /// Continue this folder's latest session
    #[arg(short = 'c', long = "continue", group = "start")]
    pub latest: bool,
    /// Continue a session: a path, an id, the start of an id, or a name
    #[arg(long, group = "start")]
    pub session: Option<String>,
    /// Start from a copy of a session, in this folder
    #[arg(long, group = "start", value_name = "SESSION")]
    pub fork: Option<String>,
    /// Store nothing
    #[arg(long, conflicts_with_all = ["latest", "session"])]
    pub no_session: bool,
    /// Name the session
    #[arg(long)]
    pub name: Option<String>,
    /// Work in a git worktree of the session's own, on the branch agentd/NAME
    #[arg(short, long, value_name = "NAME", conflicts_with_all = ["latest", "session", "no_session"])]
    pub worktree: Option<Option<String>>,
    /// Start that worktree with this folder's uncommitted changes
    #[arg(long, requires = "worktree")]
    pub with_changes: bool,
    #[command(flatten)]
    pub choices: Choices,
}

impl Start {
    /// In `--worktree "fix it"`, what follows the flag is no name, but the start of the prompt.
    pub fn hand_over_prompt(&mut self, prompt: &mut Vec<String>) {
        let is_prompt =
            |word: &mut String| word.contains(char::is_whitespace) || word.starts_with(['/', '@']);
        if let Some(words) = self.worktree.as_mut().and_then(|name| name.take_if(is_prompt)) {
            prompt.insert(0, words);
        }
    }
}

#[derive(Args, Default)]
pub struct ChatArguments {
    /// A first prompt. `@FILE` adds a text file or an image
    pub prompt: Vec<String>,
    /// Pick a session, of any project
    #[arg(short, long, conflicts_with_all = ["start", "no_session", "worktree"])]
    pub resume: bool,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Args)]
pub struct RunArguments {
    /// The prompt, or a /COMMAND. `@FILE` adds a text file or an image, and piped input goes first
    pub prompt: Vec<String>,
    #[command(flatten)]
    pub start: Start,
    /// Try the prompt this many times at once, and apply the best attempt that passes the check.
    /// `--model a,b` gives them different models
    #[arg(long, value_name = "N", conflicts_with = "no_session")]
    pub attempts: Option<usize>,
    /// The model that chooses among attempts that pass [default: the session's]
    #[arg(long, value_name = "MODEL", requires = "attempts")]
    pub judge: Option<String>,
    /// Stop after this many replies of the model
    #[arg(long, value_name = "N")]
    pub max_turns: Option<NonZeroU32>,
    /// Stop once the run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<f64>,
    /// Stop once the run has used this many tokens, cached ones included
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// How to answer dialogs [default: ask on a terminal, else deny]
    #[arg(long, value_name = "POLICY")]
    pub on_ask: Option<OnAsk>,
    /// End in JSON that fits this JSON Schema, or fail. Only that JSON goes to stdout
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    /// Print the session's id and return at once; `agentctl wait` gives the outcome
    #[arg(long, conflicts_with_all = ["no_session", "json"])]
    pub detach: bool,
    /// Print every event as a line of JSON, in place of text and progress
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct WaitArguments {
    /// A path, an id, the start of an id, a name, or `.` for this folder's latest
    #[arg(default_value = ".")]
    pub session: String,
    /// Give up after this long, such as 90 or 10m, with exit status 3. The run goes on
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub timeout: Option<u32>,
    /// Print the run's end as JSON, with its outcome, text and cost
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct AttachArguments {
    /// A path, an id, the start of an id, a name, or `.` for this folder's latest
    #[arg(default_value = ".")]
    pub session: String,
    /// Print the snapshot and every event as lines of JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct StatusArguments {
    /// Go on to print each change
    #[arg(long)]
    pub watch: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum DaemonCommand {
    /// Start the shared daemon unless it is running
    Start,
    /// Hand its work over to the installed agentd, between turns
    Restart {
        /// Print the new daemon as JSON
        #[arg(long)]
        json: bool,
    },
    /// Abort its runs, save its sessions and wait for it to end
    Stop {
        /// Do not ask, even if something is working
        #[arg(short, long)]
        yes: bool,
    },
    /// Print the end of its log
    Logs {
        /// How many lines
        #[arg(short = 'n', long, default_value_t = 200)]
        lines: usize,
    },
}

#[derive(Args)]
pub struct DemoArguments {
    /// Play scripted replies even if a model is configured
    #[arg(long)]
    pub scripted: bool,
    /// How to answer the confirmation [default: ask on a terminal, else allow]
    #[arg(long, value_name = "POLICY")]
    pub on_ask: Option<OnAsk>,
}
