//! Thrice's own events as JSON: one a line, in an array, or pretty-printed.

use std::io::{self, BufRead};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use thrice_events::{Event, Refused, Rejection, Scope, json};

use crate::{
    Contents, Format, Found, Sink,
    split::{Bounds, Piece, Splitter},
};

/// A line of `thrice ledger export`.
#[derive(Deserialize)]
struct Exported<'a> {
    #[serde(rename = "hash")]
    _hash: &'a str,
    #[serde(borrow)]
    event: &'a RawValue,
    erased: Option<IgnoredAny>,
}

pub fn read<'a>(
    text: impl BufRead + 'a,
    default_scope: &'a Scope,
) -> impl Iterator<Item = io::Result<Found>> + 'a {
    Splitter::new(text, Bounds::EVENT).map(move |piece| Ok(of_piece(piece?, default_scope)))
}

pub(crate) fn of_piece(Piece { line, bytes, fault }: Piece, default_scope: &Scope) -> Found {
    let event = fault.map_or_else(|| decode(&bytes, default_scope), Err);
    Found::new(
        Some(line),
        event.map_err(|rejection| Refused::new(rejection, &bytes, default_scope)),
    )
}

pub(crate) fn pour(
    mut events: impl Iterator<Item = io::Result<Found>>,
    sink: Sink<'_>,
) -> io::Result<Contents> {
    events
        .try_for_each(|found| sink(Format::Thrice, found?))
        .map(|()| Contents::Runs(Format::Thrice))
}

fn decode(bytes: &[u8], default_scope: &Scope) -> Result<Event, Rejection> {
    json::decode(bytes, default_scope).or_else(|rejection| {
        let entry: Exported<'_> = serde_json::from_slice(bytes).map_err(|_| rejection)?;
        if entry.erased.is_some() {
            return Err(Rejection::invalid("this entry's event was erased, so it cannot be judged again; leave the line out, or restore a backup to keep its counts"));
        }
        json::decode(entry.event.get().as_bytes(), default_scope)
    })
}
