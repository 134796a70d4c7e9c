//! The one error type. Its variants are the C ABI's status codes.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a call failed, with a message fit to show to a chemist.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A geometry, option or configuration is wrong.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    /// A model or checkpoint is damaged, or of a kind that this release doesn't know.
    #[error("{0}")]
    Model(String),
    /// The device or back end is absent, or failed.
    #[error("{0}")]
    Device(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Says where the fault lies: in which file, side or reaction.
    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Model(message) => Self::Model(format!("{place}: {message}")),
            other => other,
        }
    }

    /// For `map_err` on an operation on `path`.
    pub fn file(path: &Path) -> impl Fn(std::io::Error) -> Self + '_ {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use bail;
