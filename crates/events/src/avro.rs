//! The Avro forms of events, inbox items and rejects. The schemas are in `schemas/`.

use std::sync::LazyLock;

use apache_avro::{
    Schema,
    error::Details,
    rabin::Rabin,
    reader::datum::GenericDatumReader,
    types::Value,
    util::{max_allocation_bytes, max_decode_recursion_depth},
    writer::datum::GenericDatumWriter,
};
use serde::Serialize;

use crate::{
    Event, Rejection, Scope, json,
    limits::{EVENT_BYTES_MAX, NESTING_MAX},
    positional,
    wire::Wire,
};

pub const SINGLE_OBJECT_MARKER: [u8; 2] = [0xc3, 0x01];

pub static EVENT: LazyLock<Format> =
    LazyLock::new(|| Format::new(include_str!("../schemas/event.v1.avsc")));
pub static ITEM: LazyLock<Format> =
    LazyLock::new(|| Format::new(include_str!("../schemas/item.v1.avsc")));
pub static REJECT: LazyLock<Format> =
    LazyLock::new(|| Format::new(include_str!("../schemas/reject.v1.avsc")));

/// What [`EVENT`] would write for the event in this JSON, without building a tree of values.
pub fn encode_event(json: &str) -> Result<Vec<u8>, Rejection> {
    static WRITER: LazyLock<GenericDatumWriter<'static>> = LazyLock::new(|| {
        GenericDatumWriter::builder(&EVENT.schema).build().expect("the schema is self-contained")
    });
    let mut bytes = [&SINGLE_OBJECT_MARKER[..], &EVENT.fingerprint].concat();
    WRITER
        .write_ser(&mut bytes, &json::parse::<Wire>(json.as_bytes())?)
        .expect("the record mirrors the schema");
    Ok(bytes)
}

/// How a message's bytes are framed, told by their start.
pub enum Framing<'a> {
    SingleObject { fingerprint: [u8; 8], datum: &'a [u8] },
    Confluent { schema_id: u32, datum: &'a [u8] },
    Json,
}

impl<'a> Framing<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        let single_object =
            bytes.strip_prefix(&SINGLE_OBJECT_MARKER).and_then(<[u8]>::split_first_chunk);
        let confluent = bytes.strip_prefix(&[0]).and_then(<[u8]>::split_first_chunk);
        match (single_object, confluent) {
            (Some((&fingerprint, datum)), _) => Self::SingleObject { fingerprint, datum },
            (_, Some((&id, datum))) => Self::Confluent { schema_id: u32::from_be_bytes(id), datum },
            _ => Self::Json,
        }
    }
}

/// One of Thrice's own schemas.
pub struct Format {
    schema: Schema,
    fingerprint: [u8; 8],
}

impl Format {
    fn new(source: &str) -> Self {
        // The library fixes these at first use, and its defaults would trust any length prefix.
        max_allocation_bytes(EVENT_BYTES_MAX);
        max_decode_recursion_depth(NESTING_MAX);
        let schema = Schema::parse_str(source).expect("a bundled schema is valid");
        Self { fingerprint: fingerprint(&schema), schema }
    }

    /// Writes `value`, whose JSON form must mirror the schema, in single-object encoding.
    pub fn encode(&self, value: &impl Serialize) -> Vec<u8> {
        let json = serde_json::to_value(value).expect("the value is plain data");
        let mut bytes = [&SINGLE_OBJECT_MARKER[..], &self.fingerprint].concat();
        Value::try_from(json)
            .and_then(|value| value.resolve(&self.schema))
            .and_then(|value| {
                GenericDatumWriter::builder(&self.schema)
                    .build()?
                    .write_value_ref(&mut bytes, &value)
            })
            .expect("the value mirrors the schema");
        bytes
    }

    /// Reads what [`Format::encode`] wrote, as JSON without its nulls.
    pub fn decode(&self, bytes: &[u8]) -> Result<serde_json::Value, Rejection> {
        match Framing::of(bytes) {
            Framing::SingleObject { fingerprint, datum } if fingerprint == self.fingerprint => {
                read_json(&self.schema, datum)
            }
            _ => Err(Rejection::malformed("the message is not in this Avro schema")),
        }
    }
}

/// The schema that some producer wrote an event with.
pub struct WriterSchema(Option<Schema>);

impl WriterSchema {
    pub fn by_fingerprint(fingerprint: [u8; 8]) -> Result<Self, Rejection> {
        if fingerprint == EVENT.fingerprint {
            return Ok(Self(None));
        }
        Err(Rejection::malformed(format!(
            "the Avro schema with fingerprint {} is unknown; write with schemas/event.v1.avsc, \
             or send other versions through a schema registry",
            hex::encode(fingerprint)
        )))
    }

    pub fn parse(source: &str) -> Result<Self, Rejection> {
        let current = EVENT.fingerprint;
        let schema = Schema::parse_str(source).map_err(|error| {
            Rejection::malformed(format!(
                "the writer's schema is no Avro schema ({error}); register schemas/event.v1.avsc"
            ))
        })?;
        Ok(Self((fingerprint(&schema) != current).then_some(schema)))
    }

    pub fn decode(&self, datum: &[u8], default_scope: &Scope) -> Result<Event, Rejection> {
        if datum.len() > EVENT_BYTES_MAX {
            return Err(Rejection::oversized());
        }
        let Some(writer) = &self.0 else {
            return match positional::read(datum) {
                Some(wire) => wire.into_event(default_scope),
                // The slow path tells broken bytes from a bad field, and names the field.
                None => decode_resolved(&EVENT.schema, datum, default_scope),
            };
        };
        decode_resolved(writer, datum, default_scope)
    }
}

fn decode_resolved(
    writer: &Schema,
    datum: &[u8],
    default_scope: &Scope,
) -> Result<Event, Rejection> {
    let resolved = read_value(writer, datum)?.resolve(&EVENT.schema).map_err(|error| {
        Rejection::invalid(format!(
            "the writer's schema does not resolve to schemas/event.v1.avsc ({error}); \
             add only optional fields to it"
        ))
    })?;
    json::decode(to_json(resolved)?.to_string().as_bytes(), default_scope)
}

fn read_json(schema: &Schema, datum: &[u8]) -> Result<serde_json::Value, Rejection> {
    to_json(read_value(schema, datum)?)
}

fn read_value(schema: &Schema, mut datum: &[u8]) -> Result<Value, Rejection> {
    let value = GenericDatumReader::builder(schema)
        .build()
        .and_then(|reader| reader.read_value(&mut datum))
        .map_err(|error| match error.details() {
            // The library's own words for these tell a programmer to raise its limits.
            Details::MemoryAllocation { .. } => undecodable("a length is beyond an event's size"),
            Details::DecodeRecursionLimit { .. } => undecodable("they are nested too deeply"),
            _ => undecodable(error),
        })?;
    match datum.len() {
        0 => Ok(value),
        1 => Err(undecodable("a byte follows the record")),
        left => Err(undecodable(format!("{left} bytes follow the record"))),
    }
}

fn to_json(value: Value) -> Result<serde_json::Value, Rejection> {
    let mut json = serde_json::Value::try_from(value).map_err(undecodable)?;
    drop_nulls(&mut json);
    Ok(json)
}

fn drop_nulls(json: &mut serde_json::Value) {
    match json {
        serde_json::Value::Array(values) => values.iter_mut().for_each(drop_nulls),
        serde_json::Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn undecodable(cause: impl std::fmt::Display) -> Rejection {
    Rejection::malformed(format!(
        "the Avro bytes do not fit their schema ({cause}); send one whole record per message"
    ))
}

fn fingerprint(schema: &Schema) -> [u8; 8] {
    schema.fingerprint::<Rabin>().bytes.try_into().expect("CRC-64 has eight bytes")
}
