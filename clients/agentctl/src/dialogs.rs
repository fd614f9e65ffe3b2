//! Answering dialogs: by a policy, or from lines that a person types.

use std::{
    collections::VecDeque,
    io,
    time::{Duration, Instant},
};

use agentd_cli::far_side::agentctl;
use agentd_client::Responder;
use agentd_protocol::{Answer, Dialog, DialogKind, Question, Resolution};

use crate::{
    flags::OnAsk,
    render::Renderer,
    show::{Style, events},
    terminal,
};

/// For this long after a dialog was closed elsewhere, a line was probably still meant for it.
pub const STALE: Duration = Duration::from_millis(750);
/// And for this long, if it is a bare answer.
pub const LATE: Duration = Duration::from_secs(5);

pub struct Dialogs {
    /// With none, a person answers.
    policy: Option<OnAsk>,
    /// The id of the prompt whose dialogs the policy answers.
    pub own_prompt: Option<String>,
    /// The first is the one on the screen.
    open: VecDeque<(Dialog, Responder)>,
    /// The lines typed so far for an `editor` dialog.
    draft: Vec<String>,
    closed_elsewhere: Option<Instant>,
}

impl Dialogs {
    pub fn new(policy: Option<OnAsk>) -> Self {
        Self {
            policy,
            own_prompt: None,
            open: VecDeque::new(),
            draft: Vec::new(),
            closed_elsewhere: None,
        }
    }

    /// Whether a line is for [`Self::typed`]. A bare `y` is an answer even with no dialog open.
    pub fn wants(&self, line: &str) -> bool {
        let is_late = self.closed_elsewhere.is_some_and(|closed| closed.elapsed() < LATE)
            && is_bare_answer(line);
        is_late || !self.open.is_empty() && line != "/abort"
    }

    /// For when nobody can type any more.
    pub fn deny_from_now_on(&mut self, screen: &mut Renderer) -> io::Result<()> {
        self.policy.get_or_insert(OnAsk::Deny);
        std::mem::take(&mut self.open)
            .into_iter()
            .try_for_each(|(dialog, responder)| self.asked(dialog, responder, screen))
    }

    /// For when events were missed. The daemon asks again what is still open.
    pub fn forget(&mut self) {
        self.open.clear();
    }

    /// A policy answers only for our own prompt: someone else's question is theirs to decide.
    pub fn asked(
        &mut self,
        dialog: Dialog,
        responder: Responder,
        screen: &mut Renderer,
    ) -> io::Result<()> {
        let Some(policy) = self.policy else {
            // A new connection is asked again.
            if let Some(known) =
                self.open.iter_mut().find(|(known, _)| known.dialog_id == dialog.dialog_id)
            {
                known.1 = responder;
                return Ok(());
            }
            self.open.push_back((dialog, responder));
            return if self.open.len() == 1 { self.show(screen) } else { Ok(()) };
        };
        let is_ours = policy.automatic().is_some_and(|policy| {
            dialog.falls_under(policy, |id| self.own_prompt.as_ref() == Some(id))
        });
        let policy = if is_ours { policy } else { OnAsk::Wait };
        let Dialog { session_id, question, .. } = &dialog;
        present(question, screen)?;
        let report = match policy {
            OnAsk::Allow | OnAsk::Deny if !question.is_permission() => {
                "left unanswered, as only a person can answer it".into()
            }
            OnAsk::Allow => "answered by policy (--on-ask allow)".into(),
            OnAsk::Deny => "denied, as nobody is here to ask; see --on-ask".into(),
            OnAsk::Wait => format!("waiting for an answer: {} attach {session_id}", agentctl()),
        };
        if let Some(policy) = policy.automatic() {
            responder.answer(question.answer_by(policy));
        }
        screen.line(Style::Yellow, &format!("  {report}"))
    }

    pub fn closed(
        &mut self,
        id: &str,
        resolution: &Resolution,
        screen: &mut Renderer,
    ) -> io::Result<()> {
        let Some(at) = self.open.iter().position(|(dialog, _)| dialog.dialog_id == id) else {
            return Ok(());
        };
        self.open.remove(at);
        if at > 0 {
            return Ok(());
        }
        terminal::discard_typing();
        self.closed_elsewhere = Some(Instant::now());
        screen.line(Style::Yellow, &format!("  {}", how_it_closed(resolution)))?;
        self.show(screen)
    }

    /// Takes a line as the answer to the dialog on the screen.
    pub fn typed(&mut self, line: &str, screen: &mut Renderer) -> io::Result<()> {
        let is_stale = self.closed_elsewhere.take().is_some_and(|closed| closed.elapsed() < STALE);
        let shown = if is_stale { None } else { self.open.front() };
        let Some((Dialog { question, .. }, _)) = shown else {
            return screen
                .line(Style::Yellow, "  that came after its dialog had closed, and was not used");
        };
        let with_text = |text: String| {
            let text =
                if text.is_empty() { question.prefill.clone().unwrap_or_default() } else { text };
            Answer { text: Some(text), ..Answer::default() }
        };
        let answer = match question.kind {
            DialogKind::Input => with_text(line.into()),
            DialogKind::Editor if line == "." => with_text(self.draft.join("\n")),
            DialogKind::Editor => {
                self.draft.push(line.into());
                return Ok(());
            }
            DialogKind::Confirm | DialogKind::Select => match chosen(question, line) {
                Some(answer) => answer,
                None => {
                    return screen.line(
                        Style::Yellow,
                        &format!(
                            "  that is no answer; /abort stops the run\n{}",
                            instructions(question)
                        ),
                    );
                }
            },
        };
        if let Some((_, responder)) = self.open.pop_front() {
            responder.answer(answer);
        }
        self.show(screen)
    }

    fn show(&mut self, screen: &mut Renderer) -> io::Result<()> {
        self.draft.clear();
        let Some((Dialog { question, .. }, _)) = self.open.front() else { return Ok(()) };
        present(question, screen)?;
        screen.line(Style::Yellow, &instructions(question))
    }
}

pub fn how_it_closed(resolution: &Resolution) -> String {
    match resolution {
        Resolution::Answered { answer } => {
            format!("answered elsewhere: {}", answer.option_id.as_deref().unwrap_or("done"))
        }
        Resolution::TimedOut => "timed out".into(),
        Resolution::Withdrawn => "withdrawn".into(),
    }
}

pub fn is_bare_answer(line: &str) -> bool {
    matches!(line.trim(), "y" | "n" | "1" | "2" | "3" | "4")
}

fn present(question: &Question, screen: &mut Renderer) -> io::Result<()> {
    screen.rows(&events::question(question))?;
    let mut prefill = question.prefill.iter().flat_map(|text| text.split('\n'));
    prefill.try_for_each(|line| screen.line(Style::Normal, &format!("    {line}")))
}

fn instructions(question: &Question) -> String {
    match question.kind {
        DialogKind::Input => "  Type one line.".into(),
        DialogKind::Editor => {
            "  Type the text, and end it with a line that holds only a dot.".into()
        }
        DialogKind::Confirm | DialogKind::Select => {
            let options =
                (1..).zip(&question.options).map(|(n, option)| format!("  [{n}] {}", option.label));
            format!("{}  (type a number)", options.collect::<String>())
        }
    }
}

/// A number, an option's label or id, `y` or `n`. Only an option that grants nothing may have words after
/// it, for the model, so that a sentence which was meant as steering can never grant anything.
pub fn chosen(question: &Question, line: &str) -> Option<Answer> {
    let (word, rest) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
    let ids: &[&str] = match &*word.to_lowercase() {
        "y" | "yes" => &["allow", "yes", "execute"],
        "n" | "no" => &["deny", "no", "cancel"],
        "always" => &["allow_always"],
        _ => &[word],
    };
    let numbered = word.parse::<usize>().ok().and_then(|n| question.options.get(n.checked_sub(1)?));
    let labelled =
        question.options.iter().find(|option| option.label.eq_ignore_ascii_case(line.trim()));
    let rest = if labelled.is_some() { "" } else { rest };
    let option = numbered
        .or(labelled)
        .or_else(|| question.options.iter().find(|o| ids.contains(&o.id.as_str())))?;
    let text = (!rest.is_empty()).then(|| rest.trim().to_owned());
    (text.is_none() || matches!(&*option.id, "deny" | "revise" | "other")).then(|| Answer {
        option_id: Some(option.id.clone()),
        text,
        ..Answer::default()
    })
}
