//! The recorder: judges messages and appends them to the ledger. Nothing else writes it.
//!
//! Each batch locks its scopes' heads, looks up the few facts that its events ask about,
//! and commits entries and rejects together.

mod admit;
mod commit;
pub mod erase;
pub mod log;
mod look_up;
mod memory;
mod message;
mod resend;
pub mod verify;

pub use commit::{Writer, record, start_counting};
pub use message::{Authority, Batch, Content, Message, Receipt, Tally, conflict};
pub use resend::resend;
