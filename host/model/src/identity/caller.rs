//! The identity on whose behalf a request is served.

use std::sync::Arc;

use anyhow::ensure;

use super::scope::{covers_scope, validate_scope};

const MAX_SUBJECT_NAME_BYTES: usize = 255;
const LOCAL_USER_ID: &str = "local";

/// The identity on whose behalf a request is served.
///
/// Only equal callers may share a guest instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    /// The local user, who has every scope: a client on stdio, or the holder of the local token.
    Local,
    /// A caller that presented a valid credential. See [`Caller::authenticated`].
    Subject(Arc<Subject>),
    /// Any other caller. Anonymous callers are indistinguishable, so they share no state.
    Anonymous,
}

/// The identity and scopes of an authenticated caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// The authority that asserts `name`: an OAuth issuer's URL, or a label for another type of
    /// credential.
    pub issuer: String,
    /// The caller's identifier, which is unique within `issuer`.
    pub name: String,
    /// The scopes that the credential grants.
    pub scopes: Vec<String>,
}

impl Subject {
    /// The `issuer` of every API key's subject. It is part of the stored format.
    pub const API_KEY_ISSUER: &str = "key";
    /// Both the `issuer` and the `name` of the static token's subject. It is part of the stored
    /// format.
    pub const STATIC_TOKEN_ID: &str = "token";

    /// Validates that `name` can be used as the owner of stored data, and be written to a log.
    ///
    /// # Errors
    ///
    /// Fails if `name` is empty, is longer than 255 bytes or contains a control character.
    pub fn validate_name(name: &str) -> anyhow::Result<()> {
        ensure!(
            (1..=MAX_SUBJECT_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
            "a subject's name needs 1 to {MAX_SUBJECT_NAME_BYTES} bytes, with no control characters"
        );
        Ok(())
    }

    /// Returns whether `name` alone cannot be the [`Caller::guest_id`] of any other caller.
    fn has_unambiguous_name(&self) -> bool {
        let name = self.name.as_str();
        match self.issuer.as_str() {
            Self::API_KEY_ISSUER => {
                !name.contains('#') && name != LOCAL_USER_ID && name != Self::STATIC_TOKEN_ID
            }
            Self::STATIC_TOKEN_ID => name == Self::STATIC_TOKEN_ID,
            _ => false,
        }
    }
}

impl Caller {
    /// Creates a caller whose credential the embedding program has already verified.
    ///
    /// `issuer` identifies the authority that verified it, and `name` identifies the user within
    /// that authority. Together they select the user's stored data, so both must be stable.
    /// `scopes` determines which tools, resources and prompts the caller may use.
    ///
    /// # Errors
    ///
    /// Fails if `issuer` is empty or contains a control character, if `name` does not pass
    /// [`Subject::validate_name`], or if a scope does not pass [`validate_scope`].
    ///
    /// # Examples
    ///
    /// ```
    /// # use wasmpane_model::Caller;
    /// let caller = Caller::authenticated("https://login.example.com", "alice", ["notes"])?;
    ///
    /// assert!(caller.has_scopes(&["notes:write".to_owned()]));
    /// assert!(!caller.has_scopes(&["billing".to_owned()]));
    /// # anyhow::Ok(())
    /// ```
    pub fn authenticated(
        issuer: impl Into<String>,
        name: impl Into<String>,
        scopes: impl IntoIterator<Item = impl Into<String>>,
    ) -> anyhow::Result<Self> {
        let subject = Subject {
            issuer: issuer.into(),
            name: name.into(),
            scopes: scopes.into_iter().map(Into::into).collect(),
        };
        ensure!(
            !subject.issuer.is_empty() && !subject.issuer.contains(char::is_control),
            "{:?} is not a valid issuer; use a non-empty string with no control characters",
            subject.issuer
        );
        Subject::validate_name(&subject.name)?;
        for scope in &subject.scopes {
            validate_scope(scope)?;
        }
        Ok(Self::Subject(Arc::new(subject)))
    }

    /// Returns whether the caller has all of `required_scopes`.
    ///
    /// Scopes are hierarchical: `files` covers `files:read`. The scopes of OpenID Connect, such as
    /// `email`, cover only themselves.
    #[inline]
    pub fn has_scopes(&self, required_scopes: &[String]) -> bool {
        match self {
            Self::Local => true,
            Self::Subject(subject) => required_scopes.iter().all(|required| {
                subject
                    .scopes
                    .iter()
                    .any(|granted| covers_scope(granted, required))
            }),
            Self::Anonymous => required_scopes.is_empty(),
        }
    }

    /// Returns the identifier under which this caller's data is stored, or `None` for an
    /// anonymous caller.
    ///
    /// It does not depend on the credential or the scopes, and is part of the stored format.
    pub fn storage_id(&self) -> Option<String> {
        match self {
            Self::Local => Some(LOCAL_USER_ID.into()),
            Self::Subject(subject) => {
                let escaped_issuer = subject.issuer.replace('#', "%23");
                Some(format!("{escaped_issuer}#{}", subject.name))
            }
            Self::Anonymous => None,
        }
    }

    /// Returns the `subject` that a guest receives for this caller, or `None` for an anonymous
    /// caller. Two callers have the same one exactly if they have the same [`Self::storage_id`].
    ///
    /// The operator chooses the subjects of API keys, so those have no prefix. Names from any other
    /// issuer have the form `ISSUER#NAME`.
    pub fn guest_id(&self) -> Option<String> {
        match self {
            Self::Subject(subject) if subject.has_unambiguous_name() => Some(subject.name.clone()),
            _ => self.storage_id(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn authenticated_validates_every_argument() {
        assert!(Caller::authenticated("sso", "alice", ["notes"]).is_ok());
        assert!(Caller::authenticated("", "alice", ["notes"]).is_err());
        assert!(Caller::authenticated("sso\n", "alice", ["notes"]).is_err());
        assert!(Caller::authenticated("sso", "", ["notes"]).is_err());
        assert!(Caller::authenticated("sso", "a".repeat(256), ["notes"]).is_err());
        assert!(Caller::authenticated("sso", "alice", ["two words"]).is_err());
    }

    #[test]
    fn storage_id_escapes_the_separator_in_the_issuer() {
        let caller = Caller::authenticated("a#b", "c#d", ["notes"]).unwrap();
        assert_eq!(caller.storage_id().as_deref(), Some("a%23b#c#d"));
    }

    #[test]
    fn different_callers_have_different_guest_ids() {
        let mut guest_ids = HashSet::from([Caller::Local.guest_id(), Caller::Anonymous.guest_id()]);
        for issuer in [
            "key",
            "token",
            "local",
            "https://a.example",
            "https://b.example",
        ] {
            for name in ["ada", "local", "token", "key#ada", "https://a.example#ada"] {
                let caller = Caller::authenticated(issuer, name, ["notes"]).unwrap();
                assert!(guest_ids.insert(caller.guest_id()), "{issuer} {name}");
            }
        }
    }
}
