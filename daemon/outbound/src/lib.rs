//! What the daemon tells other services when the user has asked for it: notifications and traces.
//!
//! Nothing here makes a run wait. It knows no session's task and reads no configuration file.

pub mod notify;
mod poster;
pub mod traces;

pub use self::poster::Poster;

type Env = std::sync::Arc<std::collections::BTreeMap<String, String>>;

/// The word that the protocol has for one of its enums' values.
fn word(value: &impl serde::Serialize) -> String {
    agentd_protocol::json::to_value(value).as_str().unwrap_or_default().into()
}
