//! Gives each command and each file of a call its verdict. Opens no dialog, and knows no session.

mod commands;
mod files;
mod web;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Reach;
use agentd_platform::resolve;
use agentd_protocol::{
    Mode,
    Permission::{self, Allow, Ask, Deny},
    Point,
};
use agentd_shell::{How, Place, Step};
use agentd_web::Visit;
use agentd_workspace::{Ledger, Loss};

use super::{
    Footprint,
    grants::{DESTROY, Grant},
    leaving::Leaving,
};
use crate::{
    modes::{Changes, Definition},
    permissions::{Places, Rules},
    sandbox::Sandbox,
};

const MAX_SUBJECT_CHARS: usize = 200;

pub struct Judge {
    pub rules: Rules,
    pub places: Places,
    pub sandbox: Sandbox,
    /// The user's own rules. A command that they allow and that needs the outside runs there.
    pub leaving_rules: Rules,
    /// Whether the project's check would run a stranger's code with no sandbox around it.
    pub distrusts_check: bool,
    pub ledger: Arc<Ledger>,
}

#[derive(Clone)]
pub enum Subject {
    Command {
        line: String,
        is_check: bool,
    },
    Files(Vec<FileSubject>),
    Visit(Visit),
    /// With a `provider`, the search is that of the model's own.
    Search {
        provider: Option<String>,
    },
    Other {
        changes: bool,
        names: Vec<PathBuf>,
    },
}

#[derive(Clone)]
pub struct FileSubject {
    /// The path as the call wrote it.
    pub named: PathBuf,
    pub real: PathBuf,
    pub is_written: bool,
    /// The tool whose work the call does on this file, if that is another.
    pub judged_as: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub judged: Vec<Judged>,
    /// `None` if it is no command in a sandbox that can be left.
    pub leaving: Option<Leaving>,
    pub reach: Reach,
    /// It counts as only reading, as long as git does not run the repository's file monitor.
    pub stills_git: bool,
}

#[derive(Clone)]
pub(super) struct Judged {
    pub point: Point,
    pub grant: Grant,
    /// Whether a rule, a risk or the mode had a say.
    pub is_notable: bool,
    /// It is a file tool's way out of the sandbox, or a way to a private address. No policy may open those.
    pub needs_person: bool,
    /// It asks only because it deletes these.
    pub deletes: Vec<PathBuf>,
}

/// A verdict with its reason. `None` where nothing speaks for or against.
type Opinion = Option<(Permission, String)>;

/// One call being judged.
struct Hearing<'a> {
    judge: &'a Judge,
    tool: &'a str,
    /// Whether the call is only about the files that it names.
    is_file_tool: bool,
    /// Whether the file in hand is edited. An edit shows what it replaces, and so reads the file too.
    is_edit: bool,
    mode: Definition,
    judged: Vec<Judged>,
    leaving: Option<Leaving>,
}

impl Judge {
    pub(super) fn judge(&self, tool: &str, subject: &Subject, mode: Mode) -> Findings {
        let mut findings = Findings::default();
        let mut hearing = self.hearing(tool, mode);
        hearing.is_file_tool = matches!(subject, Subject::Files(_));
        match subject {
            _ if self.rules.bans(tool) => {
                hearing.add(tool, tool, hearing.baseline(tool), false);
            }
            // Any tool that runs a command would otherwise be a way round the rules for `bash`.
            Subject::Command { .. } if self.rules.bans("bash") => {
                hearing.add(tool, tool, hearing.baseline("bash"), false);
            }
            Subject::Command { line, is_check } => {
                let steps = self.examine(line);
                hearing.line(line, &steps);
                if *is_check && self.distrusts_check {
                    let why =
                        "runs the code of a project that is not trusted, and there is no sandbox";
                    hearing.add("bash", line, Some((Ask, why.into())), false);
                }
                findings.reach = Footprint::reach(&steps);
                findings.stills_git = steps.iter().any(|step| step.has_file_monitor);
            }
            Subject::Files(files) => {
                for file in files {
                    hearing.named_file(file);
                }
            }
            Subject::Visit(visit) => hearing.visit(visit),
            Subject::Search { provider } => hearing.search(provider.as_deref()),
            Subject::Other { changes, names } => {
                let opinion = if *changes { hearing.on_change() } else { None };
                hearing.add(tool, tool, strictest([opinion, hearing.baseline(tool)]), false);
                for named in names.iter().map(|name| self.places.cwd.join(name)) {
                    hearing.file(&named, &resolve(&named), How::Names, None);
                }
            }
        }
        Findings {
            judged: hearing.judged,
            leaving: hearing.leaving.map(Leaving::finish),
            ..findings
        }
    }

    pub(super) fn examine(&self, line: &str) -> Vec<Step> {
        let Places { cwd, project, home, temp, .. } = &self.places;
        let recorded_checkouts =
            &|git_folder: &Path, tree: &Path| self.ledger.recorded_checkouts(git_folder, tree).ok();
        let place = Place { cwd, project, home: home.as_deref(), temp, recorded_checkouts };
        agentd_shell::examine(line, &place)
    }

    pub(super) fn losses(&self, losses: &[Loss], mode: Mode) -> Findings {
        let mut hearing = self.hearing(DESTROY, mode);
        for loss in losses {
            hearing.loss(loss, None);
        }
        Findings { judged: hearing.judged, ..Findings::default() }
    }

    /// Whether a tool may show a file that it came upon, and that its call did not name.
    pub fn may_show(&self, path: &Path, mode: Mode) -> bool {
        let mut hearing = self.hearing("read", mode);
        hearing.is_file_tool = true;
        hearing.file(path, &resolve(path), How::Reads, None);
        hearing.judged.iter().all(|judged| judged.point.verdict == Allow)
    }

    /// For a call that took too long to judge.
    pub(super) fn give_up(&self, tool: &str, subject: &Subject, mode: Mode) -> Findings {
        let mut hearing = self.hearing(tool, mode);
        let text = match subject {
            Subject::Command { line, .. } => line.clone(),
            Subject::Files(files) => {
                let paths: Vec<_> = files.iter().map(|file| file.real.to_string_lossy()).collect();
                paths.join(" ")
            }
            Subject::Visit(_) | Subject::Search { .. } | Subject::Other { .. } => tool.into(),
        };
        let opinion = strictest([
            Some((Ask, "could not be checked in time".into())),
            hearing.on_change(),
            hearing.baseline(tool),
        ]);
        let is_on_web = matches!(subject, Subject::Visit(_) | Subject::Search { .. });
        hearing.add(tool, &text, opinion, is_on_web || self.rules.may_deny(|_| true));
        Findings { judged: hearing.judged, ..Findings::default() }
    }

    /// A cache that someone has committed is part of their work.
    fn is_disposable(&self, real: &Path) -> bool {
        self.places.is_cache(real) && !self.ledger.has_tracked(real)
    }

    fn hearing<'a>(&'a self, tool: &'a str, mode: Mode) -> Hearing<'a> {
        Hearing {
            judge: self,
            tool,
            is_file_tool: false,
            is_edit: false,
            mode: Definition::of(mode),
            judged: Vec::new(),
            leaving: None,
        }
    }
}

impl Hearing<'_> {
    fn baseline(&self, tool: &str) -> Opinion {
        self.baseline_of_any(&[tool])
    }

    /// For a call that counts as one of each of these tools.
    fn baseline_of_any(&self, tools: &[&str]) -> Opinion {
        self.judge
            .rules
            .for_tools(tools)
            .filter(|(verdict, _)| *verdict != Allow)
            .map(|(verdict, rule)| by_rule(verdict, &rule.text))
    }

    fn on_change(&self) -> Opinion {
        let mode = self.mode.mode;
        match self.mode.changes {
            Changes::Gated => None,
            Changes::Confirmed => {
                Some((Ask, format!("may be a change, which {mode} mode confirms")))
            }
            Changes::Never => Some((Deny, format!("may be a change, and {mode} mode only reads"))),
        }
    }

    /// Where nobody is asked, a question lets the call through, unless that could get round a deny rule.
    fn add(
        &mut self,
        tool: &str,
        subject: &str,
        opinion: Opinion,
        could_be_denied: bool,
    ) -> Option<&mut Judged> {
        let is_notable = opinion.is_some();
        let (verdict, reason) = match opinion.unwrap_or((Allow, "is ordinary work".into())) {
            (Ask, why) if !self.mode.asks && could_be_denied => {
                (Deny, format!("{why}, and {} mode cannot ask", self.mode.mode))
            }
            (Ask, why) if !self.mode.asks => {
                (Allow, format!("{why}, but {} mode does not ask", self.mode.mode))
            }
            opinion => opinion,
        };
        let grant = Grant::exact(tool, subject);
        let shown =
            Path::new(subject).strip_prefix(&self.judge.places.cwd).ok().and_then(Path::to_str);
        let point = Point {
            verdict,
            subject: brief(
                shown.filter(|shown| tool != "bash" && !shown.is_empty()).unwrap_or(subject),
            ),
            reason,
        };
        let is_same = |known: &Judged| known.grant.tool == tool && known.grant.subject == subject;
        // With `deletes`, what is known may be lifted, and this one with it.
        if self
            .judged
            .iter()
            .any(|it| is_same(it) && it.point.verdict >= verdict && it.deletes.is_empty())
        {
            return None;
        }
        self.judged.push(Judged {
            point,
            grant,
            is_notable,
            needs_person: false,
            deletes: Vec::new(),
        });
        self.judged.last_mut()
    }
}

fn by_rule(verdict: Permission, rule: &str) -> (Permission, String) {
    let does = match verdict {
        Allow => "is allowed",
        Ask => "needs approval",
        Deny => "is forbidden",
    };
    (verdict, format!("{does} by the rule {rule}"))
}

/// Of equals, the first.
fn strictest<const N: usize>(opinions: [Opinion; N]) -> Opinion {
    opinions.into_iter().flatten().rev().max_by_key(|(verdict, _)| *verdict)
}

/// On one line, and short enough for a title. The dialog's message has the whole of it.
pub(super) fn brief(text: &str) -> String {
    let mut short: String = text
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1)
        .take(MAX_SUBJECT_CHARS + 1)
        .collect();
    if short.chars().count() > MAX_SUBJECT_CHARS {
        short.pop();
        short.push('…');
    }
    short
}
