//! The providers and models that need no configuration. The data is in this crate's `catalog/`.

use std::{collections::HashMap, sync::LazyLock};

use agentd_logins::Cloud;
use agentd_protocol::text::wildcard;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use url::{Origin, Url};

/// In the order in which they are tried when no model is chosen.
pub(super) static VENDORS: LazyLock<IndexMap<&str, Vendor>> =
    LazyLock::new(|| parse(include_str!("../../catalog/vendors.json")));
pub(super) static FIGURES: LazyLock<Figures> =
    LazyLock::new(|| parse(include_str!("../../catalog/models.json")));

static RESOLD: LazyLock<IndexMap<&str, Vec<String>>> =
    LazyLock::new(|| VENDORS.iter().map(|(name, vendor)| (*name, vendor.resold_ids())).collect());

/// The vendors that take a key, by their addresses. Of two at one address, it has the first.
static HOSTED: LazyLock<HashMap<Origin, &Vendor>> = LazyLock::new(|| {
    let hosted = VENDORS.values().rev().filter(|vendor| !vendor.key_variables.is_empty());
    hosted.filter_map(|vendor| Some((origin(vendor.base_url?)?, vendor))).collect()
});

/// A model's fields stay text until that model is used.
type Fields = IndexMap<&'static str, &'static RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Vendor {
    /// A cloud has none, as its address is made from variables.
    pub base_url: Option<&'static str>,
    /// Each puts another server in its place.
    #[serde(default)]
    pub base_url_variables: Vec<&'static str>,
    pub cloud: Option<Cloud>,
    /// For a cloud, by patterns for its ids: whose model each is, and what it puts ahead of the maker's id.
    #[serde(default)]
    resells: IndexMap<&'static str, (&'static str, &'static str)>,
    /// Its server is asked for the limits of a model that is not listed.
    #[serde(default)]
    pub tells_limits: bool,
    pub api: Option<&'static str>,
    /// A vendor with none is a server of the user's own.
    #[serde(default)]
    pub key_variables: Vec<&'static str>,
    /// One of those whose value goes as a bearer token, whatever the API. Another server gets it first.
    pub bearer_variable: Option<&'static str>,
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
        HOSTED.get(&origin(base_url)?).copied()
    }

    /// For a cloud's model: its maker's name, and its id there.
    pub fn original<'a>(&self, id: &'a str) -> Option<(&'static str, &'a str)> {
        let (_, &(maker, prefix)) =
            self.resells.iter().find(|(pattern, _)| wildcard(pattern, id))?;
        let (_, own) = id.split_once(prefix)?;
        Some((maker, own.split('@').next().unwrap_or(own)))
    }

    /// A cloud's ids for its makers' listed models.
    fn resold_ids(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for (pattern, (maker, prefix)) in &self.resells {
            let named = FIGURES.ids(maker).map(|id| format!("{prefix}{id}"));
            ids.extend(named.filter(|id| wildcard(pattern, id)));
        }
        ids
    }

    /// From the most general to the most specific.
    pub fn families_of(&self, id: &str) -> impl Iterator<Item = Value> {
        let has = move |patterns: &str| patterns.split('|').any(|pattern| wildcard(pattern, id));
        self.families.iter().filter(move |(patterns, _)| has(patterns)).map(|(_, f)| parse(f.get()))
    }
}

impl Figures {
    fn ids(&self, provider: &str) -> impl Iterator<Item = &'static str> + use<'_> {
        self.providers.get(provider).into_iter().flat_map(|models| models.keys().copied())
    }

    pub fn of(&self, provider: &str, id: &str) -> Option<Value> {
        self.providers.get(provider)?.get(id).map(|fields| parse(fields.get()))
    }
}

/// Those that a built-in provider lists.
pub(super) fn ids_of(provider: &str) -> impl Iterator<Item = &'static str> + use<> {
    let is_cloud = VENDORS.get(provider).is_some_and(|vendor| vendor.cloud.is_some());
    let resold = if is_cloud { &RESOLD[provider][..] } else { &[] };
    FIGURES.ids(provider).chain(resold.iter().map(String::as_str))
}

/// Whether it is a built-in model that is too new for the price list.
pub(super) fn lacks_price(provider: &str, id: &str) -> bool {
    let original = VENDORS.get(provider).and_then(|vendor| vendor.original(id));
    let (maker, id) = original.unwrap_or((provider, id));
    FIGURES.of(maker, id).is_some_and(|figures| figures["cost"].is_null())
}

pub(super) fn origin(address: &str) -> Option<Origin> {
    Some(Url::parse(address.trim()).ok()?.origin())
}

fn parse<T: Deserialize<'static>>(json: &'static str) -> T {
    serde_json::from_str(json).expect("a test reads all of the built-in catalog")
}
