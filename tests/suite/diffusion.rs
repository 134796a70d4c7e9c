//! The diffusion model through the library and the program.

use oard::Start;

use crate::support::*;

#[test]
fn formulas_are_parsed_in_condensed_notation() {
    let parse_symbols = |text| match Start::formula(text).unwrap() {
        Start::Formula(elements) => elements.iter().map(|element| element.symbol()).collect::<String>(),
        Start::Reactant(_) => unreachable!(),
    };
    assert_eq!(parse_symbols("C2H4O"), "CCOHHHH");
    assert_eq!(parse_symbols(" CH3 CHO "), "CCOHHHH");
    for (text, cause) in [
        ("c2h4", "symbols and counts"),
        ("C(OH)2", "symbols"),
        ("H20000", "limit"),
        ("C0", "letter O"),
        ("Xx2", "Xx"),
    ] {
        let result = Start::formula(text).map_err(|error| error.to_string());
        assert!(result.is_err_and(|message| message.contains(cause)), "{text}");
    }
}

#[test]
fn exploring_with_a_pair_model_is_an_error() {
    let result = run_oard(&["explore", REACTANT, "--model", "pair"]);
    assert!(!result.succeeded && result.stderr.contains("diffusion model"), "{}", result.stderr);
}

#[cfg(not(feature = "torch"))]
#[test]
fn the_default_build_names_the_torch_feature() {
    let directory = TestDirectory::new();
    let config = directory.write("run.toml", "output = 'model'\ndiffusion = {}\ndata = [{ path = 'none' }]");
    let commands: [&[&str]; 4] = [
        &["ts", REACTANT, PRODUCT, "--model", "diffusion"],
        &["score", REACTANT, PRODUCT, SADDLE, "--model", "tests/data/import/authors.safetensors"],
        &["explore", "--formula", "C2H4O"],
        &["train", &config],
    ];
    for result in commands.map(run_oard) {
        assert!(!result.succeeded && result.stderr.contains("--features torch"), "{}", result.stderr);
    }
}

#[cfg(feature = "torch")]
mod on_libtorch {
    use std::path::Path;
    use std::sync::LazyLock;

    use itertools::Itertools;
    use oard::train::Resources;
    use oard::{Backend, BuiltIn, Model, NoteCode, Options};

    use super::*;
    use crate::training::{collect_training_errors, interrupt_training, run_training};

    static DIFFUSION: LazyLock<Model> =
        LazyLock::new(|| Model::load_built_in(BuiltIn::Diffusion, get_test_device(), Backend::Auto).unwrap());

    const TINY: &str = r#"
        output = "model.safetensors"
        held_out = 0.3
        diffusion = { channels = 16, layers = 1, radial = 8 }
        labels = { reactions = 9, samples = 2 }
        confidence = { steps = 6, batch = 8 }
        data = [{ path = "reactions.xyz" }]
        geometry = { steps = 60, batch = 8, learning_rate = 0.03, checkpoint_every = 20 }
    "#;

    fn get_resources() -> Resources {
        Resources { device: get_test_device(), ..Resources::default() }
    }

    fn load_model(path: &str) -> Model {
        Model::load(Some(Path::new(path)), get_test_device(), Backend::Auto).unwrap()
    }

    #[test]
    fn guesses_for_unmapped_endpoints_are_in_reactant_order_and_near_the_saddle() {
        let reaction = replace_product(
            &read_example_reaction(),
            scatter_molecules(
                &shuffle_atoms(&read_geometry(PRODUCT), &mut create_rng(1)),
                &mut create_rng(2),
            ),
        );
        let guesses = DIFFUSION.generate(&reaction, &build_options(|options| options.guesses = 8)).unwrap();
        assert!(guesses.iter().tuple_windows().all(|(a, b)| a.confidence >= b.confidence));
        let min_rmsd = guesses
            .iter()
            .map(|guess| compute_rmsd(&guess.structure, &read_geometry(SADDLE)))
            .fold(f64::MAX, f64::min);
        assert!(
            min_rmsd < 0.8 * compute_rmsd(&read_geometry(REACTANT), &read_geometry(SADDLE)),
            "{min_rmsd}"
        );

        let best = &guesses[0];
        assert_eq!(best.structure.elements(), reaction.reactant().elements());
        let unchanged_bonds =
            list_bonds(reaction.reactant()).into_iter().filter(|bond| !best.broken.contains(bond));
        assert!(unchanged_bonds.filter(|&[i, j]| best.structure.distance(i, j) > 1.8).count() <= 1);
        assert_eq!(has_note(best, NoteCode::LowConfidence), best.confidence < 0.5);
    }

    #[test]
    fn samples_depend_on_the_seed_and_not_on_the_thread_count() {
        let sample = |seed, threads| {
            let options = build_options(|options| {
                (options.seed, options.threads, options.steps) = (seed, threads, Some(5))
            });
            DIFFUSION.generate(&read_example_reaction(), &options).unwrap().remove(0).structure
        };
        assert!(
            compute_rmsd(&sample(1, 1), &sample(1, 2)) < 1e-3
                && compute_rmsd(&sample(1, 1), &sample(2, 1)) > 1e-2
        );
    }

    #[test]
    fn the_saddle_has_a_higher_confidence_than_the_reactant() {
        let confidence = |path| {
            DIFFUSION.confidence(&read_example_reaction(), &read_geometry(path), &Options::default()).unwrap()
        };
        assert!(confidence(SADDLE) > confidence(REACTANT), "{} {}", confidence(SADDLE), confidence(REACTANT));
    }

    #[test]
    fn exploration_returns_distinct_ranked_reactions() {
        let reactant = read_geometry("examples/geometries/acetaldehyde.xyz");
        for start in [Start::Reactant(reactant.clone()), Start::formula("C2H4O").unwrap()] {
            let exploration =
                DIFFUSION.explore(&start, &build_options(|options| options.guesses = 100)).unwrap();
            assert!(exploration.discoveries.len() > 1 && exploration.sane <= exploration.sampled);
            assert!(
                exploration.discoveries.iter().map(|discovery| discovery.samples).sum::<usize>()
                    <= exploration.sane
            );
            assert!(
                exploration.discoveries.iter().any(|discovery| discovery.samples > 1),
                "duplicates are merged"
            );
            assert!(
                exploration
                    .discoveries
                    .iter()
                    .tuple_windows()
                    .all(|(a, b)| a.guess.confidence >= b.guess.confidence)
            );
            for oard::Discovery { reaction, guess, .. } in &exploration.discoveries {
                assert!(matches!(start, Start::Formula(_)) || *reaction.reactant() == reactant);
                let (before, after) = (list_bonds(reaction.reactant()), list_bonds(reaction.product()));
                assert!(guess.broken.len() + guess.formed.len() > 0);
                assert!(guess.broken.iter().all(|bond| before.contains(bond)));
                assert!(guess.formed.iter().all(|bond| after.contains(bond)));
            }
        }
    }

    #[test]
    fn the_program_writes_explored_reactions_as_a_reaction_set() {
        let directory = TestDirectory::new();
        get_oard_output(&[
            "explore",
            "--formula",
            "CH3NO",
            "--guesses",
            "2",
            "-o",
            &directory.path("found.xyz"),
        ]);
        assert_eq!(read_references(directory.path("found.xyz")).len(), 2);
    }

    #[test]
    fn the_program_names_the_cause_of_each_unsupported_request() {
        let thiol = DIFFUSION.generate(&read_named_reaction("thiol"), &Options::default()).unwrap_err();
        assert!(thiol.to_string().contains("not S"), "{thiol}");
        let cases: [(&[&str], &str); 5] = [
            (&["explore", "--formula", "CH3"], "odd electron"),
            (&["explore", "--formula", "C60H62"], "100 atoms"),
            (&["explore", "--formula", "H2", "--samples", "2"], "none of 2 samples"),
            (&["ts", REACTANT, PRODUCT, "--model", "diffusion", "--steps", "0"], "steps is 0"),
            (&["ts", REACTANT, PRODUCT, "--model", "diffusion", "--backend", "native"], "LibTorch"),
        ];
        for (arguments, cause) in cases {
            let result = run_oard(arguments);
            assert!(!result.succeeded && result.stderr.contains(cause), "{}", result.stderr);
        }
    }

    #[test]
    fn a_model_with_no_confidence_network_is_ranked_by_the_built_in_one() {
        let model = load_model("tests/data/import/authors.safetensors");
        let mapped = replace_product(
            &read_example_reaction(),
            permute_atoms(&read_geometry(PRODUCT), &generate_first_guess(&read_example_reaction()).mapping),
        );
        let [fallback, built_in] = [&model, &*MODEL]
            .map(|model| model.confidence(&mapped, &read_geometry(SADDLE), &Options::default()).unwrap());
        approx::assert_abs_diff_eq!(fallback, built_in, epsilon = 0.01);
        let fast_options = build_options(|options| (options.samples, options.steps) = (Some(2), Some(10)));
        assert!(has_note(
            &model.generate(&read_example_reaction(), &fast_options).unwrap()[0],
            NoteCode::LowConfidence
        ));
    }

    #[test]
    fn training_lowers_the_loss_in_each_variant() {
        let paper = "radial = 8, clean_ends = false, velocity = false, anchored = false";
        for config in
            [TINY.replace("samples = 2", "samples = 2, regress = true"), TINY.replace("radial = 8", paper)]
        {
            let directory = TestDirectory::new();
            let errors = collect_training_errors(&directory, &config, get_resources());
            assert!(errors[4] < 0.98 * errors[0] && errors[5] < errors[1], "{errors:?}");
            let confidence = load_model(&directory.path("model.safetensors")).confidence(
                &read_example_reaction(),
                &read_geometry(SADDLE),
                &Options::default(),
            );
            assert!((0.0..1.0).contains(&confidence.unwrap()));
        }
    }

    #[test]
    fn isotopes_keep_their_atoms_in_guesses_and_explored_reactions() {
        let original = generate_first_guess(&read_example_reaction());
        let find_hydrogen = |bond: &[usize; 2]| {
            bond.iter().copied().find(|&atom| original.structure.elements()[atom].symbol() == "H")
        };
        let transferred = original.formed.iter().find_map(find_hydrogen).unwrap();
        let deuterate = |structure: &oard::Structure, atom: usize| {
            let mut mass_numbers = structure.mass_numbers().to_vec();
            mass_numbers[atom] = 2;
            structure.clone().with_mass_numbers(&mass_numbers).unwrap()
        };
        // Each hydrogen of the methyl group is labelled in turn, and must be the one that is transferred.
        let reactant = read_geometry(REACTANT);
        let carbon =
            original.broken.iter().find(|bond| bond.contains(&transferred)).unwrap().iter().sum::<usize>()
                - transferred;
        let product = deuterate(&read_geometry(PRODUCT), original.mapping[transferred]);
        let methyl_bonds =
            list_bonds(&reactant).into_iter().filter(|bond| bond.contains(&carbon)).collect_vec();
        for deuterium in methyl_bonds.iter().filter_map(find_hydrogen) {
            let reaction =
                replace_endpoints(&read_example_reaction(), deuterate(&reactant, deuterium), product.clone());
            let guess = DIFFUSION
                .generate(&reaction, &build_options(|options| options.samples = Some(2)))
                .unwrap()
                .remove(0);
            assert_eq!(guess.structure.mass_numbers(), reaction.reactant().mass_numbers());
            assert_eq!(guess.mapping[deuterium], original.mapping[transferred]);
        }

        let acetaldehyde = read_geometry("examples/geometries/acetaldehyde.xyz");
        let hydrogen = acetaldehyde.elements().iter().position(|element| element.symbol() == "H").unwrap();
        let labelled = deuterate(&acetaldehyde, hydrogen);
        let few_samples = build_options(|options| options.samples = Some(12));
        for discovery in
            DIFFUSION.explore(&Start::Reactant(labelled.clone()), &few_samples).unwrap().discoveries
        {
            assert_eq!(discovery.reaction.product().mass_numbers(), labelled.mass_numbers());
        }
    }

    #[test]
    fn distillation_adds_reactions_between_isomers_and_int8_storage_is_smaller() {
        let directory = TestDirectory::new();
        let train_model = |settings: &str| {
            let config = directory
                .write("run.toml", format!("{settings}\n{}", TINY.replace("steps = 60", "steps = 2")));
            let mut notes = Vec::new();
            let mut report = |event| {
                if let oard::train::Event::Note(note) = event {
                    notes.push(note);
                }
            };
            oard::train::train(
                &oard::train::Config::read(Path::new(&config)).unwrap(),
                get_resources(),
                &mut report,
            )
            .unwrap();
            let model_path = directory.path("model.safetensors");
            let confidence = load_model(&model_path).confidence(
                &read_example_reaction(),
                &read_geometry(SADDLE),
                &Options::default(),
            );
            (notes, std::fs::metadata(model_path).unwrap().len(), confidence.unwrap())
        };
        directory.write("reactions.xyz", read_text(REACTIONS));
        let (notes, float32_size, float32_confidence) = train_model("distillation = { reactions = 20 }");
        let labelled_count: usize = notes[0].split(' ').nth(1).unwrap().parse().unwrap();
        assert!((1..=20).contains(&labelled_count), "{notes:?}");

        // This run reads the first one's checkpoints, the labels included.
        let (resumed_notes, int8_size, int8_confidence) =
            train_model("distillation = { reactions = 20 }\nstorage = 'int8'");
        assert_eq!(resumed_notes, notes);
        assert!(int8_size < float32_size * 3 / 4, "{int8_size} {float32_size}");
        approx::assert_abs_diff_eq!(int8_confidence, float32_confidence, epsilon = 0.01);
    }

    #[test]
    fn fine_tuning_that_raises_the_validation_loss_keeps_the_starting_model() {
        let directory = TestDirectory::new();
        run_training(&directory, TINY, get_resources(), |_| {}).unwrap();
        let config = r#"
            output = "tuned.safetensors"
            start_from = "model.safetensors"
            held_out = 0.3
            data = [{ path = "reactions.xyz" }]
            geometry = { steps = 20, batch = 1, learning_rate = 1.0, averaging = 0 }
        "#;
        run_training(&directory, config, get_resources(), |step| assert_eq!(step.stage, "geometry")).unwrap();
        let few_samples = build_options(|options| (options.samples, options.steps) = (Some(1), Some(2)));
        let [initial, tuned] = ["model.safetensors", "tuned.safetensors"].map(|name| {
            load_model(&directory.path(name))
                .generate(&read_example_reaction(), &few_samples)
                .unwrap()
                .remove(0)
        });
        assert!(
            compute_rmsd(&initial.structure, &tuned.structure) < 1e-6
                && initial.confidence == tuned.confidence
        );
    }

    #[test]
    fn an_interrupted_run_ends_with_the_same_model() {
        let (uninterrupted, interrupted) = (TestDirectory::new(), TestDirectory::new());
        run_training(&uninterrupted, TINY, get_resources(), |_| {}).unwrap();
        for (stage, step) in [("geometry", 30), ("samples", 9)] {
            interrupt_training(&interrupted, TINY, get_resources(), stage, step);
        }
        run_training(&interrupted, TINY, get_resources(), |step| assert_eq!(step.stage, "confidence"))
            .unwrap();
        let [a, b] = [uninterrupted, interrupted].map(|directory| {
            load_model(&directory.path("model.safetensors"))
                .confidence(&read_example_reaction(), &read_geometry(SADDLE), &Options::default())
                .unwrap()
        });
        approx::assert_abs_diff_eq!(
            a,
            b,
            epsilon = if get_test_device() == oard::Device::Cpu { 0.0 } else { 0.05 }
        );
    }
}
