//! The reader of every geometry format, and that of reaction sets.
#![no_main]

use oard::Unit;
use oard::io::{ReactionSet, read_reaction, read_structure};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = oard_fuzz::write_temporary_file(bytes);
    let paths = [file.path().to_owned()];
    match read_structure(file.path()) {
        Ok(structure) => {
            assert!(structure.coordinates(Unit::Angstrom).concat().iter().all(|x| x.is_finite()));
            drop(read_reaction(&[paths.clone(), paths.clone()].concat(), &paths, None, None));
            drop(read_reaction(&paths, &paths, None, None));
            drop(read_reaction(&paths, &paths, Some(-1), Some(2)));
        }
        Err(_) => drop(read_reaction(&paths, &[], None, None)),
    }
    ReactionSet::open(file.path()).into_iter().flatten().for_each(drop);
});
