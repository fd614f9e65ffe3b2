//! The providers and models that need no configuration. The data is in this crate's `catalog/`.

use std::sync::LazyLock;

use agentd_protocol::text::wildcard;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// In the order in which they are tried when no model is chosen.
pub(super) static VENDORS: LazyLock<IndexMap<&str, Vendor>> =
    LazyLock::new(|| parse(include_str!("../../catalog/vendors.json")));
pub(super) static FIGURES: LazyLock<Figures> =
    LazyLock::new(|| parse(include_str!("../../catalog/models.json")));

/// A model's fields stay text until that model is used.
type Fields = IndexMap<&'static str, &'static RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Vendor {
    pub base_url: &'static str,
    pub api: Option<&'static str>,
    /// A vendor with none is a server of the user's own.
    #[serde(default)]
    pub key_variables: Vec<&'static str>,
    pub default_model: Option<&'static str>,
    /// What models have in common whether they are listed or not, by patterns for their ids.
    families: Fields,
}

#[derive(Deserialize)]
pub(super) struct Figures {
    pub source: &'static str,
    pub date: &'static str,
    providers: IndexMap<&'static str, Fields>,
}

impl Vendor {
    /// The vendor whose own address this is. Only there does its key go without being asked for.
    pub fn at(base_url: &str) -> Option<&'static Self> {
        let origin = |url: &str| Some(reqwest::Url::parse(url.trim()).ok()?.origin());
        let wanted = origin(base_url)?;
        let mut hosted = VENDORS.values().filter(|vendor| !vendor.key_variables.is_empty());
        hosted.find(|vendor| origin(vendor.base_url).as_ref() == Some(&wanted))
    }

    /// From the most general to the most specific.
    pub fn families_of(&self, id: &str) -> impl Iterator<Item = Value> {
        let has = move |patterns: &str| patterns.split('|').any(|pattern| wildcard(pattern, id));
        self.families.iter().filter(move |(patterns, _)| has(patterns)).map(|(_, f)| parse(f.get()))
    }
}

impl Figures {
    pub fn ids(&self, provider: &str) -> impl Iterator<Item = &'static str> + use<'_> {
        self.providers.get(provider).into_iter().flat_map(|models| models.keys().copied())
    }

    pub fn of(&self, provider: &str, id: &str) -> Option<Value> {
        self.providers.get(provider)?.get(id).map(|fields| parse(fields.get()))
    }
}

fn parse<T: Deserialize<'static>>(json: &'static str) -> T {
    serde_json::from_str(json).expect("a test reads all of the built-in catalog")
}
