//! The work behind the protocol's methods, as far as it takes a feature. Each function takes a
//! [`Caller`](crate::Caller) or a [`Session`](crate::Session), and the method's params.

mod asking;
pub mod attempts;
pub mod bisect;
pub mod changes;
pub mod compaction;
pub mod completion;
pub mod configure;
pub mod creating;
pub mod for_extensions;
pub mod for_frontends;
pub mod inbox;
pub mod landing;
pub mod listing;
pub mod logins;
pub mod mcp;
pub mod memory;
pub mod moves;
pub mod naming;
pub mod packages;
pub mod permissions;
mod resending;
pub mod restores;
pub mod review;
pub(crate) mod reviewer;
pub mod setup;
pub mod shell;
pub mod showing;
pub mod stored;
pub mod worktrees;
