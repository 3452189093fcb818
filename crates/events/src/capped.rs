//! Reads a list without holding more of it than any limit allows.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{SeqAccess, Visitor},
};

use crate::limits::LIST_MAX;

/// Keeps one element past [`LIST_MAX`], so that validation sees that the list is too long.
/// A few bytes of Avro become a few hundred in memory, so the size limit alone is no bound.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Capped<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Capped<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Capped<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::with_capacity(elements.size_hint().unwrap_or(0).min(LIST_MAX));
        while let Some(element) = elements.next_element()? {
            if list.len() <= LIST_MAX {
                list.push(element);
            }
        }
        Ok(Capped(list))
    }
}

/// For `deserialize_with`: `null` is the empty list, as many languages write it.
pub(crate) fn list<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(Option::<Capped<T>>::deserialize(deserializer)?.map_or_else(Vec::new, |list| list.0))
}

/// For `deserialize_with`: `null` is the default.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
