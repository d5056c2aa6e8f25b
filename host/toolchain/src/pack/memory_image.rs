//! Stores values in a linear memory according to their WIT types and the canonical ABI.
//!
//! Values are given as JSON. A record or a set of flags is an object, a variant is
//! `{case: payload}`, a result is `{"ok": payload}`, and `list<u8>` is a base64 string. Null or an
//! absent field leaves the memory zero, which means none, false or empty.

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wit_parser::{Int, Resolve, SizeAlign, Type, TypeDefKind, Variant, WorldId};

use super::reply_table::ReplyTable;

/// The largest alignment of any WIT type.
const MAX_ALIGNMENT: usize = 8;
const WORD_BYTES: usize = 4;

/// A row of a reply table holds the key's address, the key's length and the reply's address.
const TABLE_ROW_BYTES: usize = 3 * WORD_BYTES;

/// The initial contents of a 32-bit linear memory.
pub(super) struct MemoryImage<'a> {
    resolve: &'a Resolve,
    sizes: SizeAlign,
    bytes: Vec<u8>,
}

impl<'a> MemoryImage<'a> {
    /// Creates an image for the types of `world`. Its first `reserved_bytes` bytes stay zero.
    pub(super) fn new(
        resolve: &'a Resolve,
        world: WorldId,
        reserved_bytes: usize,
    ) -> anyhow::Result<Self> {
        let mut sizes = SizeAlign::default();
        sizes.fill(resolve, world)?;
        Ok(Self {
            resolve,
            sizes,
            bytes: vec![0; reserved_bytes],
        })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Appends `value`, which has type `ty`, and returns its address.
    pub(super) fn append_value(&mut self, ty: &Type, value: &Value) -> anyhow::Result<usize> {
        self.append_array(ty, std::slice::from_ref(value))
    }

    /// Appends the table that `$find-reply` in `app.wat` searches, and returns its address. The
    /// table has one row for each reply, and ends with a row of zeros.
    pub(super) fn append_reply_table(
        &mut self,
        reply_type: &Type,
        replies: &ReplyTable,
    ) -> anyhow::Result<usize> {
        let row_count = replies.iter_replies().count() + 1;
        let table_address = self.allocate_zeroed(TABLE_ROW_BYTES * row_count);
        for (index, (key, reply)) in replies.iter_replies().enumerate() {
            let key_address = self.append_bytes(key.as_bytes());
            let reply_address = self.append_value(reply_type, reply)?;
            let row = [key_address, key.len(), reply_address];
            self.store_words(table_address + index * TABLE_ROW_BYTES, &row)?;
        }
        Ok(table_address)
    }

    fn append_array(&mut self, element_type: &Type, elements: &[Value]) -> anyhow::Result<usize> {
        let element_size = self.sizes.size(element_type).size_wasm32();
        let address = self.allocate_zeroed(element_size * elements.len());
        for (index, element) in elements.iter().enumerate() {
            self.store_value(address + index * element_size, element_type, element)?;
        }
        Ok(address)
    }

    fn append_bytes(&mut self, bytes: &[u8]) -> usize {
        let address = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        address
    }

    fn allocate_zeroed(&mut self, size: usize) -> usize {
        let address = self.bytes.len().next_multiple_of(MAX_ALIGNMENT);
        self.bytes.resize(address + size, 0);
        address
    }

    fn store_words(&mut self, address: usize, words: &[usize]) -> anyhow::Result<()> {
        let (slots, _) = self.bytes[address..].as_chunks_mut::<WORD_BYTES>();
        for (slot, &word) in slots.iter_mut().zip(words) {
            let word = u32::try_from(word).context("the files exceed an app's 4 GiB of memory")?;
            *slot = word.to_le_bytes();
        }
        Ok(())
    }

    /// Appends `bytes`, and stores their address and length at `address`.
    fn store_byte_list(&mut self, address: usize, bytes: &[u8]) -> anyhow::Result<()> {
        let data_address = self.append_bytes(bytes);
        self.store_words(address, &[data_address, bytes.len()])
    }

    fn store_value(&mut self, address: usize, ty: &Type, value: &Value) -> anyhow::Result<()> {
        match (ty, value) {
            (_, Value::Null) => {}
            (Type::Bool, &Value::Bool(flag)) => self.bytes[address] = flag.into(),
            (Type::String, Value::String(text)) => {
                self.store_byte_list(address, text.as_bytes())?
            }
            (&Type::Id(id), _) => {
                self.store_compound_value(address, &self.resolve.types[id].kind, value)?;
            }
            _ => bail!("{value} is not a {ty:?}"),
        }
        Ok(())
    }

    fn store_compound_value(
        &mut self,
        address: usize,
        kind: &TypeDefKind,
        value: &Value,
    ) -> anyhow::Result<()> {
        match (kind, value) {
            (TypeDefKind::Type(aliased_type), _) => self.store_value(address, aliased_type, value),
            (TypeDefKind::List(Type::U8), Value::String(base64)) => {
                self.store_byte_list(address, &BASE64_STANDARD.decode(base64)?)
            }
            (TypeDefKind::List(element_type), Value::Array(elements)) => {
                let array_address = self.append_array(element_type, elements)?;
                self.store_words(address, &[array_address, elements.len()])
            }
            (TypeDefKind::Record(record), _) => {
                let offsets = self
                    .sizes
                    .field_offsets(record.fields.iter().map(|field| &field.ty));
                for ((offset, ty), field) in offsets.into_iter().zip(&record.fields) {
                    self.store_value(address + offset.size_wasm32(), ty, &value[&field.name])?;
                }
                Ok(())
            }
            (TypeDefKind::Flags(flags), _) => {
                for (bit, flag) in flags.flags.iter().enumerate() {
                    if value[&flag.name] == true {
                        self.bytes[address + bit / 8] |= 1 << (bit % 8);
                    }
                }
                Ok(())
            }
            (TypeDefKind::Option(some_type), _) => {
                self.store_case(address, &[None, Some(some_type)], 1, value)
            }
            (TypeDefKind::Result(result), _) => {
                let payload_types = [result.ok.as_ref(), result.err.as_ref()];
                self.store_case(address, &payload_types, 0, &value["ok"])
            }
            (TypeDefKind::Variant(variant), _) => self.store_variant(address, variant, value),
            _ => bail!("{value} is not a {}", kind.as_str()),
        }
    }

    fn store_variant(
        &mut self,
        address: usize,
        variant: &Variant,
        value: &Value,
    ) -> anyhow::Result<()> {
        let payload_types: Vec<_> = variant.cases.iter().map(|case| case.ty.as_ref()).collect();
        for (discriminant, case) in (0..).zip(&variant.cases) {
            if let Some(payload) = value.get(&case.name) {
                return self.store_case(address, &payload_types, discriminant, payload);
            }
        }
        bail!("{value} names no case of its variant")
    }

    /// Stores one case of a variant, option or result. `payload_types` has an entry for every case.
    fn store_case(
        &mut self,
        address: usize,
        payload_types: &[Option<&Type>],
        discriminant: u8,
        payload: &Value,
    ) -> anyhow::Result<()> {
        self.bytes[address] = discriminant;
        let Some(payload_type) = payload_types[usize::from(discriminant)] else {
            return Ok(());
        };
        let offset = self
            .sizes
            .payload_offset(Int::U8, payload_types.iter().copied());
        self.store_value(address + offset.size_wasm32(), payload_type, payload)
    }
}
