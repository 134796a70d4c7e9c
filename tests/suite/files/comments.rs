//! Charges and spins in XYZ comments.

use super::*;

fn parse_comment(xyz: &str, comment: &str) -> Result<(Option<i32>, Option<u32>)> {
    parse_file(replace_comment(xyz, comment)).map(|stated| (stated.state.charge, stated.state.multiplicity))
}

/// `comments` are separated by line breaks and by ` ~ `.
#[track_caller]
fn assert_state(xyz: &str, comments: &str, expected: (Option<i32>, Option<u32>)) {
    let results = split_comments(comments).map(|comment| (comment, parse_comment(xyz, comment)));
    let failures = results.filter(|(_, result)| result.as_ref().ok() != Some(&expected)).collect_vec();
    assert!(failures.is_empty(), "expected {expected:?}, but found {failures:#?}");
}

fn split_comments(comments: &str) -> impl Iterator<Item = &str> {
    comments.lines().flat_map(|line| line.split(" ~ ")).map(str::trim)
}

#[test]
fn spellings_of_a_neutral_triplet_are_accepted() {
    let comments = r#"0 3 ~ 0,3 ~ 0, 3 ~ 0/3 ~ (0,3) ~ [0, 3] ~ 0 3 triplet ~ 0 3 H2O ~ +0 3 ~ * 0 3 triplet
        charge:0 mult:3 ~ charge = 0 mult = 3 E = -76.1 ~ Charge= 0 Multiplicity= 3 ~ charge=0,mult=3
        charge=0; multiplicity=3; ~ charge 0 multiplicity 3 ~ q=0 m=3 ~ c=0 m=3 ~ Q = 0 | S = 1 | MND = 5
        --chrg 0 --uhf 2 ~ charge=0 spin=3 ~ charge=0 spin=2 ~ charge="0" mult=3.0 ~ charge/mult: 0 3
        charge, multiplicity = 0, 3 ~ {"charge": 0, "multiplicity": 3} ~ E=-76.1,charge=0,mult=3
        water (charge=0, mult=3) ~ comment="charge=0 mult=3" ~ 0=T 3=T ~ total charge = 0, spin multiplicity = 3
        charge=neutral state=triplet ~ charge=0 multiplicity=3 spin=1 ~ chg0 mult3 ~ # charge 0 # mult 3
        Charge and multiplicity: 0 3 ~ TotalCharge=0 SpinMultiplicity=3"#;
    assert_state(WATER, comments, (Some(0), Some(3)));
}

#[test]
fn a_spin_alone_leaves_the_charge_unstated() {
    let comments = "multiplicity =3 ~ mult= 3 ~ MULT 3 ~ triplet ~ Triplet water ~ water, triplet. ~ triplet=T
        2S+1=3 ~ 2S=2 ~ S=1 ~ uhf=2 ~ unpaired electrons: 2 ~ 2 unpaired electrons ~ n_unpaired=2 ~ nopen=2
        spin=triplet ~ spin state: triplet ~ magmom=2.0001 ~ multiplicity of 3 ~ spin_multiplicity=3 ~ multiplicty=3";
    assert_state(WATER, comments, (None, Some(3)));
    assert_state(HYDROXYL, "S=1/2 ~ spin=0.5 ~ doublet", (None, Some(2)));
}

#[test]
fn spellings_of_a_charge_are_accepted() {
    let comments = "charge -2 ~ q=-2 ~ charge: −2 ~ charge=-2.0 ~ charge=2- ~ -2 ~ net_charge=-2 ~ charge-2
        dianion ~ -2 charge ~ charge of -2 ~ $chrg -2 ~ charge=T -2=T ~ energy: -75.8 charge: -2 ~ formal charge -2";
    assert_state(WATER, comments, (Some(-2), None));
    assert_state(HYDROXYL, "hydroxide anion ~ -1 ~ charge=-1 the singlet-triplet gap", (Some(-1), None));
    assert_state(HYDROXYL, "-1 1 ~ -1,1 hydroxide ~ charge=-1 spin=1", (Some(-1), Some(1)));
    assert_state(WATER, "water radical cation", (Some(1), None));
}

#[test]
fn titles_energies_and_file_names_state_nothing() {
    let comments = r#"water ~ energy: -5.070 gnorm: 0.0003 xtb: 6.7.1 (edcfbbe) ~ -12.3456 !CONF1 ~ -40.518 ,
        Coordinates from ORCA-job triplet_guess E -76.3 ~ /data/triplet/charge-2/opt.log ~ triplet.xyz ~ ts_mult3.out
        C:\runs\anion\1.gjf ~ 1,3-butadiene ~ 1,2 hydride shift ~ [3,3] sigmatropic ~ 3',5'-cAMP ~ frame 12 ~ 12 500
        step 3 of 5 ~ i = 1, time = 0.500, E = -17.2 ~ scf done: -76.4 ~ UHF/6-31G(d) ~ UHF: -76.01 ~ id=triplet
        id=charge=2 role=ts ~ charge transfer complex ~ Mulliken charge 0.35 ~ s=1.0 ~ q=0.35 ~ M=18.015 ~ 0 0 0
        cation-pi complex ~ singlet-triplet crossing ~ multiple bonds 2 ~ Thu Jan 1 3:04:05 2026 ~ 962 ~ 3
        pbc="F F F" ~ a=1 b=2 c=3 ~ cis- and trans-isomers ~ Na+ Cl- ~ conformer 1 ~ S=45.1 ~ spin-orbit test"#;
    assert_state(WATER, comments, (None, None));
}

#[test]
fn ambiguous_comments_are_rejected_unless_overridden() {
    let spin_comments = "spin=3 ~ spin=1 ~ m=3 ~ high spin ~ diradical ~ triplet_carbene ~ singlet or triplet
        mult=0 ~ mult=three ~ multiplicity=1 uhf=2 ~ 0 2 ~ water 0 3 ~ <S**2>=2.01 ~ metal_spin=4";
    let charge_comments =
        "charge=0.5 ~ charge=x ~ charge=1 chrg=2 ~ ligand_charge=-1 ~ anion ~ H2O+ ~ water 2- ~ charge=";
    for (comments, help, overrides) in [
        (spin_comments, "multiplicity=N", StatedState { charge: None, multiplicity: Some(3) }),
        (charge_comments, "charge=N", StatedState { charge: Some(2), multiplicity: None }),
    ] {
        for comment in split_comments(comments) {
            let xyz = replace_comment(WATER, comment);
            assert!(parse_file(&xyz).expect_err(comment).to_string().contains(help), "{comment}");
            let state = parse_reaction(&[&xyz], &[&xyz], overrides).expect(comment).state();
            assert_eq!(
                (state.charge, state.multiplicity),
                (overrides.charge.unwrap_or(0), overrides.multiplicity.unwrap_or(1))
            );
        }
    }
    assert_error(parse_comment(WATER, "spin=3"), "either multiplicity 3, or 3 unpaired electrons");
}
