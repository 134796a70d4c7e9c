//! Collections of reactions: oard's reaction sets, and the published formats that `oard import` converts.

#[cfg(feature = "import")]
pub mod arrays;
#[cfg(feature = "import")]
pub mod directories;
#[cfg(feature = "import")]
pub mod entry;
#[cfg(feature = "import")]
pub mod hdf5;
#[cfg(feature = "import")]
pub mod pickle;
#[cfg(feature = "import")]
pub mod pickled_set;
pub mod reaction_set;
