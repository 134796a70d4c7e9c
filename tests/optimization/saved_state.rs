use oard::optimization::*;

use super::surfaces::*;

/// Three evaluations, the second failed, of [`create_full_problem`], as format version 1 saves them.
const VERSION_1_STATE: &[u8] = include_bytes!("state-version-1.bin");

/// Uses every setting.
fn create_full_problem() -> Problem {
    let Problem { elements, positions, mut settings } = create_exchange_problem();
    let mode = settings.mode.as_ref().unwrap();
    settings.hessian =
        Some(compute_guess_hessian(&elements, &positions, &settings.changing_bonds, mode).unwrap());
    settings.frozen_atoms = vec![0];
    settings.constraints = vec![Constraint { coordinate: Coordinate::Angle([0, 1, 2]), value: 2.5 }];
    settings.displacement_tolerance = Some(0.01);
    settings.max_bond_drift = Some(1.0);
    Problem { elements, positions, settings }
}

#[test]
fn restoring_after_every_step_is_bit_exact() {
    let mut cheap = |positions: &[Point]| evaluate_leps_with(positions, 0.1);
    let problems = [create_exchange_problem(), create_full_problem()];
    for (problem, uses_surrogate) in problems.iter().flat_map(|problem| [(problem, false), (problem, true)]) {
        let mut original = Optimizer::new(&problem.elements, &problem.positions, &problem.settings).unwrap();
        let mut restored = original.clone();
        while original.status() == &Status::Running {
            restored = Optimizer::from_bytes(&restored.to_bytes()).unwrap();
            for optimizer in [&mut original, &mut restored] {
                let result = match optimizer.gradient_count() {
                    0 | 2 | 4 => Err(PotentialError::Failed("SCF".into())),
                    _ => evaluate_leps(optimizer.positions()),
                };
                match uses_surrogate {
                    true => optimizer.step_with_surrogate(result, &mut cheap).unwrap(),
                    false => optimizer.step(result).unwrap(),
                };
            }
            assert_eq!(original.positions(), restored.positions());
        }
        let restored = Optimizer::from_bytes(&restored.to_bytes()).unwrap();
        assert_eq!(restored.status(), &Status::Converged);
        assert_eq!(restored.settings(), &problem.settings);
        assert_eq!(restored.to_bytes(), original.to_bytes());
    }
}

#[test]
fn a_stopped_search_resumes_after_restoring() {
    let problem = create_exchange_problem();
    let mut original = Optimizer::new(&problem.elements, &problem.positions, &problem.settings).unwrap();
    original.step(evaluate_leps(&problem.positions)).unwrap();
    let mut stopped = original.clone();
    stopped.step(Err(PotentialError::Stopped)).unwrap();
    let mut restored = Optimizer::from_bytes(&stopped.to_bytes()).unwrap();
    assert_eq!(restored.run(&mut evaluate_leps), original.run(&mut evaluate_leps));
    assert_eq!(restored.sample(), original.sample());
}

#[test]
fn a_version_1_state_continues() {
    let mut optimizer = Optimizer::from_bytes(VERSION_1_STATE).unwrap();
    assert_eq!(optimizer.gradient_count(), 3);
    assert_eq!(optimizer.run(&mut evaluate_leps), &Status::Converged);
    let [first, second] = [0, 2].map(|atom| compute_distance(optimizer.positions(), 1, atom));
    approx::assert_abs_diff_eq!(first, second, epsilon = 0.02);
}

#[test]
fn damaged_bytes_are_an_error() {
    for index in 0..VERSION_1_STATE.len() {
        assert!(Optimizer::from_bytes(&VERSION_1_STATE[..index]).is_err());
        let mut damaged = VERSION_1_STATE.to_vec();
        damaged[index] ^= 0x41;
        assert!(Optimizer::from_bytes(&damaged).is_err());
        // With a matching checksum, the content is validated: any result but a panic is acceptable.
        let (content, checksum) = damaged.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(content).to_le_bytes();
        let result = Optimizer::from_bytes(&damaged);
        if index == 8 {
            assert!(result.unwrap_err().to_string().contains("format version 64"));
        }
    }
}
