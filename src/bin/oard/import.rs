//! `oard import`

use std::os::fd::AsRawFd;
use std::path::PathBuf;

use oard::import::{ImportOptions, Imported, import};
use oard::{Error, Result};

use crate::arguments::check_paths;
use crate::console::{is_standard_stream, print_message};
use crate::output_format::OutputFormat;

#[derive(clap::Args)]
pub struct Command {
    /// An OA-ReactDiff checkpoint or pickle, the HDF5 of Transition1x or RGD1, or a directory of r, ts and p XYZ files
    input: PathBuf,
    /// The model file or the reaction set to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The split of Transition1x: train, val, test or all [default: train, or a pickle's own split]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// The level of theory to record, such as GFN2-xTB or wB97X/6-31G(d) [default: the input's own, if known]
    #[arg(long, value_name = "NAME")]
    level: Option<String>,
}

impl Command {
    pub fn run(self) -> Result<()> {
        OutputFormat::Xyz.check_extension("-o", &self.output)?;
        check_paths(&[&self.output], &[&self.input])?;
        // Zip and HDF5 readers seek, so standard input is copied to an unnamed temporary file.
        let copy_standard_input = || -> std::io::Result<_> {
            let mut file = tempfile::tempfile()?;
            std::io::copy(&mut std::io::stdin(), &mut file)?;
            Ok(file)
        };
        let input_copy = is_standard_stream(&self.input).then(copy_standard_input).transpose();
        let input_copy = input_copy.map_err(Error::file(&self.input))?;
        let input =
            input_copy.as_ref().map_or(self.input, |file| format!("/dev/fd/{}", file.as_raw_fd()).into());

        let report_skipped = |error| print_message(format_args!("skipped: {error}"));
        let options = ImportOptions { split: self.split.as_deref(), level: self.level.as_deref() };
        let contents = match import(&input, &self.output, Some(options), report_skipped)? {
            Imported::Model { parameters } => format!(": a diffusion model of {parameters} parameters"),
            Imported::Reactions { source, count, unknown_level_count } => {
                if unknown_level_count > 0 {
                    print_message(format_args!(
                        "{unknown_level_count} reactions state no level of theory, so training takes them as DFT: set it with --level"
                    ));
                }
                format!(": {count} reactions from {source}")
            }
            _ => String::new(),
        };
        print_message(format_args!("wrote {}{contents}", self.output.display()));
        Ok(())
    }
}
