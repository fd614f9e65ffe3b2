//! The `web` group: `web_fetch` and `web_search`. It knows no rule and no dialog, and asks a
//! [`VisitGate`] before each step that the call itself did not show.

mod addresses;
mod download;
mod fetch;
mod host_pattern;
pub mod markdown;
mod network;
mod page;
mod provider;
mod search;
mod services;
mod site;
mod untrusted;

use std::sync::Arc;

use agentd_agent::SelectionSlot;
use agentd_secrets::Secrets;
use agentd_tools::Group;

pub use self::{
    addresses::private_range,
    download::{Visit, VisitGate},
    fetch::NAME as FETCH,
    host_pattern::HostPattern,
    network::Network,
    search::NAME as SEARCH,
    services::SearchSettings,
    site::Site,
};

/// `selection` is the session's model, whose provider searches where no `service` is configured.
pub fn group(
    network: Network,
    gate: Arc<dyn VisitGate>,
    secrets: Secrets,
    service: Option<SearchSettings>,
    selection: SelectionSlot,
) -> Group {
    let fetch = fetch::Fetch::new(network.clone(), gate, secrets);
    let search = search::Search { network, service, selection };
    Group {
        name: "web",
        summary: "fetch pages, search",
        tools: vec![Arc::new(fetch), Arc::new(search)],
    }
}
