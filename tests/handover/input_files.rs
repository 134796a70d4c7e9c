//! The text of the input files for DFT programs. `scripts/test-dft` runs some of them.

use std::sync::LazyLock;

use itertools::Itertools;
use oard::handover::{DeckOptions, Handover, Program};
use oard::io::format_frame;
use oard::{Reaction, Result};
use proptest::prelude::*;

use crate::geometry::list_edge_cases;
use crate::support::*;

fn write_input_with(
    reaction: &Reaction,
    program: Program,
    configure: impl FnOnce(&mut DeckOptions),
) -> Result<String> {
    let mut options = DeckOptions::default();
    configure(&mut options);
    Handover::new(reaction, &generate_first_guess(reaction))?.deck(program, &options)
}

fn write_input(reaction: &Reaction, program: Program) -> String {
    write_input_with(reaction, program, |_| ()).unwrap()
}

fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{text}"))
            .1;
    }
}

fn build_iodine_abstraction() -> Reaction {
    let endpoints = ["H 0 0 0; I 1.61 0 0; Cl -5 0 0", "H 0 0 0; I 6 0 0; Cl -1.28 0 0"].map(parse_structure);
    let [reactant, product] = endpoints;
    Reaction::new(reactant, product, None, Some(2)).unwrap()
}

#[test]
fn each_input_relaxes_optimizes_and_verifies_in_order() {
    for (program, steps) in [
        (
            Program::Orca,
            &["LooseOpt", "{B 2 3 C}", "* xyz 0 1", "OptTS Freq IRC", "Calc_Hess true", "TS_Mode {B "][..],
        ),
        (
            Program::Gaussian,
            &[
                "PBE1PBE/Def2SVP",
                "\n\n0 1\n",
                "B 3 4 F",
                "\n\n--Link1--",
                "TS,CalcFC",
                "Freq",
                "B 3 4 A",
                "IRC=",
            ],
        ),
        (
            Program::NwChem,
            &[
                "spring bond 3 4",
                "optimize",
                "clear",
                "hessian",
                "inhess 2",
                "saddle\n\n",
                "frequencies",
                "mepgs",
            ],
        ),
        (
            Program::QChem,
            &[
                "JOBTYPE opt",
                "\nstre 3 4 ",
                "@@@",
                "JOBTYPE freq",
                "JOBTYPE ts",
                "HESSIAN read",
                "JOBTYPE freq",
                "rpath",
            ],
        ),
        (Program::Cp2k, &["VIBRATIONAL_ANALYSIS", "METHOD DIMER", "&DIMER_VECTOR", "&KIND O", "&KIND H"]),
        (Program::Psi4, &["frozen_distance=\"3 4", "opt_type=\"ts\"", "frequency(", "opt_type=\"irc\""]),
        (Program::PyScf, &["distance 3 4", "transition=True", "harmonic_analysis", "irc=True"]),
    ] {
        assert_in_order(&write_input(&read_example_reaction(), program), steps);
        let short = write_input_with(&read_example_reaction(), program, |options| options.irc = false)
            .unwrap()
            .to_lowercase();
        assert!(!["irc", "rpath", "mepgs"].iter().any(|word| short.contains(word)), "{short}");
    }
}

#[test]
fn every_input_contains_the_guess_once_for_edge_case_reactions() {
    for ((name, reaction), &program) in list_edge_cases().into_iter().cartesian_product(Program::ALL) {
        let (text, frame) =
            (write_input(&reaction, program), format_frame(&generate_first_guess(&reaction).structure, &[]));
        assert_eq!(text.matches(&frame.lines().skip(2).join("\n")).count(), 1, "{name}: {text}");
        assert!(text.is_ascii() && !text.contains("NaN"), "{name}: {text}");
        // Two atoms have nothing else to relax, and an inversion has no bond to freeze.
        let freezes = [" C}", " F\n\n", "spring", "stre ", "frozen"].iter().any(|word| text.contains(word));
        assert_eq!(
            freezes,
            program != Program::Cp2k && !["atoms", "inversion"].contains(&&*name),
            "{name}: {text}"
        );
    }
}

#[test]
fn the_dimer_starts_along_the_mode() {
    let text = write_input(&read_example_reaction(), Program::Cp2k);
    let numbers = text
        .split("DIMER_VECTOR")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .filter_map(|word| word.parse::<f64>().ok());
    let mode = Handover::new(&read_example_reaction(), &generate_first_guess(&read_example_reaction()))
        .unwrap()
        .mode()
        .concat();
    assert!(numbers.zip_eq(mode).all(|(written, exact)| (written - exact).abs() < 1e-6));
}

#[test]
fn defaults_suit_anions_radicals_and_heavy_elements() {
    for (program, anion, heavy_radical) in [
        (Program::Orca, &["def2-SVPD", "* xyz -1 1"][..], &["* xyz 0 2"][..]),
        (Program::Gaussian, &["6-31+G(d,p)", "\n-1 1\n"], &["Def2SVP", "\n0 2\n"]),
        (Program::NwChem, &["charge -1", "def2-SVPD"], &["I library def2-ecp", "odft", "mult 2"]),
        (Program::QChem, &["\n-1 1\n", "def2-SVPD"], &["\n0 2\n", "ECP def2-ECP", "UNRESTRICTED true"]),
        (Program::Cp2k, &["CHARGE -1"], &["MULTIPLICITY 2", "UKS", "&KIND I"]),
        (Program::Psi4, &["\n-1 1\n", "def2-SVPD"], &["\n0 2\n", "\"uhf\""]),
        (Program::PyScf, &["def2-SVPD", "charge=-1, spin=0)", "RKS"], &["spin=1, ecp={\"I\"", "UKS"]),
    ] {
        assert_in_order(&write_input(&read_named_reaction("sn2"), program), anion);
        assert_in_order(&write_input(&build_iodine_abstraction(), program), heavy_radical);
    }
}

#[test]
fn a_level_is_written_as_given_or_refused_with_the_reason() {
    let write_level = |reaction: &Reaction, program, method: &str, basis: &str| {
        write_input_with(reaction, program, |options| {
            (options.method, options.basis) = (Some(method.into()), Some(basis.into()))
        })
        .unwrap_or_else(|error| error.to_string())
    };
    assert_in_order(
        &write_level(&read_example_reaction(), Program::Orca, "wB97X", "6-31G*"),
        &["! wB97X 6-31G* "],
    );
    assert_in_order(
        &write_level(&read_example_reaction(), Program::Gaussian, "B3LYP-D3(BJ)", "def2-TZVP"),
        &["B3LYP/Def2TZVP Emp"],
    );
    assert_in_order(
        &write_level(&read_example_reaction(), Program::Cp2k, "wB97X", "DZVP-GTH"),
        &["cannot set up wB97X"],
    );
    assert_in_order(
        &write_level(&read_example_reaction(), Program::Cp2k, "pbe", "def2-SVP"),
        &["made for GTH"],
    );
    assert_in_order(
        &write_level(&build_iodine_abstraction(), Program::PyScf, "pbe", "lanl2dz"),
        &["core potential", " for I"],
    );
    for text in ["", "pbe\nend", "pbe\"); print(\"", "pbe opt", "$x", "{x}", "#", "β3LYP", &"b".repeat(99)] {
        assert_in_order(
            &write_level(&read_example_reaction(), Program::PyScf, text, "sto-3g"),
            &["the method", "is not one name"],
        );
        assert_in_order(
            &write_level(&read_example_reaction(), Program::NwChem, "pbe", text),
            &["the basis", "is not one name"],
        );
    }
}

static EXAMPLE: LazyLock<Handover> = LazyLock::new(|| {
    Handover::new(&read_example_reaction(), &generate_first_guess(&read_example_reaction())).unwrap()
});

/// Returns the example's input file, or the error message.
fn write_example(program: Program, configure: impl FnOnce(&mut DeckOptions)) -> String {
    let mut options = DeckOptions::default();
    configure(&mut options);
    EXAMPLE.deck(program, &options).unwrap_or_else(|error| format!("error: {error}"))
}

#[test]
fn a_method_has_each_programs_spelling_or_is_refused() {
    use Program::*;
    for (method, program, expected) in [
        ("wB97X-D3BJ", Orca, "! wB97X-D3BJ def2-SVP "),
        ("ωB97M-D3(BJ)", Orca, "! wB97M-D3BJ def2-SVP "),
        ("wb97m-d3bj", Psi4, "method = \"wb97m-d3bj\""),
        ("wB97X-D3BJ", PyScf, "xc=\"wb97x-d3bj\")\n    field.grids.level = 4\n    field.max"),
        ("wB97X-D3BJ", Gaussian, "not available for gaussian: it is for orca, psi4, pyscf"),
        ("wB97X-D3BJ", QChem, "not available"),
        ("wB97M-D3BJ", NwChem, "not available"),
        ("wB97X-D3", QChem, "METHOD wB97X-D3\nBASIS def2-SVP\nSCF"),
        ("wB97X-D", Gaussian, "#P wB97XD/Def2SVP NoSymm"),
        ("wB97XD", Orca, "not available"),
        ("wB97X-V", Orca, "! wB97X-V def2-SVP TightSCF OptTS NumFreq"),
        ("B97-D3", Gaussian, "#P B97D3/Def2SVP NoSymm"),
        ("B97-D3BJ", NwChem, "xc becke97-d\n  disp vdw 4"),
        ("wB97M-V-D3BJ", Orca, "no added dispersion"),
        ("wB97M-D3", Orca, "refitted"),
        ("M06-2X-D3BJ", Orca, "no D3(BJ) parameters"),
        ("M06-2X-D3", Gaussian, "M062X/Def2SVP EmpiricalDispersion=GD3 "),
        ("b3lyp-d3", Orca, "! B3LYP D3ZERO def2"),
        ("r2SCAN-D4", Orca, "! r2SCAN D4 def2"),
        ("b3lyp-d4", Gaussian, "D4 dispersion is not available"),
        ("r2SCAN-3c", Orca, "! r2SCAN-3c TightSCF OptTS Freq"),
        ("B3LYP-3c", Orca, "! B3LYP-3c TightSCF"),
        ("B97-3c", Psi4, "dict(reference="),
        ("B97-3c", PyScf, "basis=\"def2-mTZVP\""),
        ("PBEh-3c", QChem, "METHOD PBEh-3c\nBASIS def2-mSVP\n"),
        ("r2SCAN-3c", Gaussian, "not available"),
        ("GFN2-xTB", Orca, "! XTB2 TightSCF OptTS NumFreq"),
        ("GFN2-xTB", Cp2k, "not available"),
        ("xtb", PyScf, "not available"),
        ("PM6", Gaussian, "#P PM6 NoSymm"),
        ("PM7R6", Gaussian, "#P PM7R6 NoSymm"),
        ("PM6", NwChem, "not available"),
    ] {
        assert_in_order(&write_example(program, |options| options.method = Some(method.into())), &[expected]);
    }
    let with_basis = write_example(Orca, |options| {
        (options.method, options.basis) = (Some("r2scan-3c".into()), Some("def2-TZVP".into()));
    });
    assert_in_order(&with_basis, &["defines its own basis set"]);
}

#[test]
fn a_basis_has_each_programs_spelling_or_is_refused() {
    for (basis, program, expected) in [
        ("def2-SV(P)", Program::Gaussian, "/Def2SVPP "),
        ("DEF2-tzvpp", Program::Gaussian, "/Def2TZVPP "),
        ("def2-TZVPD", Program::Gaussian, "not built into gaussian"),
        ("ma-def2-SVP", Program::Gaussian, "not built into gaussian"),
        ("Def2SVPP", Program::Orca, " def2-SV(P) "),
        ("def2TZVPD", Program::QChem, "BASIS def2-TZVPD\n"),
        ("6-31+G(d,p)", Program::NwChem, "\"6-31+G**\""),
    ] {
        assert_in_order(&write_example(program, |options| options.basis = Some(basis.into())), &[expected]);
    }
}

#[test]
fn the_solvent_cores_and_memory_reach_every_step() {
    for (program, resources, solvent, step_count) in [
        (Program::Orca, &["%maxcore 3000", "nprocs 4"][..], "CPCM(water)", 2),
        (Program::Gaussian, &["%Mem=16000MB", "%NProcShared=4"], "SCRF=(CPCM,Solvent=Water)", 3),
        (Program::NwChem, &["mpirun -np 4", "memory total 4000 mb"], "cosmo\n  dielec 78.355", 1),
        (Program::QChem, &["-nt 4", "MEM_TOTAL 16000"], "$solvent\nDielectric 78.355", 5),
        (Program::Cp2k, &["mpirun -np 4", "4000 MB per process"], "DIELECTRIC_CONSTANT 78.355", 1),
        (Program::Psi4, &["memory 16000 MB", "set_num_threads(4)"], "78.355", 1),
        (Program::PyScf, &["num_threads(4)", "max_memory=16000"], "eps=78.355", 1),
    ] {
        let text = write_example(program, |options| {
            (options.solvent, options.cores, options.memory_mb) = (Some("H2O".into()), Some(4), Some(16000));
        });
        assert_in_order(&text, resources);
        assert_eq!(text.matches(solvent).count(), step_count, "{text}");
    }
}

#[test]
fn isotopes_reach_every_input() {
    let endpoints = ["H -1.07 0 0; C 0 0 0; N 1.15 0 0", "H 2.17 0 0; C 0 0 0; N 1.17 0 0"];
    let [reactant, product] =
        endpoints.map(|atoms| parse_structure(atoms).with_mass_numbers(&[2, 0, 0]).unwrap());
    let reaction = Reaction::new(reactant, product, None, None).unwrap();
    for (program, expected) in [
        (Program::Orca, &["OptTS", "\nH ", " M = 2.0141"][..]),
        (Program::Gaussian, &["\nH(Iso=2) "]),
        (Program::NwChem, &["\nH2 ", " mass 2.0141"]),
        (Program::QChem, &["JOBTYPE ts", "ISOTOPES true", "$isotopes\n1 0\n1\n1 2.0141"]),
        (Program::Cp2k, &["\nH2 ", "&KIND H2", "ELEMENT H", "MASS 2.0141"]),
        (Program::Psi4, &["\nH@2.0141"]),
        (Program::PyScf, &["nucprop = {1: {\"mass\": 2.0141"]),
    ] {
        assert_in_order(&write_input(&reaction, program), expected);
    }
    let with_xtb = write_input_with(&reaction, Program::Cp2k, |options| options.method = Some("xtb".into()));
    assert_in_order(&with_xtb.unwrap_err().to_string(), &["loses isotope masses"]);
}

#[test]
fn different_job_names_give_different_checkpoint_files() {
    let long = "a".repeat(45);
    let names = [&format!("{long}1"), &format!("{long}2"), "ts-α", "ts-β", "a b", "a.b", "a_b"];
    let checkpoints = names.map(|name| {
        write_example(Program::Gaussian, |options| options.name = name.into())
            .lines()
            .next()
            .unwrap()
            .to_owned()
    });
    assert!(checkpoints.iter().all_unique(), "{checkpoints:?}");
    assert_eq!(checkpoints[6], "%Chk=a_b.chk");
}

#[test]
fn a_supplied_hessian_replaces_the_relaxation_and_the_first_hessian() {
    const DIMENSION: usize = 33;
    let get_value =
        |row: usize, column: usize| -0.5 + (row.max(column) * 100 + row.min(column)) as f64 * 1e-4;
    let indices = (0..DIMENSION).cartesian_product(0..DIMENSION);
    let full = indices.clone().map(|(row, column)| get_value(row, column)).collect_vec();
    let lower = indices
        .filter(|(row, column)| column <= row)
        .map(|(row, column)| get_value(row, column))
        .collect_vec();
    let blocks = (0..DIMENSION)
        .step_by(5)
        .flat_map(|first| (0..DIMENSION).cartesian_product(first..DIMENSION.min(first + 5)));
    let in_blocks = blocks.map(|(row, column)| get_value(row, column)).collect_vec();
    let handover = EXAMPLE.clone().with_hessian(&full).unwrap();

    for (program, keyword, absent, companion, expected_values) in [
        (
            Program::Orca,
            "InHessName \"ts-initial.hess\"",
            ["Calc_Hess", " C}"],
            Some("ts-initial.hess"),
            &in_blocks,
        ),
        (Program::Gaussian, "TS,FCCards", ["CalcFC", "ModRedundant"], None, &lower),
        (Program::NwChem, "inhess 2", ["task dft hessian", "spring"], Some("ts.hess"), &lower),
        (Program::Psi4, "cart_hess_read=True", ["\"ts\", full_hess", "frozen"], None, &full),
        (Program::PyScf, "numpy.loadtxt", ["hessian = compute_hessian(mol)\n\n", "frozen"], None, &full),
    ] {
        let files = handover.input_files(program, &DeckOptions::default()).unwrap();
        assert!(
            files.input.contains(keyword) && !absent.iter().any(|text| files.input.contains(text)),
            "{}",
            files.input
        );
        assert_eq!(files.companions.first().map(|(name, _)| name.as_str()), companion);
        let text = files.companions.first().map_or(&files.input, |(_, text)| text);
        let decimals = text.split_whitespace().filter(|word| word.contains('.'));
        let values = decimals.filter_map(|word| word.parse::<f64>().ok()).collect_vec();
        let is_match = |window: &[f64]| window.iter().zip(expected_values).all(|(a, b)| (a - b).abs() < 1e-7);
        assert!(values.windows(expected_values.len()).any(is_match), "{text}");
    }
    // An input that cannot read the Hessian computes its own.
    for program in [Program::Orca, Program::NwChem, Program::QChem, Program::Cp2k] {
        assert_eq!(handover.deck(program, &DeckOptions::default()).unwrap(), write_example(program, |_| ()));
    }
}

proptest! {
    #![proptest_config(create_seeded_config(32))]

    #[test]
    fn a_job_name_adds_no_syntax(name in "[ -~\né]{0,60}", program in proptest::sample::select(Program::ALL)) {
        let extract_syntax = |text: String| text.replace(|character: char| character.is_ascii_alphanumeric() || "-_".contains(character), "");
        let named = write_input_with(&read_example_reaction(), program, |options| options.name = name).unwrap();
        prop_assert_eq!(extract_syntax(named), extract_syntax(write_input(&read_example_reaction(), program)));
    }
}
