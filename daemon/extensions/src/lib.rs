//! Programs outside the daemon that take part in a session: extensions, which are each a client of
//! the daemon and a hook, and frontends that serve tools.
//!
//! Nothing that one of them does may cost more than its own answer. They reach their session only
//! through its `Handle`.

mod extension;
mod faults;
mod frontend_tools;
mod launch;
mod pi;
mod registration;
mod remote_tool;
mod run_hook;
mod session_hook;
mod set;
mod tools;

pub use self::{
    extension::Extension,
    faults::Faults,
    frontend_tools::{FrontendTools, OfferFrontendTools},
    launch::{Connect, ExtensionLink, LaunchSite, Launcher},
    pi::{PACKAGE as PI_PACKAGE, PACKAGE_VERSION as PI_VERSION, install_modules},
    set::Extensions,
    tools::OfferExtensionTools,
};
