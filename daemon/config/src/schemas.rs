//! The schemas of our files.

use agentd_harness::verify::VerifyFile;
use agentd_llm::{AuthFile, ModelsFile};
use serde_json::Value;

use crate::{keys::schema, project::TrustFile, settings::Settings};

/// By the name of the file that each describes.
pub fn schemas() -> Vec<(&'static str, Value)> {
    vec![
        ("settings", schema::<Settings>()),
        ("models", schema::<ModelsFile>()),
        ("auth", schema::<AuthFile>()),
        ("verify", schema::<VerifyFile>()),
        ("mcp", schema::<agentd_mcp::File>()),
        ("trust", schema::<TrustFile>()),
    ]
}
