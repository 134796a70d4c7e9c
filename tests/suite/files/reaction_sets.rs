//! Repeated ids and truncation in reaction sets.

use oard::io::{ReactionSet, Record};

use super::*;

fn format_set(ids: &[&str]) -> String {
    let frames = ids.iter().cartesian_product(["reactant", "product"]);
    frames.map(|(id, role)| replace_comment(&read_text(REACTANT), &format!("id={id} role={role}"))).collect()
}

fn parse_set(text: &str) -> Result<Vec<Record>> {
    ReactionSet::open(Path::new(&TestDirectory::new().write("set.xyz", text)))?.collect()
}

#[test]
fn a_repeated_id_is_an_error_at_any_position() {
    let mut records = parse_set(&format_set(&["a", "b", "b", "c", "a"])).unwrap();
    let validity = records.iter().map(|record| (record.id.as_str(), record.reaction.is_ok())).collect_vec();
    assert_eq!(validity, [("a", true), ("b", false), ("c", true), ("a", false)]);
    assert_error(records.remove(3).reaction, "the id is used twice: it occurs again at line 105");
}

#[test]
fn words_after_an_unquoted_id_belong_to_it_if_all_frames_have_them() {
    let text = format_set(&["step 1", "step 2", "c"]).replace("c role=product", "c optimized role=product");
    let records = parse_set(&text).unwrap();
    assert!(records.iter().all(|record| record.reaction.is_ok()));
    assert_eq!(records.iter().map(|record| &record.id).collect_vec(), ["step 1", "step 2", "c"]);
}

#[test]
fn truncation_inside_the_last_reaction_is_an_error_of_the_file() {
    let (text, first_length) = (format_set(&["a", "b"]), format_set(&["a"]).len());
    for length in first_length + 1..text.len() - 1 {
        assert_error(parse_set(&text[..length]), "cut off");
    }
    let invalid_atom = format_set(&["a"]) + &format_set(&["b"]).replace("\nO ", "\nXx ");
    assert_eq!(
        parse_set(&invalid_atom).unwrap().iter().map(|record| record.reaction.is_ok()).collect_vec(),
        [true, false]
    );
}
