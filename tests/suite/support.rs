//! Sample reactions, and functions that transform and compare structures.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use oard::evaluation::Outcome;
use oard::io::{ReactionSet, Reference, read_structure};
use oard::{Guess, Mapping, Model, NoteCode, Options, Reaction, Structure, Unit};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

pub type Point = Vector3<f64>;

pub const REACTANT: &str = "examples/geometries/ethyl-formate.xyz";
pub const PRODUCT: &str = "examples/geometries/ethylene-and-formic-acid.xyz";
pub const SADDLE: &str = "examples/geometries/ethyl-formate-ts.xyz";
pub const REACTIONS: &str = "tests/data/reactions.xyz";

pub static MODEL: LazyLock<Model> = LazyLock::new(|| Model::built_in().unwrap());

pub fn read_geometry(path: &str) -> Structure {
    read_structure(Path::new(path)).unwrap()
}

pub fn read_example_reaction() -> Reaction {
    Reaction::new(read_geometry(REACTANT), read_geometry(PRODUCT), None, None).unwrap()
}

pub fn read_references(path: impl AsRef<Path>) -> Vec<Reference> {
    ReactionSet::open(path.as_ref()).unwrap().references().unwrap()
}

/// One of the reactions in `tests/data/ends.xyz`.
pub fn read_named_reaction(id: &str) -> Reaction {
    read_reaction_from_set("tests/data/ends.xyz", id)
}

pub fn read_reaction_from_set(path: &str, id: &str) -> Reaction {
    let mut records = ReactionSet::open(Path::new(path)).unwrap().map(Result::unwrap);
    records.find(|record| record.id == id).unwrap().reaction.unwrap()
}

/// The device for the LibTorch tests: `OARD_TEST_DEVICE`, or the CPU.
#[cfg(feature = "torch")]
pub fn get_test_device() -> oard::Device {
    std::env::var("OARD_TEST_DEVICE").map_or(oard::Device::Cpu, |name| name.parse().unwrap())
}

pub fn build_options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

pub fn build_mapping_options(mapping: Mapping) -> Options {
    build_options(|options| options.mapping = mapping)
}

pub fn generate_first_guess_with(reaction: &Reaction, options: &Options) -> Guess {
    MODEL.generate(reaction, options).unwrap().remove(0)
}

pub fn generate_first_guess(reaction: &Reaction) -> Guess {
    generate_first_guess_with(reaction, &Options::default())
}

pub fn get_error_message(reaction: &Reaction, options: &Options) -> String {
    MODEL.generate(reaction, options).unwrap_err().to_string()
}

pub fn has_note(guess: &Guess, code: NoteCode) -> bool {
    guess.notes.iter().any(|note| note.code == code)
}

pub fn create_rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn get_points(structure: &Structure) -> Vec<Point> {
    structure.coordinates(Unit::Angstrom).into_iter().map(Point::from).collect()
}

pub fn build_structure(atoms: impl IntoIterator<Item = (oard::Element, Point)>) -> Structure {
    let (elements, coordinates): (Vec<_>, Vec<[f64; 3]>) =
        atoms.into_iter().map(|(element, point)| (element, <[f64; 3]>::from(point))).unzip();
    Structure::new(elements, &coordinates, Unit::Angstrom).unwrap()
}

/// Parses XYZ atom lines that are separated by semicolons.
pub fn parse_structure(atoms: &str) -> Structure {
    build_structure(atoms.split(';').map(|atom| {
        let (symbol, x, y, z) = atom.split_whitespace().collect_tuple().unwrap();
        (symbol.parse().unwrap(), Point::from([x, y, z].map(|word| word.parse().unwrap())))
    }))
}

pub fn transform_positions(
    structure: &Structure,
    mut transform: impl FnMut(usize, Point) -> Point,
) -> Structure {
    build_structure(
        get_points(structure)
            .into_iter()
            .enumerate()
            .map(|(atom, point)| (structure.elements()[atom], transform(atom, point))),
    )
}

pub fn create_mirror_image(structure: &Structure) -> Structure {
    transform_positions(structure, |_, point| Point::new(-point.x, point.y, point.z))
}

pub fn permute_atoms(structure: &Structure, permutation: &[usize]) -> Structure {
    let points = get_points(structure);
    build_structure(permutation.iter().map(|&atom| (structure.elements()[atom], points[atom])))
}

pub fn shuffle_atoms(structure: &Structure, rng: &mut ChaCha8Rng) -> Structure {
    let mut permutation = (0..structure.elements().len()).collect_vec();
    permutation.shuffle(rng);
    permute_atoms(structure, &permutation)
}

pub fn list_bonds(structure: &Structure) -> Vec<[usize; 2]> {
    let elements = structure.elements();
    let is_bond = |&[i, j]: &[usize; 2]| {
        structure.distance(i, j) < 1.25 * (elements[i].radius() + elements[j].radius()) + 0.05
    };
    (0..elements.len()).array_combinations().filter(is_bond).collect()
}

/// Rotates each molecule at random, and moves it far from the others.
pub fn scatter_molecules(structure: &Structure, rng: &mut ChaCha8Rng) -> Structure {
    let mut first_atom = (0..structure.elements().len()).collect_vec();
    for [i, j] in list_bonds(structure) {
        let (keep, drop) = (first_atom[i].min(first_atom[j]), first_atom[i].max(first_atom[j]));
        first_atom.iter_mut().filter(|first| **first == drop).for_each(|first| *first = keep);
    }
    let mut draw_rotation =
        || UnitQuaternion::from_quaternion(Quaternion::from([(); 4].map(|()| rng.random_range(-1.0..1.0))));
    let (rotations, points) =
        (first_atom.iter().map(|_| draw_rotation()).collect_vec(), get_points(structure));
    transform_positions(structure, |atom, point| {
        let first = first_atom[atom];
        rotations[first] * (point - points[first]) + Point::new(60.0 * first as f64, 3.0, -5.0)
    })
}

pub fn replace_endpoints(original: &Reaction, reactant: Structure, product: Structure) -> Reaction {
    Reaction::new(reactant, product, Some(original.state().charge), Some(original.state().multiplicity))
        .unwrap()
}

pub fn replace_product(original: &Reaction, product: Structure) -> Reaction {
    replace_endpoints(original, original.reactant().clone(), product)
}

/// The per-atom RMSD in Å, minimized over rigid transforms, mirroring and equivalent atoms.
pub fn compute_rmsd(a: &Structure, b: &Structure) -> f64 {
    Outcome::new(a, a, Some((b, 0.0))).rmsd
}

/// The signed volume of four atoms.
pub fn compute_signed_volume(structure: &Structure, atoms: [usize; 4]) -> f64 {
    let [a, b, c, d] = atoms.map(|atom| get_points(structure)[atom]);
    (b - a).dot(&(c - a).cross(&(d - a)))
}

pub struct ProgramRun {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

pub fn run_oard(arguments: &[&str]) -> ProgramRun {
    let run = Command::new(env!("CARGO_BIN_EXE_oard")).args(arguments).output().unwrap();
    let [output, messages] = [run.stdout, run.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!messages.contains("panicked"), "{messages}");
    ProgramRun { succeeded: run.status.success(), stdout: output, stderr: messages }
}

/// Asserts that the program succeeds, and returns its standard output.
pub fn get_oard_output(arguments: &[&str]) -> String {
    let run = run_oard(arguments);
    assert!(run.succeeded, "{}", run.stderr);
    run.stdout
}

pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }
}

pub fn read_text(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Property tests that draw the same cases on every run.
pub fn create_seeded_config(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
