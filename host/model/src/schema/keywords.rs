//! Classifies JSON Schema keywords by how their values contain subschemas.

/// The structure of a keyword's value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeywordKind {
    /// One subschema. In older dialects, `items` can also be an array of them.
    Subschema,
    /// One subschema, for which clients expect `true` or `false`. Some clients reject a boolean
    /// schema under any other keyword.
    SubschemaOrBoolean,
    /// An array of subschemas.
    SubschemaArray,
    /// An object whose values are subschemas.
    SubschemaMap,
    /// An object whose values are subschemas that apply only through a reference.
    Definitions,
    /// The URI of another subschema.
    Reference,
    /// A value that contains no subschema.
    Other,
}

impl KeywordKind {
    pub(super) fn from_keyword(keyword: &str) -> Self {
        match keyword {
            "contains" | "else" | "if" | "items" | "not" | "propertyNames" | "then" => {
                Self::Subschema
            }
            "additionalItems"
            | "additionalProperties"
            | "unevaluatedItems"
            | "unevaluatedProperties" => Self::SubschemaOrBoolean,
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => Self::SubschemaArray,
            "dependencies" | "dependentSchemas" | "patternProperties" | "properties" => {
                Self::SubschemaMap
            }
            "$defs" | "definitions" => Self::Definitions,
            "$ref" | "$dynamicRef" | "$recursiveRef" => Self::Reference,
            _ => Self::Other,
        }
    }
}
