//! Isotope labels in every format.

use oard::io::format_frame;

use super::*;

const MOLFILE: &str = "\n\n\n  3  2  0  0  0  0  0  0  0  0999 V2000
    0.0000    0.0000    0.1200 O   0  0
    0.0000    0.7600   -0.4700 H   0  0
    0.0000   -0.7600   -0.4700 H   0  0
  1  2  1  0
  1  3  1  0
M  END
";

#[test]
fn every_format_labels_isotopes() {
    let rows = "O 0 0 0.12 17.99916\nH 0 0.76 -0.47 2.0141\nH 0 -0.76 -0.47 1.008\n";
    let coord = "$coord angs\n0 0 0.12 o\n0 0.76 -0.47 h\n0 -0.76 -0.47 h\n";
    for text in [
        WATER.replace("O ", "18O ").replacen("H ", "D ", 1),
        format!("3\nProperties=species:S:1:pos:R:3:masses:R:1\n{rows}"),
        MOLFILE.replace("M  END", "M  ISO  3   1  18   2   2   3   1\nM  END"),
        MOLFILE.replace("O   0", "O   2").replacen("H   0", "H   1", 1),
        "#\n\ntitle\n\n0 1\nO(Iso=18) 0 0 0.12\nH(Fragment=1, iso=2.014) 0 0.76 -0.47\nH 0 -0.76 -0.47\n"
            .into(),
        "* xyz 0 1\nO 0 0 0.12 M = 17.999\nH 0 0.76 -0.47 M=2.014\nH 0 -0.76 -0.47\n*\n".into(),
        format!(
            "{coord}$atoms\no 1 \\\n  mass =17.999\nh 2 \\\n  basis =h SVP \\\n  mass =2.014\nh 3\n$end\n"
        ),
    ] {
        assert_eq!(parse_file(&text).expect(&text).structure.mass_numbers(), [18, 2, 0], "{text}");
    }
    let log = load_sample("ethyl-formate.log");
    for (text, index, mass_number) in [
        (
            load_sample("ethyl-formate-v3000.mol")
                .lines()
                .map(|line| line.to_owned() + if line.starts_with("M  V30 2 C") { " MASS=13" } else { "" })
                .join("\n"),
            1,
            13,
        ),
        (log.replacen("\n H       ", "\n H(Iso=3)", 1), 5, 3),
        (
            log + " Atom     2 has atomic number  6 and mass  13.00335\n Atom     4 has atomic number  6 and mass  12.00000\n",
            1,
            13,
        ),
        (
            load_sample("ethyl-formate.out")
                .replace(" 5 H     1.0000    0     1.008", " 5 H     1.0000    0     2.014"),
            5,
            2,
        ),
        (load_sample("ethyl-formate.pdb").replacen("           H\n", "           D\n", 1), 5, 2),
    ] {
        let mut expected = [0; 11];
        expected[index] = mass_number;
        assert_eq!(parse_file(&text).unwrap().structure.mass_numbers(), expected, "{text}");
    }
}

#[test]
fn isotopes_survive_joining_and_writing() {
    let heavy_water = parse_xyz(WATER).with_mass_numbers(&[16, 2, 3]).unwrap();
    let joined = Structure::join(&[parse_xyz(WATER), heavy_water]).unwrap();
    assert_eq!(parse_xyz(format_frame(&joined, &[])).mass_numbers(), [0, 0, 0, 0, 2, 3]);
    assert_eq!([0, 1, 4].map(|atom| joined.mass(atom)), [15.999, 1.008, 2.014102]);
}

#[test]
fn invalid_isotopes_are_rejected() {
    let labeled = WATER.replacen("H ", "D ", 1);
    assert_error(
        parse_reaction(&[&labeled], &[WATER], StatedState::default()),
        "has 1 × H-2 and the product has no isotope",
    );
    assert_error(
        parse_xyz(WATER).with_mass_numbers(&[2, 0, 0]),
        "atom O1: O has no isotope with mass number 2",
    );
}
