//! The native backend against LibTorch, on the device that `OARD_TEST_DEVICE` names or the CPU.

use oard::{Backend, Device, Model};

#[test]
fn a_missing_cuda_device_is_reported() {
    let error = Model::load(None, Device::Cuda(99), Backend::Auto).err().unwrap();
    assert!(matches!(&error, oard::Error::Device(message) if message.contains("CUDA")), "{error}");
    assert_eq!(error.to_string().contains("--features torch"), cfg!(not(feature = "torch")));
}

#[cfg(feature = "torch")]
mod against_libtorch {
    use oard::Options;
    use oard::train::Resources;

    use super::*;
    use crate::support::*;
    use crate::training::{TINY_CONFIG, collect_training_errors};

    #[test]
    fn guesses_and_confidences_agree() {
        let torch = Model::load(None, get_test_device(), Backend::Torch).unwrap();
        for reference in read_references(REACTIONS) {
            let [native, on_torch] = [&*MODEL, &torch]
                .map(|model| model.generate(&reference.reaction, &Options::default()).unwrap().remove(0));
            assert!(compute_rmsd(&native.structure, &on_torch.structure) < 0.01, "{}", reference.id);
            let [native, on_torch] = [&*MODEL, &torch].map(|model| {
                model.confidence(&reference.reaction, &reference.ts, &Options::default()).unwrap()
            });
            approx::assert_abs_diff_eq!(native, on_torch, epsilon = 1e-4);
        }
    }

    #[test]
    fn batching_reactions_of_mixed_sizes_preserves_their_guesses() {
        let (torch, references) =
            (Model::load(None, get_test_device(), Backend::Torch).unwrap(), read_references(REACTIONS));
        let reactions: Vec<_> = references.iter().map(|reference| &reference.reaction).collect();
        for (guesses, reaction) in
            torch.generate_batch(&reactions, &Options::default(), 12).unwrap().into_iter().zip(reactions)
        {
            assert!(
                compute_rmsd(&guesses.unwrap()[0].structure, &generate_first_guess(reaction).structure)
                    < 0.01
            );
        }
    }

    #[test]
    fn training_errors_agree() {
        let config = TINY_CONFIG.replace("steps = 60", "steps = 20\ndropout = 0");
        let torch = Resources { device: get_test_device(), backend: Backend::Torch, threads: 1 };
        let [native, on_torch] = [Resources::default(), torch]
            .map(|resources| collect_training_errors(&TestDirectory::new(), &config, resources));
        approx::assert_relative_eq!(native[..], on_torch[..], max_relative = 2e-3);
    }
}
