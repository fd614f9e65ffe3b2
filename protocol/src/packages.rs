//! Params and results of the `packages/…` methods.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, Scope};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PackageParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// `npm:NAME[@VERSION]`, `git:HOST/REPO[@REF]`, a git URL, a packed tarball, or a path.
    pub source: String,
    /// It is for the project, and not for the home.
    #[serde(default)]
    pub local: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct FetchParams {
    #[serde(flatten)]
    pub package: PackageParams,
    /// Take the revision that is recorded for this source, if there is one.
    #[serde(default)]
    pub locked: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InstallParams {
    /// Run the package's `scripts` first.
    pub scripts: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Package {
    /// As it is written in the settings.
    pub source: String,
    /// The settings file that names it.
    pub settings: PathBuf,
    pub local: bool,
    /// Where it is. Absent if it is not installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// A commit or a version. A path, which is used where it is, has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub contents: PackageContents,
    /// After a fetch: the install scripts that it and its dependencies have. None has run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<String>,
}

/// Paths from the package's folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PackageContents {
    pub extensions: Vec<PathBuf>,
    pub skills: Vec<PathBuf>,
    pub prompts: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub profiles: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Packages {
    pub packages: Vec<Package>,
    pub findings: Vec<Finding>,
}

impl PackageContents {
    /// Each list with its name.
    #[doc(hidden)]
    pub fn kinds(&self) -> [(&'static str, &[PathBuf]); 5] {
        [
            ("extensions", &self.extensions),
            ("skills", &self.skills),
            ("prompts", &self.prompts),
            ("agents", &self.agents),
            ("profiles", &self.profiles),
        ]
    }
}
