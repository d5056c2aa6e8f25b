//! Parses an attribute's `key = value, flag` list and the item's doc comment, and generates the
//! builder calls that they stand for.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, ExprLit, Ident, Lit, Meta, Token};

/// One `key = value` or `flag` in an attribute.
pub(crate) struct AttributeOption {
    pub(crate) key: Ident,
    /// `None` for a flag.
    pub(crate) value: Option<Expr>,
}

/// The options of one attribute, in source order.
pub(crate) struct AttributeOptions(Vec<AttributeOption>);

impl Parse for AttributeOption {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let key = input.parse()?;
        let value = match input.parse::<Option<Token![=]>>()? {
            Some(_) => Some(input.parse()?),
            None => None,
        };
        Ok(Self { key, value })
    }
}

impl Parse for AttributeOptions {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let options = input.parse_terminated(AttributeOption::parse, Token![,])?;
        Ok(Self(options.into_iter().collect()))
    }
}

impl AttributeOptions {
    /// Removes and returns the `name` option, or `default_name` as a string literal.
    pub(crate) fn take_name(&mut self, default_name: &Ident) -> TokenStream {
        match self.take_value("name") {
            Some(name) => name.into_token_stream(),
            None => default_name.unraw().to_string().into_token_stream(),
        }
    }

    /// Removes and returns the required `uri` option. The error suggests `example_uri`.
    pub(crate) fn take_uri(&mut self, example_uri: &str) -> syn::Result<Expr> {
        self.take_value("uri").ok_or_else(|| {
            create_error(&format!(
                "the `uri` option is required: add `uri = \"{example_uri}\"`"
            ))
        })
    }

    pub(crate) fn as_slice(&self) -> &[AttributeOption] {
        &self.0
    }

    /// Generates one builder call for each remaining option. The description from the doc comment
    /// in `attributes` comes first, so that a `description` option overrides it.
    pub(crate) fn into_builder_calls(self, attributes: &[Attribute]) -> TokenStream {
        let description = parse_doc_comment(attributes).map(|text| quote!(.description(#text)));
        let calls = self
            .0
            .iter()
            .map(|AttributeOption { key, value }| quote!(.#key(#value)));
        quote!(#description #(#calls)*)
    }

    fn take_value(&mut self, key: &str) -> Option<Expr> {
        let index = self.0.iter().position(|option| option.key == key)?;
        self.0.remove(index).value
    }
}

/// Creates a compile error that points at the attribute.
pub(crate) fn create_error(message: &str) -> syn::Error {
    syn::Error::new(Span::call_site(), message)
}

/// Joins the `#[doc]` lines in `attributes`. Returns `None` if there are none.
pub(crate) fn parse_doc_comment(attributes: &[Attribute]) -> Option<String> {
    let mut lines = Vec::new();
    for attribute in attributes {
        if let Meta::NameValue(meta) = &attribute.meta
            && meta.path.is_ident("doc")
            && let Expr::Lit(ExprLit {
                lit: Lit::Str(literal),
                ..
            }) = &meta.value
        {
            let line = literal.value();
            lines.push(line.strip_prefix(' ').unwrap_or(&line).to_owned());
        }
    }
    if lines.is_empty() {
        return None;
    }
    Some(lines.join("\n").trim().to_owned())
}
