//! The charge and the multiplicity that a comment states. Whatever looks like one is accepted or rejected.

mod tokens;

use std::fmt::Display;

use itertools::Itertools;

pub use self::tokens::{Key, classify_key};
use self::tokens::{Token, tokenize};
use super::fields::Fields;
use crate::chemistry::StatedState;
use crate::error::{Error, Result};

const CHARGE_HELP: &str = "write charge=N with an integer N, or override the charge (--charge)";
const MULTIPLICITY_HELP: &str =
    "write multiplicity=N (2S+1) or unpaired=N, or override the multiplicity (--multiplicity)";

/// The names of the multiplicities from 1.
const MULTIPLICITY_WORDS: [&str; 8] =
    ["singlet", "doublet", "triplet", "quartet", "quintet", "sextet", "septet", "octet"];
const ION_WORDS: [(&str, i32); 6] =
    [("trianion", -3), ("dianion", -2), ("anion", -1), ("cation", 1), ("dication", 2), ("trication", 3)];
/// Words for a spin state that do not determine the multiplicity.
const OPEN_SHELL_WORDS: [&str; 5] = ["high-spin", "highspin", "high_spin", "diradical", "biradical"];
/// Numbers without a keyword, or after a single letter, count only up to these magnitudes.
const MAX_BARE_CHARGE: f64 = 4.0;
const MAX_BARE_MULTIPLICITY: f64 = 8.0;
/// The largest magnitude of a charge or a multiplicity after a keyword.
const MAX_KEYED_VALUE: f64 = 1e6;

/// One quantity of a file: not stated (`Ok(None)`), stated, or ambiguous for the given reason.
pub type Statement<T> = std::result::Result<Option<T>, String>;

/// The charge and multiplicity of a file, whose ambiguities are errors only if the value is needed.
#[derive(Clone, Debug)]
pub struct ParsedState {
    pub charge: Statement<i32>,
    pub multiplicity: Statement<u32>,
}

impl Default for ParsedState {
    fn default() -> Self {
        StatedState::default().into()
    }
}

impl From<StatedState> for ParsedState {
    fn from(state: StatedState) -> Self {
        Self { charge: Ok(state.charge), multiplicity: Ok(state.multiplicity) }
    }
}

impl ParsedState {
    /// Parses an XYZ comment line. `neutral_count` is the electron count of the neutral structure, and
    /// `known_charge` a charge from elsewhere in the file.
    pub fn from_comment(fields: &Fields, neutral_count: i64, known_charge: Option<i32>) -> Self {
        let mut scanner = Scanner { neutral_count, known_charge, ..Scanner::default() };
        let remaining = scanner.scan_keys(&tokenize(fields));
        scanner.scan_bare_numbers(&remaining);
        scanner.scan_ion_words(&remaining);
        scanner.scan_spin_words(&remaining);
        scanner.finish()
    }

    /// Parses the title of a format that has its own fields for the charge: only keywords and spin words count.
    pub fn from_title(title: &str, neutral_count: i64, known_charge: Option<i32>) -> Self {
        let mut scanner = Scanner { neutral_count, known_charge, ..Scanner::default() };
        let remaining = scanner.scan_keys(&tokenize(&Fields::parse(title)));
        scanner.scan_spin_words(&remaining);
        scanner.finish()
    }

    /// Adds a charge that `source`, such as "the formal charges", gives; a conflict makes the charge ambiguous.
    pub fn merge_charge(&mut self, charge: i32, source: &str) {
        self.charge = match self.charge.clone() {
            Ok(Some(stated)) if stated != charge => {
                Err(format!("{source} add up to {charge}, but the stated charge is {stated}"))
            }
            result => result.map(|_| Some(charge)),
        };
    }

    pub fn get_charge(&self) -> Result<Option<i32>> {
        self.charge.clone().map_err(|reason| Error::Input(format!("{reason}: {CHARGE_HELP}")))
    }

    pub fn get_multiplicity(&self) -> Result<Option<u32>> {
        self.multiplicity.clone().map_err(|reason| Error::Input(format!("{reason}: {MULTIPLICITY_HELP}")))
    }

    /// An ambiguous value counts as not stated if `overrides` replaces it.
    pub fn resolve(&self, overrides: StatedState) -> Result<StatedState> {
        Ok(StatedState {
            charge: self.get_charge().or_else(|error| overrides.charge.map(|_| None).ok_or(error))?,
            multiplicity: self
                .get_multiplicity()
                .or_else(|error| overrides.multiplicity.map(|_| None).ok_or(error))?,
        })
    }
}

/// What a comment says of one quantity.
#[derive(Default)]
struct Evidence<T> {
    /// From keywords and numbers.
    values: Vec<T>,
    /// From words such as "triplet", which count only without `values`.
    word_values: Vec<T>,
    /// An invalid statement.
    error: Option<String>,
    /// Text that may be a statement, which is an error only if there is no other.
    ambiguity: Option<String>,
}

impl<T: Copy + PartialEq + Display> Evidence<T> {
    fn to_statement(&self, name: &str) -> Statement<T> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let values = if self.values.is_empty() { &self.word_values } else { &self.values };
        match (values.first(), &self.ambiguity) {
            (Some(first), _) => match values.iter().find(|value| *value != first) {
                Some(other) => Err(format!("the comment gives the {name} as both {first} and {other}")),
                None => Ok(Some(*first)),
            },
            (None, Some(ambiguity)) => Err(ambiguity.clone()),
            (None, None) => Ok(None),
        }
    }
}

#[derive(Default)]
struct Scanner {
    neutral_count: i64,
    known_charge: Option<i32>,
    charge: Evidence<i32>,
    multiplicity: Evidence<u32>,
    /// The integer values of `spin`, `m` and `c`, whose meaning depends on the rest of the comment.
    spin: Option<u32>,
    letter_m: Option<u32>,
    letter_c: Option<i32>,
}

impl Scanner {
    /// Consumes keywords with their values, and returns the other tokens.
    fn scan_keys(&mut self, mut tokens: &[Token]) -> Vec<Token> {
        use Token::{Assign, Number, Word};
        let mut remaining = Vec::new();
        while let [first, rest @ ..] = tokens {
            tokens = rest;
            let Token::Key(key, name) = first else {
                remaining.push(first.clone());
                continue;
            };
            // `charge/multiplicity: 0 3`
            if let (Key::Charge | Key::Letter('q' | 'c'), [Token::Key(second_key, second_name), after @ ..]) =
                (key, rest)
                && let [Number { value: charge, .. }, Number { value: spin, .. }, after @ ..] =
                    after.strip_prefix(&[Assign]).unwrap_or(after)
            {
                self.add_value(*key, name, *charge, true);
                self.add_value(*second_key, second_name, *spin, true);
                tokens = after;
                continue;
            }
            let value_tokens = rest.strip_prefix(&[Assign]).unwrap_or(rest);
            let is_assigned = value_tokens.len() < rest.len();
            match (value_tokens, remaining.last()) {
                ([Number { value, .. }, after @ ..], _) => {
                    self.add_value(*key, name, *value, is_assigned);
                    tokens = after;
                }
                ([Word(word), after @ ..], _) if is_assigned && self.add_word_value(*key, word) => {
                    tokens = after
                }
                _ if is_assigned => {
                    self.reject_value(*key, format!("the value of {name:.30} is not a number"))
                }
                // `+1 charge` and `2 unpaired electrons`
                (_, Some(&Number { value, is_signed, .. })) => {
                    if *key == Key::Charge && is_signed || name.eq_ignore_ascii_case("unpaired") {
                        self.add_value(*key, name, value, false);
                    }
                }
                (_, Some(Word(word))) if *key == Key::Spin && word.eq_ignore_ascii_case("high") => {
                    remaining.push(Word("high-spin".into()));
                }
                _ => {}
            }
            remaining.push(Word(String::new()));
        }
        remaining
    }

    /// `is_assigned` is false for a number that merely follows the keyword, which may be unrelated to it.
    fn add_value(&mut self, key: Key, name: &str, value: f64, is_assigned: bool) {
        let is_integer = value.fract() == 0.0 && value.abs() <= MAX_KEYED_VALUE;
        let is_half_integer =
            (2.0 * value).fract() == 0.0 && (0.0..MAX_BARE_MULTIPLICITY / 2.0).contains(&value);
        let is_small_charge = is_integer && value.abs() <= MAX_BARE_CHARGE;
        let is_small_count = is_integer && (0.0..=MAX_BARE_MULTIPLICITY).contains(&value);
        let text = format!("{name:.30}={value}");
        match key {
            Key::Charge if is_integer => self.charge.values.push(value as i32),
            Key::Multiplicity if is_integer && value >= 1.0 => self.multiplicity.values.push(value as u32),
            // A computed magnetic moment is an integer only up to rounding, and may be negative.
            Key::Unpaired if name.to_lowercase().contains("mag") => match round_sum(value) {
                Some(moment) => self.multiplicity.word_values.push(moment.unsigned_abs() + 1),
                None => self.multiplicity.ambiguity = Some(format!("{text} is not an integer")),
            },
            Key::Unpaired if is_integer && value >= 0.0 => self.multiplicity.values.push(value as u32 + 1),
            Key::Spin if is_integer && value >= 0.0 => self.spin = Some(value as u32),
            Key::Spin if is_half_integer => self.multiplicity.values.push((2.0 * value) as u32 + 1),
            // A negative number after "UHF:" is an energy.
            Key::Unpaired if value < 0.0 && !is_integer => {}
            Key::Charge | Key::Multiplicity | Key::Unpaired | Key::Spin if is_assigned => {
                self.reject_value(key, format!("{text} is not a valid value"));
            }
            Key::Letter('q') if is_small_charge && (is_assigned || value < 0.0) => {
                self.charge.word_values.push(value as i32);
            }
            _ if !is_assigned => {}
            Key::Letter('s') if is_half_integer => {
                self.multiplicity.word_values.push((2.0 * value) as u32 + 1)
            }
            Key::Letter('m') if is_small_count && value >= 1.0 => self.letter_m = Some(value as u32),
            Key::Letter('c') if is_small_charge => self.letter_c = Some(value as i32),
            // ⟨S²⟩ is 0.75 for a doublet and 2 for a triplet.
            Key::SpinSquared if value > 1.5 => {
                self.multiplicity.ambiguity = Some(format!("{text} does not determine the multiplicity"));
            }
            Key::OtherCharge if is_small_charge && value != 0.0 => {
                self.charge.ambiguity = Some(format!("{text} may be the total charge"));
            }
            Key::OtherSpin if is_small_count && value > 1.0 => {
                self.multiplicity.ambiguity = Some(format!("{text} may be the multiplicity"));
            }
            _ => {}
        }
    }

    /// Accepts `multiplicity=triplet` and `charge=neutral`; returns whether it did.
    fn add_word_value(&mut self, key: Key, word: &str) -> bool {
        match (key, find_multiplicity_word(&word.to_lowercase())) {
            (Key::Charge, _) if word.eq_ignore_ascii_case("neutral") => self.charge.values.push(0),
            (Key::Multiplicity | Key::Spin, Some(multiplicity)) => {
                self.multiplicity.values.push(multiplicity)
            }
            _ => return false,
        }
        true
    }

    fn reject_value(&mut self, key: Key, reason: String) {
        match key {
            Key::Charge => self.charge.error = Some(reason),
            Key::Multiplicity => self.multiplicity.error = Some(reason),
            Key::Unpaired | Key::Spin => self.multiplicity.ambiguity = Some(reason),
            _ => {}
        }
    }

    /// Finds `charge multiplicity` as two numbers, the form of Gaussian, ORCA and Psi4, or a lone signed charge.
    fn scan_bare_numbers(&mut self, tokens: &[Token]) {
        let is_integer = |token: &Token| matches!(token, Token::Number { value, .. } if value.fract() == 0.0);
        let mut start = 0;
        for run in tokens.chunk_by(|a, b| is_integer(a) && is_integer(b)) {
            let (is_leading, is_whole) = (start == 0, run.len() == tokens.len());
            start += run.len();
            let next = tokens.get(start);
            match *run {
                _ if next == Some(&Token::Assign) || !is_integer(&run[0]) => {}
                [Token::Number { value, is_signed: true, .. }]
                    if value.abs() <= MAX_BARE_CHARGE && value != 0.0 =>
                {
                    if is_whole || is_leading && get_multiplicity_word(next).is_some() {
                        self.charge.word_values.push(value as i32);
                    } else if (self.neutral_count - value as i64) % 2 == 0 {
                        self.charge.ambiguity = Some(format!("{value:+} in the comment may be a charge"));
                    }
                }
                [
                    Token::Number { value: first, is_signed, is_locant },
                    Token::Number { value: second, .. },
                ] if first.abs() <= MAX_BARE_CHARGE && (1.0..=MAX_BARE_MULTIPLICITY).contains(&second) => {
                    let (charge, multiplicity) = (first as i32, second as u32);
                    // An unsigned positive pair in free text is more often a locant or an index.
                    let is_charge_like = is_signed || charge == 0;
                    let is_certain = is_whole
                        || is_leading && is_charge_like
                        || get_multiplicity_word(next) == Some(multiplicity);
                    let fits = self.fits_electron_count(charge, multiplicity);
                    let is_default = (charge, multiplicity) == (0, 1);
                    if is_certain && fits {
                        self.charge.values.push(charge);
                        self.multiplicity.values.push(multiplicity);
                    } else if is_certain || fits && !is_default && (is_charge_like || !is_locant) {
                        let reason = format!(
                            "\"{charge} {multiplicity}\" in the comment may be a charge and a multiplicity"
                        );
                        let detail = if fits { "" } else { ", but does not fit the electron count" };
                        if charge != 0 {
                            self.charge.ambiguity = Some(reason.clone() + detail);
                        }
                        if multiplicity > 1 || charge == 0 {
                            self.multiplicity.ambiguity = Some(reason + detail);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn scan_ion_words(&mut self, tokens: &[Token]) {
        let is_radical = list_words(tokens).any(|word| word.to_lowercase().starts_with("radical"));
        let mut signs = Vec::new();
        for word in list_words(tokens) {
            let lower = word.to_lowercase();
            let name = lower.trim_start_matches("radical-").trim_end_matches("ic");
            if let Some(&(_, charge)) = ION_WORDS.iter().find(|(ion, _)| *ion == name) {
                signs.push((charge, word, self.fits_electron_count(charge, if is_radical { 2 } else { 1 })));
            } else if word.len() > 1 && word.starts_with(char::is_uppercase) && word.ends_with(['+', '-']) {
                // A formula such as `C6H6+` or `Mg2+`. With an odd electron count, the charge is asked for anyway.
                if self.neutral_count % 2 == 0 {
                    signs.push((if word.ends_with('+') { 1 } else { -1 }, word, false));
                }
            }
        }
        match signs[..] {
            [(charge, _, true)] => self.charge.word_values.push(charge),
            // Opposite signs describe an ion pair.
            [(_, word, _), ..] if signs.iter().map(|(charge, ..)| charge.signum()).all_equal() => {
                self.charge.ambiguity =
                    Some(format!("{word:.30?} in the comment indicates an ion, but not its charge"));
            }
            _ => {}
        }
    }

    fn scan_spin_words(&mut self, tokens: &[Token]) {
        for word in list_words(tokens).map(str::to_lowercase) {
            let components = word.split(['-', '_']).filter_map(find_multiplicity_word).collect_vec();
            let is_compound = matches!(components[..], [multiplicity] if multiplicity > 1
                && self.fits_electron_count(self.get_charge().unwrap_or(0), multiplicity));
            if let Some(multiplicity) = find_multiplicity_word(&word) {
                self.multiplicity.word_values.push(multiplicity);
            } else if is_compound || OPEN_SHELL_WORDS.contains(&word.as_str()) {
                self.multiplicity.ambiguity =
                    Some(format!("{word:.30?} in the comment may be the spin state"));
            }
        }
    }

    fn get_charge(&self) -> Option<i32> {
        self.charge.to_statement("charge").ok().flatten().or(self.known_charge)
    }

    fn fits_electron_count(&self, charge: i32, multiplicity: u32) -> bool {
        (self.neutral_count - i64::from(charge) + i64::from(multiplicity)) % 2 != 0
    }

    fn finish(mut self) -> ParsedState {
        match (self.letter_c, self.letter_m) {
            (Some(charge), Some(_)) => self.charge.word_values.push(charge),
            (Some(charge), None) if charge < 0 || charge > 0 && !self.multiplicity.values.is_empty() => {
                self.charge.ambiguity = Some(format!("c={charge} may be the charge"));
            }
            _ => {}
        }
        let charge = self.get_charge();
        match self.letter_m {
            Some(multiplicity) if charge.is_some() => self.multiplicity.word_values.push(multiplicity),
            Some(value @ 2..) => {
                self.multiplicity.ambiguity = Some(format!("m={value} may be the multiplicity"))
            }
            _ => {}
        }
        if let Some(spin) = self.spin {
            // The two conventions differ in parity, so the electron count decides between them.
            let readings = [spin, spin + 1, 2 * spin + 1];
            match charge {
                _ if self.multiplicity.values.iter().any(|value| readings.contains(value)) => {}
                _ if spin == 0 => self.multiplicity.values.push(1),
                Some(charge) if self.fits_electron_count(charge, spin) => self.multiplicity.values.push(spin),
                Some(_) => self.multiplicity.values.push(spin + 1),
                None => {
                    self.multiplicity.error = Some(format!(
                        "spin={spin} is either multiplicity {spin}, or {spin} unpaired electrons (multiplicity {})",
                        spin + 1
                    ));
                }
            }
        }
        ParsedState {
            charge: self.charge.to_statement("charge"),
            multiplicity: self.multiplicity.to_statement("multiplicity"),
        }
    }
}

/// The integer that a sum of partial charges or moments equals, up to the rounding of its terms.
pub fn round_sum(sum: f64) -> Option<i32> {
    const TOLERANCE: f64 = 0.05;
    ((sum - sum.round()).abs() < TOLERANCE && sum.abs() < MAX_KEYED_VALUE).then(|| sum.round() as i32)
}

/// The words of free text, without paths and file names.
fn list_words(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(|token| match token {
        Token::Word(word) if !word.contains(['/', '\\', '.']) => Some(word.as_str()),
        _ => None,
    })
}

fn find_multiplicity_word(word: &str) -> Option<u32> {
    MULTIPLICITY_WORDS.iter().position(|&name| name == word).map(|index| index as u32 + 1)
}

fn get_multiplicity_word(token: Option<&Token>) -> Option<u32> {
    match token? {
        Token::Word(word) => find_multiplicity_word(&word.to_lowercase()),
        _ => None,
    }
}
