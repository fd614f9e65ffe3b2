//! Deciding whether a project's own configuration may be loaded.

use agentd_agent::Host;
use agentd_config::Undecided;
use agentd_platform::blocking;
use agentd_protocol::*;

use crate::session::Session;

/// Asks the session's hooks, and then a person if `can_reach_person`. Says whether the project may
/// have become trusted.
pub async fn decide(
    session: &Session,
    undecided: Undecided,
    can_reach_person: bool,
) -> Result<bool, Error> {
    let mut decision = session.handle.ask_hooks_for_trust(&undecided.folder).await;
    if decision.trusted.is_none()
        && can_reach_person
        && let Resolution::Answered { answer: Answer { option_id: Some(id), automatic: false, .. } } =
            session.handle.ask(question(&undecided)).await?
    {
        decision = TrustDecision { trusted: Some(id != "distrust"), remember: id != "trust_once" };
    }
    let TrustDecision { trusted, remember } = decision;
    if trusted.is_some() && remember {
        let services = session.services.clone();
        blocking(move || services.set_trust(&undecided.folder, trusted)).await?;
    } else if trusted.is_some() {
        session.handle.change_options(move |options| options.trust = trusted).await?;
    }
    Ok(trusted != Some(false))
}

/// Its option ids are not those of a permission, so that nothing which grants those can grant this.
fn question(Undecided { folder, contents }: &Undecided) -> Question {
    let names = contents
        .iter()
        .map(|path| format!("\n  {}", path.strip_prefix(folder).unwrap_or(path).display()));
    let risk = "Its own configuration can change the agent's instructions and permissions, and run commands:";
    Question {
        kind: DialogKind::Select,
        title: format!("Trust {}?", folder.display()),
        message: Some([risk.into()].into_iter().chain(names).collect()),
        options: vec![
            DialogOption::new("trust", "Trust it"),
            DialogOption::new("trust_once", "For this session only"),
            DialogOption::new("distrust", "Never load it"),
        ],
        ..Question::default()
    }
}
