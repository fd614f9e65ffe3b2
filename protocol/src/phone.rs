//! Params and results for use from a phone: paired devices, and notifications.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An offer to pair one device. Whoever takes it up has full control of the daemon.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    /// The page that pairs the device which opens it. It holds the code.
    pub url: String,
    /// For typing into the page. It works once.
    pub code: String,
    /// Unix milliseconds.
    pub expires: u64,
    /// Whether `url` is meant for another machine. If not, it is on loopback.
    pub reachable: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    pub device_id: String,
    /// What the device called itself.
    pub name: String,
    /// When it was paired, in Unix milliseconds.
    pub paired: u64,
    /// When it last connected, to the minute.
    pub seen: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceList {
    /// The first paired first.
    pub devices: Vec<Device>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RevokeDeviceParams {
    /// An id, or a name that only one device has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// Every device, in place of `device`.
    #[serde(skip_serializing_if = "crate::json::is_default")]
    pub all: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotifyAttempts {
    pub attempts: Vec<NotifyAttempt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotifyAttempt {
    /// `notify.ntfy` or `notify.webhook`.
    pub setting: String,
    /// Absent if the server took the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
