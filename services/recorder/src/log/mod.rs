//! The recorder behind Kafka: the outcomes topic in, the same batches to the same commit.

mod batch;
mod consume;
mod decode;
pub mod lag;
mod lanes;
pub mod losses;
mod publish;
mod read;
mod registry;
mod replay;

pub use decode::Decoder;
pub use publish::Publisher;
pub use registry::Registry;
pub use replay::Start;
use thrice_kafka::{Kafka, Place};
use thrice_store::{Store, rejects::Origin};

/// On a message that its sender found to be no event: the rejection to store, as JSON.
const REFUSED_HEADER: &str = "thrice-refused";

pub struct Recorder {
    pub store: Store,
    pub kafka: Kafka,
    pub decoder: Decoder,
}

pub fn origin(topic: &str, place: Place) -> Origin {
    Origin::new(&format!("{topic}/{}", place.partition)).at(place.offset)
}
