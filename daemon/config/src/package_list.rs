//! The `packages` setting as it is written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a source, or an object with a `source`")]
pub(super) enum Listed {
    Whole(String),
    Part {
        source: String,
        #[serde(flatten)]
        selection: Selection,
    },
}

/// Patterns for each kind. `[]` takes none, `!pattern` and `-path` take some out, and `+path` puts one in.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// Whether a kind with no patterns is taken whole, or else left out.
    pub autoload: bool,
    pub extensions: Option<Vec<String>>,
    pub skills: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    pub agents: Option<Vec<String>>,
    pub profiles: Option<Vec<String>>,
    /// Not used.
    themes: Option<Vec<String>>,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        self.autoload && self.extensions.is_none()
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            autoload: true,
            extensions: None,
            skills: None,
            prompts: None,
            agents: None,
            profiles: None,
            themes: None,
        }
    }
}
