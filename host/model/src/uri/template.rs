//! Matches URIs against RFC 6570 templates, and extracts the values of their variables.

use std::sync::OnceLock;

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use regex::Regex;

const MAX_VARIABLES: usize = 32;
/// A longer URI matches no template, since each of an app's templates may scan the whole URI.
const MAX_MATCHED_URI_BYTES: usize = 16 << 10;

/// A URI template, translated into a regular expression.
#[derive(Debug)]
pub struct UriTemplate {
    pattern: String,
    /// The meaning of each capture group of `pattern`, in order.
    capture_groups: Vec<CaptureGroup>,
    query_variables: Vec<String>,
    /// Compiled at the first match. `None` if compilation failed, in which case nothing matches.
    regex: OnceLock<Option<Regex>>,
}

#[derive(Debug)]
enum CaptureGroup {
    /// The value of the variable with this name.
    Variable(String),
    /// A query string, whose variables are matched by name, in any order.
    Query,
}

impl UriTemplate {
    /// Parses `text`.
    ///
    /// # Errors
    ///
    /// Fails if an expression is malformed, or if there are more than 32 variables. A query
    /// expression counts as one.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let template = Self::translate_to_pattern(text).with_context(|| {
            format!(
                "{text:?} is not a URI template; write variables like \
                 notes://{{directory}}/{{+path}}"
            )
        })?;
        ensure!(
            template.capture_groups.len() <= MAX_VARIABLES,
            "{text:?} has more than {MAX_VARIABLES} variables"
        );
        Ok(template)
    }

    /// Returns `None` if `text` is malformed.
    fn translate_to_pattern(text: &str) -> Option<Self> {
        let mut template = Self {
            pattern: "^".into(),
            capture_groups: Vec::new(),
            query_variables: Vec::new(),
            regex: OnceLock::new(),
        };
        let mut remaining = text;
        while let Some((literal, after_opening)) = remaining.split_once('{') {
            let (expression, after_closing) = after_opening.split_once('}')?;
            template.append_literal(literal)?;
            template.append_expression(expression)?;
            remaining = after_closing;
        }
        template.append_literal(remaining)?;
        template.pattern.push('$');
        Some(template)
    }

    /// Returns `None` if `literal` contains an unmatched closing brace.
    fn append_literal(&mut self, literal: &str) -> Option<()> {
        if literal.contains('}') {
            return None;
        }
        self.pattern += &regex::escape(literal);
        Some(())
    }

    /// Appends the text between a pair of braces. Returns `None` if a variable name is invalid.
    fn append_expression(&mut self, expression: &str) -> Option<()> {
        let operator = expression
            .chars()
            .next()
            .filter(|first| "+#./;?&".contains(*first));
        let variables = expression[operator.map_or(0, char::len_utf8)..].split(',');
        if matches!(operator, Some('?' | '&')) {
            for variable in variables {
                self.query_variables
                    .push(parse_variable_name(variable)?.into());
            }
            self.capture_groups.push(CaptureGroup::Query);
            self.pattern += "(?:[?&]([^#]*))?";
            return Some(());
        }
        for (index, variable) in variables.enumerate() {
            let name = parse_variable_name(variable)?;
            self.capture_groups
                .push(CaptureGroup::Variable(name.into()));
            let variable_pattern = match (operator, index) {
                (None, 0) => "([^/?#]+?)",
                (Some('+'), 0) => "(.+?)",
                (Some('#'), 0) => "(?:#(.*?))?",
                (Some('/'), _) if variable.ends_with('*') => "(?:/([^?#]*?))?",
                (Some('/'), _) => "(?:/([^/?#]*?))?",
                (Some('.'), _) => r"(?:\.([^/?#.]*?))?",
                (Some(';'), _) => &format!("(?:;{}(?:=([^/?#;]*?))?)?", regex::escape(name)),
                // The second and later variables of a comma-separated expansion.
                _ => "(?:,([^/?#,]*?))?",
            };
            self.pattern += variable_pattern;
        }
        Some(())
    }

    /// Returns a regular expression for the matching URIs, which is also valid in JavaScript.
    pub fn regex_pattern(&self) -> &str {
        &self.pattern
    }

    /// Returns the name and percent-decoded value of each variable in `uri`, or `None` if `uri`
    /// does not match.
    pub fn match_uri(&self, uri: &str) -> Option<Vec<(String, String)>> {
        if uri.len() > MAX_MATCHED_URI_BYTES {
            return None;
        }
        let regex = self.regex.get_or_init(|| Regex::new(&self.pattern).ok());
        let captures = regex.as_ref()?.captures(uri)?;
        let mut variables = Vec::new();
        // Capture 0 is the whole match.
        for (group, capture) in self.capture_groups.iter().zip(captures.iter().skip(1)) {
            let Some(capture) = capture else { continue };
            match group {
                CaptureGroup::Variable(name) => {
                    variables.push((name.clone(), decode_value(capture.as_str())));
                }
                CaptureGroup::Query => variables.extend(self.match_query(capture.as_str())),
            }
        }
        Some(variables)
    }

    /// Iterates over the parameters of `query` that are variables of this template.
    fn match_query(&self, query: &str) -> impl Iterator<Item = (String, String)> {
        query
            .split('&')
            .filter_map(|parameter| parameter.split_once('='))
            .filter(|(name, _)| self.query_variables.iter().any(|variable| variable == name))
            .map(|(name, value)| (name.to_owned(), decode_value(value)))
    }
}

/// Returns `variable` without its `*` or `:length` modifier, or `None` if the name is invalid.
fn parse_variable_name(variable: &str) -> Option<&str> {
    let name = variable.trim_end_matches('*').split(':').next()?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.%-".contains(&byte);
    (!name.is_empty() && name.bytes().all(is_allowed)).then_some(name)
}

fn decode_value(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the matched variables as `name=value`, separated by spaces.
    fn format_match(template: &str, uri: &str) -> Option<String> {
        let variables = UriTemplate::parse(template).unwrap().match_uri(uri)?;
        let pairs: Vec<_> = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        Some(pairs.join(" "))
    }

    #[test]
    fn extracts_and_decodes_variables() {
        for (template, uri, expected) in [
            ("n://{a}/x/{b}", "n://1/x/caf%C3%A9", "a=1 b=café"),
            ("n://f/{+path}{?v}", "n://f/a/b.txt?v=2", "path=a/b.txt v=2"),
            (
                "n://s{?q,limit}",
                "n://s?limit=5&other=1&q=a%20b",
                "limit=5 q=a b",
            ),
            ("n://s{?q}", "n://s", ""),
            ("n://{a,b}{.type}", "n://1,2.json", "a=1 b=2 type=json"),
            (
                "n://r{/a}{.type}{;v}",
                "n://r/b.c.json;v=1",
                "a=b.c type=json v=1",
            ),
            ("n://m{;a,ab}", "n://m;ab=1", "ab=1"),
            ("n://r{/parts*}{#at}", "n://r/a/b#top", "parts=a/b at=top"),
        ] {
            assert_eq!(
                format_match(template, uri).as_deref(),
                Some(expected),
                "{template}"
            );
        }
    }

    #[test]
    fn simple_variable_matches_only_one_segment() {
        assert_eq!(format_match("n://{a}/data", "n://1/2/data"), None);
        assert_eq!(format_match("n://a.b/{c}", "n://aXb/1"), None);
    }

    #[test]
    fn oversized_uri_matches_nothing() {
        let longest_uri = format!("n://{}", "x".repeat(MAX_MATCHED_URI_BYTES - 4));
        assert!(format_match("n://{a}", &longest_uri).is_some());
        let oversized_uri = format!("n://{}", "x".repeat(MAX_MATCHED_URI_BYTES));
        assert_eq!(format_match("n://{a}", &oversized_uri), None);
    }

    #[test]
    fn rejects_malformed_templates() {
        for text in [
            "n://{a",
            "n://a}",
            "n://{}",
            "n://{a b}",
            "n://{{a}}",
            "n://{?}",
        ] {
            assert!(UriTemplate::parse(text).is_err(), "{text}");
        }
    }
}
