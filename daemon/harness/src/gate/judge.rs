//! Gives each command and each file of a call its verdict. Opens no dialog, and knows no session.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Reach;
use agentd_platform::{Policy, resolve};
use agentd_protocol::{
    Mode,
    Permission::{self, Allow, Ask, Deny},
    Point,
};
use agentd_shell::{Fit, How, Nature, Place, Risk, Step, Touch};
use agentd_workspace::{Loss, Settings, Target, losses};

use super::{
    Footprint,
    deleting::at_stake,
    footprint::{targets_by_step, without_following},
    grants::{DESTROY, Grant, Prefix},
    leaving::Leaving,
};
use crate::{
    modes::{Changes, Definition},
    permissions::{
        Places, Rules,
        places::{self, OUTSIDE},
        rules::About,
    },
    sandbox::Sandbox,
};

const MAX_SUBJECT_CHARS: usize = 200;
const WITHHELD: &str = "is outside the sandbox";
const OUR_CONFIGURATION: &str = "is this agent's own configuration";

pub struct Judge {
    pub rules: Rules,
    pub places: Places,
    pub sandbox: Sandbox,
    /// The user's own rules. A command that they allow and that needs the outside runs there.
    pub leaving_rules: Rules,
    /// Whether the project's check would run a stranger's code with no sandbox around it.
    pub distrusts_check: bool,
    /// The ledger's limits, if it saves files at all.
    pub saving: Option<Settings>,
}

#[derive(Clone)]
pub enum Subject {
    Command { line: String, is_check: bool },
    File { named: PathBuf, real: PathBuf, is_written: bool },
    Other { changes: bool, names: Vec<PathBuf> },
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
    /// It is a file tool's way out of the sandbox, which no policy may open.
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
    /// Whether the call is about one file, which it names.
    is_file_tool: bool,
    mode: Definition,
    judged: Vec<Judged>,
    leaving: Option<Leaving>,
}

impl Judge {
    pub(super) fn judge(&self, tool: &str, subject: &Subject, mode: Mode) -> Findings {
        let mut findings = Findings::default();
        let mut hearing = self.hearing(tool, mode);
        hearing.is_file_tool = matches!(subject, Subject::File { .. });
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
            Subject::File { named, real, is_written } => {
                let how = if *is_written { How::Writes } else { How::Reads };
                let named =
                    if named.starts_with("~") { real.clone() } else { self.places.cwd.join(named) };
                hearing.file(&named, real, how, hearing.baseline(tool));
                if *is_written {
                    hearing.targets(&[Target::file(real.clone())], None);
                }
            }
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
        agentd_shell::examine(line, &Place { cwd, project, home: home.as_deref(), temp })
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
            Subject::File { real, .. } => real.display().to_string(),
            Subject::Other { .. } => tool.into(),
        };
        let opinion = strictest([
            Some((Ask, "could not be checked in time".into())),
            hearing.on_change(),
            hearing.baseline(tool),
        ]);
        hearing.add(tool, &text, opinion, self.rules.may_deny(|_| true));
        Findings { judged: hearing.judged, ..Findings::default() }
    }

    fn hearing<'a>(&'a self, tool: &'a str, mode: Mode) -> Hearing<'a> {
        Hearing {
            judge: self,
            tool,
            is_file_tool: false,
            mode: Definition::of(mode),
            judged: Vec::new(),
            leaving: None,
        }
    }
}

impl<'a> Hearing<'a> {
    fn line(&mut self, line: &str, steps: &[Step]) {
        if self.judge.sandbox.working.is_some() && self.mode.changes != Changes::Never {
            self.leaving = Some(Leaving::new(line));
        }
        for (index, (step, targets)) in steps.iter().zip(targets_by_step(steps)).enumerate() {
            self.step(line, step, &steps[..index]);
            self.targets(&targets, self.judge.rules.permit(step));
        }
    }

    fn step(&mut self, line: &str, step: &Step, earlier: &[Step]) {
        let Judge { rules, places, .. } = self.judge;
        let is_whole =
            !step.words.is_empty() && step.words.iter().all(|word| word.known().is_some());
        let elsewhere = step
            .cwd
            .as_ref()
            .filter(|&cwd| *cwd != places.cwd)
            .map(|cwd| format!(" (in {})", cwd.display()));
        // What is not known in full can be recognised again only by the whole line.
        let subject = if is_whole && step.cwd.is_some() && !step.is_disguised {
            step.text() + &elsewhere.unwrap_or_default()
        } else {
            line.into()
        };
        if !step.words.is_empty() || step.doubt.is_some() {
            self.program(step, earlier, &subject);
        }
        // Where commands need a rule, a redirect needs what the `write` tool needs.
        let is_guarded = step.words.is_empty()
            && rules.for_tool(self.tool).is_some_and(|(verdict, _)| verdict != Allow);
        for Touch { path, is_glob, how } in &step.touches {
            let Some(path) = path else {
                let could_be_denied = rules
                    .may_deny(|about| matches!(about, About::Files { writes: true, .. }))
                    || step.doubt.is_some();
                let is_free = rules.strictest_first().any(|(verdict, rule)| {
                    verdict == Allow && rule.covers("/".as_ref(), true, places)
                });
                let doubt = (!is_free || could_be_denied)
                    .then(|| (Ask, "writes to a place that is known only when it runs".into()));
                self.add("bash", line, strictest([self.on_change(), doubt]), could_be_denied);
                continue;
            };
            let found = if *is_glob { places::matches(path) } else { Vec::new() };
            for named in found.iter().chain([path]).filter(|named| !Places::is_device(named)) {
                let real =
                    if *how == How::Replaces { without_following(named) } else { resolve(named) };
                let baseline =
                    if is_guarded && *how == How::Writes { self.baseline("write") } else { None };
                let before = self.judged.len();
                if !Places::is_device(&real) {
                    self.file(named, &real, *how, baseline);
                }
                // The folder's name would not say which command of the line is meant.
                if real == places.cwd && !step.words.is_empty() {
                    for judged in &mut self.judged[before..] {
                        judged.point.subject = brief(&step.text());
                    }
                }
            }
        }
    }

    /// The command itself, apart from its files.
    fn program(&mut self, step: &Step, earlier: &[Step], subject: &str) {
        let Judge { places, leaving_rules, .. } = self.judge;
        let (mut opinion, could_be_denied) = self.command(step, &step.risks);
        let mut deletes = Vec::new();
        if !step.risks.is_empty()
            && let Some(paths) = at_stake(step, earlier, places)
        {
            let (without_risks, _) = self.command(step, &[]);
            let is_only_risk = without_risks.as_ref().is_none_or(|(verdict, _)| *verdict == Allow);
            if paths.is_empty() {
                opinion = without_risks
                    .or(Some((Allow, "deletes only caches, or what its line makes".into())));
            } else if is_only_risk {
                deletes = paths;
            }
        }
        let asked =
            opinion.as_ref().filter(|(verdict, _)| *verdict == Ask).map(|(_, why)| why.clone());
        // In another folder the same words may mean another repository, with hooks of its own.
        let is_here =
            step.cwd.as_ref().is_some_and(|cwd| [&places.cwd, &places.project].contains(&cwd));
        let widened = |more: Option<String>| {
            let mut reasons: Vec<_> =
                step.risks.iter().map(|&risk| risk.to_owned()).chain(more).collect();
            reasons.sort();
            reasons.dedup();
            let words = if is_here { step.prefix() } else { None };
            let wider = words.map(|words| Prefix { words, command: step.text(), reasons });
            Grant { wider, ..Grant::exact("bash", subject) }
        };
        if let Some(leaving) = &mut self.leaving {
            leaving.add(step, widened(None), is_here && leaving_rules.permit(step).is_some());
            if step.needs_outside && (asked.is_some() || !step.risks.is_empty()) {
                leaving.needed_by.get_or_insert_with(|| step.text());
            }
        }
        let grant = widened(asked);
        if let Some(judged) = self.add("bash", subject, opinion, could_be_denied) {
            judged.grant = grant;
            judged.deletes = deletes;
        }
    }

    /// `permit` is the rule that allows the very command, if there is one.
    fn targets(&mut self, targets: &[Target], permit: Option<&str>) {
        let Some(settings) = &self.judge.saving else { return };
        for loss in losses(targets, settings) {
            self.loss(&loss, permit);
        }
    }

    fn loss(&mut self, Loss { path, why }: &Loss, permit: Option<&str>) {
        if self.judge.places.is_cache(path) {
            return;
        }
        let opinion = match permit {
            Some(rule) => by_rule(Allow, rule),
            None => (Ask, format!("cannot be saved first, so undo will not bring it back: {why}")),
        };
        if let Some(judged) = self.add(DESTROY, &path.display().to_string(), Some(opinion), false) {
            judged.deletes = vec![path.clone()];
        }
    }

    /// Also says whether it might be what a deny rule names.
    fn command(&self, step: &Step, risks: &[Risk]) -> (Opinion, bool) {
        let rules = &self.judge.rules;
        let patterns = || {
            rules.strictest_first().filter_map(|(verdict, rule)| match &rule.about {
                About::Command(pattern) => Some((verdict, rule, pattern)),
                About::Tool | About::Files { .. } => None,
            })
        };
        let caught = |fit| {
            patterns()
                .find(|(verdict, _, pattern)| *verdict != Allow && pattern.catches(step) == fit)
        };
        let certain = caught(Fit::Yes);
        let possible = caught(Fit::Perhaps);
        let permit = rules.permit(step);
        let risk = risks.first().or(step.doubt.as_ref()).map(|risk| (Ask, (*risk).to_owned()));
        let otherwise = match permit {
            Some(rule) => Some(by_rule(Allow, rule)),
            None if step.nature == Nature::Transparent && step.doubt.is_none() => risk,
            None => strictest([risk, strictest([self.baseline(self.tool), self.baseline("bash")])]),
        };
        let changes = match (self.mode.changes, step.nature) {
            (_, Nature::Transparent | Nature::Reads)
                if step.risks.is_empty() && step.doubt.is_none() =>
            {
                false
            }
            (Changes::Never, Nature::Unknown) => {
                self.judge.sandbox.reading.is_none()
                    || !step.risks.is_empty()
                    || step.doubt.is_some()
            }
            _ => true,
        };
        let opinions = [
            certain.map(|(verdict, rule, _)| by_rule(verdict, &rule.text)),
            possible
                .map(|(_, rule, _)| (Ask, format!("may turn out to fit the rule {}", rule.text))),
            otherwise,
            if changes { self.on_change() } else { None },
        ];
        let is_unreadable = step.doubt.is_some()
            && step.words.first().is_none_or(|name| {
                name.known().is_none() || step.nature == Nature::Unknown && permit.is_none()
            });
        let could_be_denied = possible.is_some_and(|(verdict, ..)| verdict == Deny)
            || is_unreadable && rules.may_deny(|about| !matches!(about, About::Tool));
        (strictest(opinions), could_be_denied)
    }

    /// `named` is the path as it was written, which may say more than where it leads.
    fn file(&mut self, named: &Path, real: &Path, how: How, baseline: Opinion) {
        let Judge { rules, places, .. } = self.judge;
        let is_written = matches!(how, How::Writes | How::Replaces);
        let is_file_tool = self.is_file_tool;
        if how == How::Names && real.symlink_metadata().is_err() {
            return;
        }
        let as_named = named
            .parent()
            .zip(named.file_name())
            .map_or(real.into(), |(folder, name)| resolve(folder).join(name));
        let either = |holds: &dyn Fn(&Path) -> bool| holds(real) || holds(&as_named);
        // An edit shows what it replaces, and so reads the file too.
        let is_shown = !is_written || self.tool == "edit";
        let rule = rules.strictest_first().find(|(verdict, rule)| match verdict {
            Allow => rule.covers(real, is_written, places),
            Ask | Deny => either(&|path| {
                rule.covers(path, is_written, places)
                    || is_shown && rule.covers(path, false, places)
            }),
        });
        let is_ours = is_written && either(&|path| places.is_our_configuration(path));
        let is_secret = || (is_shown || real.exists()) && either(&|path| places.is_secret(path));
        let policy = self.policy();
        let is_opened = policy.as_ref().is_some_and(|policy| policy.may_write(real));
        let objection = if is_ours {
            Some(OUR_CONFIGURATION)
        } else {
            let to_writing =
                if is_written { places.objection(named, real, is_opened) } else { None };
            to_writing.or_else(|| is_secret().then_some("may hold secrets"))
        };
        let own = objection.map(|why| (Ask, why.to_owned()));
        // A tool of an extension's or a server's is in no sandbox.
        let is_bound = is_file_tool || self.leaving.is_some();
        let is_withheld = is_bound
            && policy.is_some_and(|policy| {
                is_written && !is_opened || is_shown && !policy.may_read(real) && real.exists()
            });
        let is_left_to_sandbox = !is_file_tool
            && self.mode.changes == Changes::Never
            && self.judge.sandbox.reading.is_some()
            && real.starts_with(&places.temp)
            && !real.starts_with(&places.project);
        let opinion = strictest([
            match rule {
                // A rule for a whole folder is not meant to open the secrets and the settings in it.
                Some((Allow, rule))
                    if !rule.names(real) && objection.is_some_and(|why| why != OUTSIDE) =>
                {
                    own
                }
                Some((verdict, rule)) => Some(by_rule(verdict, &rule.text)),
                None => strictest([own, baseline]),
            },
            if is_written && !is_left_to_sandbox { self.on_change() } else { None },
            is_withheld.then(|| (Ask, WITHHELD.into())),
        ]);
        let opinion = match opinion {
            Some((Ask, why)) if is_withheld && is_file_tool && why != WITHHELD => {
                Some((Ask, format!("{why}, and {WITHHELD}")))
            }
            opinion => opinion,
        };
        if let (Some(leaving), true) = (&mut self.leaving, is_withheld) {
            leaving.need_for_file();
        }
        if opinion.is_none() && !is_file_tool {
            return;
        }
        let needs_person = is_withheld && is_file_tool;
        let tool = if is_written { "write" } else { "read" };
        if let Some(judged) =
            self.add(tool, &real.display().to_string(), opinion, is_ours || needs_person)
        {
            judged.needs_person = needs_person;
        }
    }

    /// That of the sandbox for working, if there is one.
    fn policy(&self) -> Option<Arc<Policy>> {
        self.judge.sandbox.working.as_ref().map(|working| working.policy())
    }

    fn baseline(&self, tool: &str) -> Opinion {
        self.judge
            .rules
            .for_tool(tool)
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
