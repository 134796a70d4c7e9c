//! Lexical analysis of a comment, for the keywords and numbers that can state a charge or a spin.

use itertools::Itertools;

use crate::io::formats::fields::Fields;

/// What a keyword states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Charge,
    Multiplicity,
    /// The number of unpaired electrons, 2S.
    Unpaired,
    /// Either 2S + 1 or 2S, depending on the program.
    Spin,
    /// `q`, `c`, `m` and `S`, which have other meanings too.
    Letter(char),
    /// The expectation value ⟨S²⟩.
    SpinSquared,
    /// A longer name that ends like a keyword, such as `ligand_charge`.
    OtherCharge,
    OtherSpin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// With its spelling.
    Key(Key, String),
    /// `=` or `:`.
    Assign,
    /// `is_signed` if written with `+` or `-`; `is_locant` if written as the 1 of `1,3`.
    Number {
        value: f64,
        is_signed: bool,
        is_locant: bool,
    },
    Word(String),
}

const CHARGE_NAMES: [&str; 9] =
    ["charge", "charg", "chrg", "chg", "crg", "icharg", "icharge", "qtot", "ladung"];
const MULTIPLICITY_NAMES: [&str; 7] = ["multiplicity", "mult", "multi", "multip", "mul", "mltpl", "2s+1"];
const UNPAIRED_NAMES: [&str; 11] = [
    "unpaired",
    "unpairedelectrons",
    "uhf",
    "nopen",
    "nupdown",
    "2s",
    "ms2",
    "magmom",
    "magneticmoment",
    "magnetization",
    "radicalelectrons",
];
const SPIN_NAMES: [&str; 2] = ["spin", "spinstate"];
/// Qualifiers that leave the meaning of a keyword unchanged.
const KEY_PREFIXES: [&str; 15] = [
    "pubchem",
    "total",
    "tot",
    "net",
    "formal",
    "molecular",
    "molecule",
    "mol",
    "system",
    "overall",
    "spin",
    "numberof",
    "num",
    "n",
    "electronic",
];
/// Words that may stand between a keyword and its value.
const FILLER_WORDS: [&str; 6] = ["of", "is", "and", "state", "electrons", "electron"];

/// Classifies a name without regard to letter case, underscores, hyphens and spaces.
pub fn classify_key(name: &str) -> Option<Key> {
    if let Ok(letter) = name.chars().exactly_one() {
        // A lower-case s is usually the arc length of a reaction path.
        return "qQcCmMS".contains(letter).then_some(Key::Letter(letter.to_ascii_lowercase()));
    }
    let normalized = name.to_lowercase().replace(['_', '-', ' '], "");
    let mut stem = normalized.as_str();
    loop {
        let is_misspelled_multiplicity = stem.starts_with("multiplic") && stem.ends_with(['y', 't', 'e']);
        match stem {
            _ if CHARGE_NAMES.contains(&stem) => return Some(Key::Charge),
            _ if MULTIPLICITY_NAMES.contains(&stem) || is_misspelled_multiplicity => {
                return Some(Key::Multiplicity);
            }
            _ if UNPAIRED_NAMES.contains(&stem) => return Some(Key::Unpaired),
            _ if SPIN_NAMES.contains(&stem) => return Some(Key::Spin),
            "<s**2>" | "<s^2>" | "<s2>" | "<s²>" | "s**2" | "s^2" | "s²" => return Some(Key::SpinSquared),
            _ => {}
        }
        match KEY_PREFIXES.iter().find_map(|prefix| stem.strip_prefix(prefix)) {
            Some(rest) => stem = rest,
            None => break,
        }
    }
    match normalized.as_str() {
        "discharge" => None,
        name if name.ends_with("charge") => Some(Key::OtherCharge),
        name if ["multiplicity", "mult", "spin"].iter().any(|end| name.ends_with(end)) => {
            Some(Key::OtherSpin)
        }
        _ => None,
    }
}

/// Tokenizes a comment. The values of unrelated keys, such as an id, and file names become opaque words.
pub fn tokenize(fields: &Fields) -> Vec<Token> {
    let mut tokens = Vec::new();
    for (key, value) in &fields.items {
        let follows_job_label = tokens.last() == Some(&Token::Word("ORCA-job".into()));
        if follows_job_label {
            tokens.push(Token::Word(String::new()));
            continue;
        }
        push_tokens(key, &mut tokens);
        // ASE rewrites each word of a free-text comment as `word=T`.
        let Some(value) = value.as_deref().filter(|&value| value != "T") else { continue };
        let is_text = ["comment", "title"].iter().any(|name| key.eq_ignore_ascii_case(name));
        if is_text || key.eq_ignore_ascii_case("state") || matches!(tokens.last(), Some(Token::Key(..))) {
            tokens.push(Token::Assign);
            push_tokens(value, &mut tokens);
        } else {
            tokens.extend([Token::Assign, Token::Word(String::new())]);
            // Pairs that are separated by punctuation only, as in `E=-1.2,charge=1`.
            if let Some((_, rest)) = value.split_once([',', ';', '|'])
                && rest.contains(['=', ':'])
                && !key.eq_ignore_ascii_case("id")
            {
                push_tokens(rest, &mut tokens);
            }
        }
    }
    tokens
}

fn push_tokens(text: &str, tokens: &mut Vec<Token>) {
    let text = text.replace(['−', '–'], "-");
    let is_separator = |c: char| c.is_whitespace() || "=:,;|()[]{}\"'#!$&".contains(c);
    let mut pieces = text.split_inclusive(is_separator).peekable();
    while let Some(piece) = pieces.next() {
        let word = piece.trim_end_matches(is_separator);
        let is_locant = piece.ends_with(',') && pieces.peek().is_some_and(|next| !next.starts_with(' '));
        push_word(word.trim_end_matches('.'), is_locant, tokens);
        if piece.ends_with(['=', ':']) {
            tokens.push(Token::Assign);
        }
    }
}

fn push_word(word: &str, is_locant: bool, tokens: &mut Vec<Token>) {
    let is_after_key = matches!(tokens.last(), Some(Token::Key(..)));
    if word.is_empty() || is_after_key && FILLER_WORDS.iter().any(|filler| word.eq_ignore_ascii_case(filler))
    {
        return;
    }
    let is_key =
        |name: &str| classify_key(name).is_some_and(|key| !matches!(key, Key::OtherCharge | Key::OtherSpin));
    let name = word.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['+', '-']);
    if let Some(value) = parse_number(word) {
        tokens.push(Token::Number { value, is_signed: word.contains(['+', '-']), is_locant });
    } else if let Some(key) = classify_key(word).filter(|_| !word.contains(['/', '\\', '.'])) {
        tokens.push(Token::Key(key, word.to_owned()));
    } else if let Some((first, second)) = word.split_once('/')
        && [first, second].iter().all(|part| is_key(part) || parse_number(part).is_some())
    {
        // `charge/mult` and `0/3`.
        [first, second].into_iter().for_each(|part| push_word(part, false, tokens));
    } else if name.len() > 2 && name.len() < word.len() && !name.contains('_') && is_key(name) {
        // `mult3` and `charge-1`.
        [name, &word[name.len()..]].into_iter().for_each(|part| push_word(part, false, tokens));
    } else {
        tokens.push(Token::Word(word.to_owned()));
    }
}

/// Also accepts a trailing sign as in `2-`, and the half-integers `1/2` to `7/2`.
fn parse_number(word: &str) -> Option<f64> {
    let value = match (word.strip_suffix("/2"), word.strip_suffix('-')) {
        (Some(numerator @ ("1" | "3" | "5" | "7")), _) => numerator.parse::<f64>().ok()? / 2.0,
        (_, Some(magnitude)) => -f64::from(magnitude.parse::<u8>().ok()?),
        _ => word.strip_suffix('+').unwrap_or(word).parse().ok()?,
    };
    value.is_finite().then_some(value)
}
