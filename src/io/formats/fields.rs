//! The `key=value` pairs of an extended XYZ comment line: parsing and quoting.

use super::state_comment::ParsedState;
use crate::error::Result;

/// The `key=value` pairs of a comment line, and the charge and multiplicity that its frame states.
#[derive(Debug, Default)]
pub struct Fields {
    /// In the order of the line. A word of free text has no value.
    pub(super) items: Vec<(String, Option<String>)>,
    pub(super) state: ParsedState,
    /// An unquoted id together with the words up to the next pair, as in `id=my reaction 1 role=ts`.
    multiword_id: Option<String>,
}

impl Fields {
    /// Follows the libAtoms grammar, and also accepts free text, unquoted special characters and single quotes.
    pub(super) fn parse(comment: &str) -> Self {
        let (mut items, mut rest) = (Vec::new(), comment.trim());
        let (mut id_start, mut multiword_id) = (None::<&str>, None);
        while !rest.is_empty() {
            let item_start = rest;
            let (key, after_key) = split_key(rest);
            rest = after_key.trim_start();
            let mut value = None;
            if let Some(after_sign) = rest.strip_prefix('=') {
                let start = after_sign.trim_start();
                if let Some(text) =
                    id_start.take().map(|text| text[..text.len() - item_start.len()].trim_end())
                {
                    let is_multiword =
                        text.split_once(char::is_whitespace).is_some_and(|(_, words)| !words.contains(':'));
                    multiword_id = is_multiword.then(|| text.to_owned());
                }
                // In `a= b=1`, the value of `a` is empty.
                let next_word = start.split(char::is_whitespace).next().unwrap_or_default();
                let is_next_pair = start.len() < after_sign.len()
                    && next_word.starts_with(char::is_alphabetic)
                    && next_word.split([',', ';']).next().is_some_and(|word| word.contains('='));
                let (text, after_value) =
                    if is_next_pair { (String::new(), start) } else { split_value(start) };
                if key.eq_ignore_ascii_case("id")
                    && !text.is_empty()
                    && start.len() == text.len() + after_value.len()
                {
                    id_start = Some(start);
                }
                (value, rest) = (Some(text), after_value.trim_start());
            }
            items.push((key, value));
        }
        Self { items, state: ParsedState::default(), multiword_id }
    }

    /// The value of the last pair with this key, in any letter case. `key: value` counts if `value` is an integer.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.multiword_id
            .as_deref()
            .filter(|_| key.eq_ignore_ascii_case("id"))
            .or_else(|| self.get_token(key))
    }

    /// As [`Fields::get`], but an unquoted id ends at the first space.
    pub(crate) fn get_token(&self, key: &str) -> Option<&str> {
        let mut pairs = self.items.iter().rev().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        pairs.find_map(|(_, value)| value.as_deref()).or_else(|| {
            self.items.array_windows().find_map(|[(label, _), (word, _)]| {
                let is_match =
                    label.strip_suffix(':')?.eq_ignore_ascii_case(key) && word.parse::<i32>().is_ok();
                is_match.then_some(word.as_str())
            })
        })
    }

    /// `None` unless the value is a finite number.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// `None` if the frame states no charge; an error if it states one ambiguously.
    pub fn charge(&self) -> Result<Option<i32>> {
        self.state.get_charge()
    }

    /// `None` if the frame states no multiplicity; an error if it states one ambiguously.
    pub fn multiplicity(&self) -> Result<Option<u32>> {
        self.state.get_multiplicity()
    }
}

/// A key or a word of free text, and the rest of the line.
fn split_key(text: &str) -> (String, &str) {
    split_quoted(text, '"').filter(|(_, rest)| rest.trim_start().starts_with('=')).unwrap_or_else(|| {
        let (key, rest) =
            text.split_at(text.find(|c: char| c.is_whitespace() || c == '=').unwrap_or(text.len()));
        (key.to_owned(), rest)
    })
}

/// A value, and the rest of the line. An array keeps its brackets.
fn split_value(text: &str) -> (String, &str) {
    let is_token_end = |rest: &str| rest.chars().next().is_none_or(|c| c.is_whitespace() || ",;".contains(c));
    let delimited =
        split_quoted(text, '"').or_else(|| split_quoted(text, '\'')).or_else(|| split_array(text));
    delimited
        .filter(|(_, rest)| {
            is_token_end(rest) && !(text.starts_with(['[', '{']) && rest.starts_with([',', ';']))
        })
        .unwrap_or_else(|| {
            let (value, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
            (value.to_owned(), rest)
        })
}

/// The unescaped contents of a leading quoted string; `None` if there is none, or it is not closed.
fn split_quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut contents, mut characters) = (String::new(), text.strip_prefix(quote)?.chars());
    loop {
        match characters.next()? {
            character if character == quote => return Some((contents, characters.as_str())),
            '\\' if quote == '"' => match characters.next()? {
                'n' => contents.push('\n'),
                escaped @ ('"' | '\\') => contents.push(escaped),
                // ASE does not escape backslashes, as in a Windows path.
                other => contents.extend(['\\', other]),
            },
            character => contents.push(character),
        }
    }
}

/// A leading array up to its closing bracket; `None` if there is none before the next pair.
fn split_array(text: &str) -> Option<(String, &str)> {
    let mut depth = 0;
    for (index, character) in text.char_indices() {
        match character {
            '[' | '{' => depth += 1,
            ']' | '}' if depth == 1 => return Some((text[..=index].to_owned(), &text[index + 1..])),
            ']' | '}' if depth > 1 => depth -= 1,
            _ if depth == 0 || character == '=' => return None,
            _ => {}
        }
    }
    None
}

/// The elements of an array in any of the notations `"1 2"`, `{1 2}`, `[1, 2]` and `[[1, 2], [3, 4]]`.
pub(super) fn split_array_elements(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| c.is_whitespace() || "[]{},".contains(c)).filter(|element| !element.is_empty())
}

/// Quotes a value where the libAtoms grammar requires it, and where it has a single quote, which ASE and
/// shell-like parsers would take as the start of a string.
pub(super) fn quote_value(value: &str) -> String {
    if value.is_empty() || value.contains(|c: char| c.is_whitespace() || "=\"',[]{}\\".contains(c)) {
        let escaped =
            value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', " ");
        format!("\"{escaped}\"")
    } else {
        value.to_owned()
    }
}
