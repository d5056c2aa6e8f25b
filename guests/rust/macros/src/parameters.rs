//! Parses a handler's parameters, and generates the code that extracts them from a request.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, Pat, Signature, Type, parse_quote};

use crate::options::parse_doc_comment;

pub(crate) struct HandlerParameter {
    attributes: Vec<Attribute>,
    name: Ident,
    /// The type that the argument is parsed into: `String` for a `&str` parameter.
    owned_type: Type,
    is_reference: bool,
}

/// The generated code that passes a tool's JSON arguments to its function.
pub(crate) struct JsonArguments {
    /// Defines the type `ToolArguments`.
    pub(crate) type_definition: TokenStream,
    /// The function's argument list, read from a variable `arguments: ToolArguments`.
    pub(crate) call_arguments: TokenStream,
}

/// Parses the parameters of `signature` and removes their attributes, which rustc would reject.
pub(crate) fn extract_parameters(signature: &mut Signature) -> syn::Result<Vec<HandlerParameter>> {
    if let Some(keyword) = &signature.asyncness {
        let message = "remove `async`: handlers block, and the host runs them concurrently";
        return Err(syn::Error::new_spanned(keyword, message));
    }
    signature
        .inputs
        .iter_mut()
        .map(HandlerParameter::from_argument)
        .collect()
}

/// Generates the attributes that derive `Deserialize` and `JsonSchema` through the SDK's
/// re-exports, so that an app need not depend on serde or schemars.
pub(crate) fn generate_input_derives() -> TokenStream {
    quote! {
        #[derive(::wasmpane_sdk::serde::Deserialize, ::wasmpane_sdk::schemars::JsonSchema)]
        #[serde(crate = "::wasmpane_sdk::serde")]
        #[schemars(crate = "::wasmpane_sdk::schemars")]
    }
}

/// Generates a struct with one field for each parameter, or an alias for the type of the only
/// parameter if that has the `#[arguments]` attribute.
pub(crate) fn generate_json_arguments(
    parameters: &[HandlerParameter],
) -> syn::Result<JsonArguments> {
    if let Some(parameter) = parameters
        .iter()
        .find(|parameter| parameter.is_arguments_object())
    {
        if parameters.len() > 1 {
            let message = "`#[arguments]` receives every argument: remove the other parameters";
            return Err(syn::Error::new_spanned(&parameter.name, message));
        }
        let owned_type = &parameter.owned_type;
        return Ok(JsonArguments {
            type_definition: quote!(type ToolArguments = #owned_type;),
            call_arguments: parameter.borrow_if_reference(quote!(arguments)),
        });
    }

    let mut fields = Vec::new();
    let mut values = Vec::new();
    for parameter in parameters {
        let HandlerParameter {
            attributes,
            name,
            owned_type,
            ..
        } = parameter;
        fields.push(quote!(#(#attributes)* #name: #owned_type));
        values.push(parameter.borrow_if_reference(quote!(arguments.#name)));
    }
    let derives = generate_input_derives();
    Ok(JsonArguments {
        type_definition: quote!(#derives struct ToolArguments { #(#fields),* }),
        call_arguments: quote!(#(#values),*),
    })
}

/// Generates the function's argument list, parsed from a variable `arguments: &Arguments`.
pub(crate) fn generate_text_arguments(parameters: &[HandlerParameter]) -> TokenStream {
    let mut values = Vec::new();
    for parameter in parameters {
        let name = parameter.name.unraw().to_string();
        let owned_type = &parameter.owned_type;
        let value = if parameter.is_optional() {
            quote!(arguments.optional(#name)?)
        } else {
            quote!(arguments.required::<#owned_type>(#name)?)
        };
        values.push(parameter.borrow_if_reference(value));
    }
    quote!(#(#values),*)
}

impl HandlerParameter {
    /// Moves the attributes out of `argument`.
    fn from_argument(argument: &mut FnArg) -> syn::Result<Self> {
        let FnArg::Typed(argument) = argument else {
            let message = "a handler must be a free function: remove `self`";
            return Err(syn::Error::new_spanned(argument, message));
        };
        let Pat::Ident(pattern) = &*argument.pat else {
            let message = "clients pass arguments by name: replace this pattern with an identifier";
            return Err(syn::Error::new_spanned(&argument.pat, message));
        };
        Ok(Self {
            attributes: std::mem::take(&mut argument.attrs),
            name: pattern.ident.clone(),
            owned_type: to_owned_type(&argument.ty),
            is_reference: matches!(*argument.ty, Type::Reference(_)),
        })
    }

    /// Generates the builder call that declares this parameter on a `Prompt`.
    pub(crate) fn generate_prompt_argument(&self) -> TokenStream {
        let name = self.name.unraw().to_string();
        let description = parse_doc_comment(&self.attributes).unwrap_or_default();
        let is_required = !self.is_optional();
        quote!(.argument(#name, #description, #is_required))
    }

    fn is_arguments_object(&self) -> bool {
        self.attributes
            .iter()
            .any(|attribute| attribute.path().is_ident("arguments"))
    }

    fn is_optional(&self) -> bool {
        let Type::Path(type_path) = &self.owned_type else {
            return false;
        };
        type_path
            .path
            .segments
            .last()
            .is_some_and(|segment| segment.ident == "Option")
    }

    fn borrow_if_reference(&self, value: impl ToTokens) -> TokenStream {
        if self.is_reference {
            quote!(&#value)
        } else {
            quote!(#value)
        }
    }
}

/// Maps `&str` to `String`, `&[T]` to `Vec<T>` and `&T` to `T`. Other types are unchanged.
fn to_owned_type(parameter_type: &Type) -> Type {
    let Type::Reference(reference) = parameter_type else {
        return parameter_type.clone();
    };
    match &*reference.elem {
        Type::Path(type_path) if type_path.path.is_ident("str") => {
            parse_quote!(::std::string::String)
        }
        Type::Slice(syn::TypeSlice { elem, .. }) => parse_quote!(::std::vec::Vec<#elem>),
        other => other.clone(),
    }
}
