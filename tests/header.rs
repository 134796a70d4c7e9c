//! The committed C header equals the generated one, and the bindings cover it.

use std::fs;

const HEADER_PATH: &str = "include/oard.h";

#[test]
fn header_matches_source() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs").generate().unwrap();
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    if std::env::var_os("OARD_UPDATE_HEADER").is_some() {
        fs::write(HEADER_PATH, &generated).unwrap();
    }
    assert!(
        fs::read(HEADER_PATH).unwrap() == generated,
        "{HEADER_PATH} is stale: rerun this test with OARD_UPDATE_HEADER=1"
    );
}

#[test]
fn every_binding_uses_every_function() {
    let header = fs::read_to_string(HEADER_PATH).unwrap();
    let is_declaration = |line: &&str| !line.starts_with([' ', '/']) && !line.starts_with("typedef");
    let declarations = header.lines().filter(is_declaration);
    let names = declarations.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    // Fortran fills the option structs itself, and `oard_read_structure` supersedes `oard_read_xyz`.
    let functions: Vec<_> =
        names.filter(|&name| !name.ends_with("_init") && name != "oard_read_xyz").collect();
    assert!(functions.len() > 40);
    for binding in ["fortran/oard_c.f90", "cpp/oard.hpp", "python/oard/_abi.py"] {
        let source = fs::read_to_string(format!("bindings/{binding}")).unwrap();
        for function in &functions {
            assert!(source.contains(function), "bindings/{binding} lacks {function}");
        }
    }
}

#[test]
fn fortran_constants_match_header() {
    let fortran = fs::read_to_string("bindings/fortran/oard_c.f90").unwrap();
    let header = fs::read_to_string(HEADER_PATH).unwrap();
    let constants: Vec<_> =
        header.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect();
    assert!(constants.len() > 20);
    for (name, value) in constants {
        let declaration = format!(":: {} = {value}", name.to_lowercase());
        assert!(
            fortran.lines().any(|line| line.ends_with(&declaration)),
            "the Fortran module lacks `{declaration}`"
        );
    }
}
