//! Parses untrusted JSON into a tree of bounded size and depth, and rejects input that another
//! parser could interpret differently.

use std::{cell::Cell, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Some clients reject a message of more than 128 levels, which includes the enclosing envelope.
const MAX_DEPTH: usize = 100;
/// Bounds memory use: two bytes of text can occupy a hundred bytes in the tree.
const MAX_VALUE_COUNT: usize = 1_000_000;
/// If this is an object's first key, serde_json (in this host and in clients) replaces the object
/// with the JSON that the key's string value contains.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// Parses untrusted `text`.
///
/// # Errors
///
/// Fails if `text` is not JSON, nests more than 100 levels deep, has more than 1,000,000 values,
/// or has an object with a duplicate key or with the key that serde_json reserves.
pub fn parse_strict(text: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let visitor = StrictVisitor {
        depth: 0,
        value_count: &Cell::new(0),
    };
    let value = visitor.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

/// Builds one [`Value`], and enforces the limits.
#[derive(Clone, Copy)]
struct StrictVisitor<'a> {
    /// The number of arrays and objects that enclose the value.
    depth: usize,
    /// The number of values parsed so far in the whole document.
    value_count: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for StrictVisitor<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::custom(format_args!(
                "it nests more than {MAX_DEPTH} levels deep"
            )));
        }
        if self.value_count.get() >= MAX_VALUE_COUNT {
            return Err(Error::custom(format_args!(
                "it has more than {MAX_VALUE_COUNT} values"
            )));
        }
        self.value_count.set(self.value_count.get() + 1);
        deserializer.deserialize_any(Self {
            depth: self.depth + 1,
            ..self
        })
    }
}

impl<'de> Visitor<'de> for StrictVisitor<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(self)? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            if key == RAW_VALUE_KEY {
                return Err(Error::custom(format_args!("the key {key:?} is reserved")));
            }
            if object.contains_key(&key) {
                return Err(Error::custom(format_args!(
                    "the key {key:?} is given twice"
                )));
            }
            object.insert(key, members.next_value_seed(self)?);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_every_value_type_and_the_key_order() {
        let text = r#"{"z":[null,true,-1,18446744073709551615,0.1,"é\n"],"a":{}}"#;
        assert_eq!(parse_strict(text).unwrap().to_string(), text);
    }

    #[test]
    fn rejects_oversized_or_ambiguous_input() {
        let nest_arrays = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse_strict(&nest_arrays(MAX_DEPTH)).is_ok());
        for (text, expected_message) in [
            (nest_arrays(MAX_DEPTH + 1), "100 levels"),
            (
                format!("[{}0]", "0,".repeat(MAX_VALUE_COUNT)),
                "1000000 values",
            ),
            (r#"{"a":1,"\u0061":2}"#.into(), "given twice"),
            (
                r#"[{"\u0024serde_json::private::RawValue":"[]"}]"#.into(),
                "reserved",
            ),
            ("{} {}".into(), "trailing"),
        ] {
            assert!(
                parse_strict(&text)
                    .unwrap_err()
                    .to_string()
                    .contains(expected_message),
                "{expected_message}"
            );
        }
    }
}
