//! Watching Thrice, and keeping, moving and erasing its data.

mod doctor;
mod erasure;
mod keeping;
mod telemetry;
