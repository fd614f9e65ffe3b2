//! The verdicts on the hosts that a call reaches, and on its searches.

use std::net::IpAddr;

use agentd_protocol::{
    Permission::{self, Allow, Ask, Deny},
    Sandbox as Level,
};
use agentd_web::{HostPattern, Site, Visit, private_range};

use super::{Hearing, Opinion, by_rule, strictest};
use crate::gate::grants::PRIVATE;

impl Hearing<'_> {
    pub(super) fn visit(&mut self, visit: &Visit) {
        match visit {
            Visit::Host(site) => self.host(site),
            Visit::Addresses(site, addresses) => {
                for &address in addresses {
                    self.address(site, address);
                }
            }
            Visit::LocalName(site) => {
                let rule = self.rule(|_, hosts| hosts.is_exact() && hosts.covers(site));
                self.private(&site.to_string(), "a name in a private network", rule);
            }
        }
    }

    /// A service that the user has configured needs no question.
    pub(super) fn search(&mut self, provider: Option<&str>) {
        let own = provider.map(|name| {
            (Ask, format!("sends the query to the search of {name}, which charges for it"))
        });
        let opinion = strictest([self.offline(), self.rule_for_tool().or(own)]);
        self.add(self.tool, self.tool, opinion, false);
    }

    fn host(&mut self, site: &Site) {
        let subject = site.to_string();
        if let Some(refusal) = self.offline() {
            self.add(self.tool, &subject, Some(refusal), false);
        } else if let Some(range) = site.own_addresses().into_iter().find_map(private_range) {
            // A rule for many hosts is not meant to open this machine and its network.
            let rule = self.rule(|verdict, hosts| {
                hosts.covers(site) && (verdict != Allow || hosts.is_exact())
            });
            self.private(&subject, range, rule.or(self.baseline(self.tool)));
        } else {
            let rule = self.rule(|_, hosts| hosts.covers(site)).or(self.rule_for_tool());
            self.add(self.tool, &subject, rule.or(Some((Ask, "is a new host".into()))), false);
        }
    }

    /// Leave for a name is none for where it leads, which its owner may change at any moment.
    fn address(&mut self, site: &Site, address: IpAddr) {
        let subject = format!("{site} at {address}");
        let rule = self.rule(|_, hosts| hosts.names_address(site, address));
        match private_range(address) {
            Some(range) => self.private(&subject, range, rule),
            None if rule.is_some() => _ = self.add(self.tool, &subject, rule, false),
            None => {}
        }
    }

    /// Only a person or a rule opens what is not public.
    fn private(&mut self, subject: &str, what: &str, rule: Opinion) {
        let opinion = match rule {
            Some((Ask, _)) | None => (Ask, format!("is {what}")),
            Some(decided) => decided,
        };
        if let Some(judged) = self.add(PRIVATE, subject, Some(opinion), true) {
            judged.needs_person = true;
        }
    }

    fn rule(&self, applies: impl Fn(Permission, &HostPattern) -> bool) -> Opinion {
        self.judge.rules.for_hosts(applies).map(|(verdict, rule)| by_rule(verdict, &rule.text))
    }

    /// Only a rule with the tool's own name allows it, as `*` leaves the gate's questions in force.
    fn rule_for_tool(&self) -> Opinion {
        match self.judge.rules.for_tool(self.tool)? {
            (Allow, rule) if rule.text != self.tool => None,
            (verdict, rule) => Some(by_rule(verdict, &rule.text)),
        }
    }

    fn offline(&self) -> Opinion {
        (self.judge.sandbox.level == Level::Offline)
            .then(|| (Deny, "needs the network, and the sandbox is offline".into()))
    }
}
