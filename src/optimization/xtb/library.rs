//! Finds and loads tblite or libxtb, and limits their threads.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::Library;

use super::{Calculation, Molecule, libxtb, tblite};
use crate::error::{Error, bail};

const PATH_VARIABLE: &str = "OARD_XTB_LIBRARY";
const INSTALL_ADVICE: &str = "install one with `conda install -c conda-forge tblite` or `apt install libxtb6`, \
                              or set OARD_XTB_LIBRARY to its file";
/// The names of the libraries in order of preference, each with the version in its soname.
const LIBRARY_NAMES: [(&str, u32); 2] = [("tblite", 0), ("xtb", 6)];
/// Other names that users give to solvents.
const SOLVENT_ALIASES: [(&str, &str); 9] = [
    ("h2o", "water"),
    ("dichloromethane", "ch2cl2"),
    ("dcm", "ch2cl2"),
    ("chloroform", "chcl3"),
    ("diethylether", "ether"),
    ("tetrahydrofuran", "thf"),
    ("furan", "furane"),
    ("nhexane", "hexane"),
    ("mecn", "acetonitrile"),
];

/// An opaque object of a library.
pub type Handle = *mut c_void;

/// Declares a table of C function pointers, each with its symbol and signature.
macro_rules! declare_functions {
    ($table:ident, $($field:ident = $symbol:literal: fn($($argument:ty),*) $(-> $output:ty)?;)*) => {
        pub struct $table {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $output)?,)*
        }

        impl $table {
            /// The function pointers are valid as long as `library` stays loaded.
            fn resolve(library: &libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each signature is that of the library's C header.
                Ok(unsafe { Self { $($field: *library.get($symbol)?,)* } })
            }
        }
    };
}
pub(super) use declare_functions;

declare_functions! {
    OpenMp,
    get_count = "omp_get_max_threads": fn() -> c_int;
    set_count = "omp_set_num_threads": fn(c_int);
}

declare_functions! {
    OpenBlas,
    get_count = "openblas_get_num_threads": fn() -> c_int;
    set_count = "openblas_set_num_threads": fn(c_int);
}

/// Calls `fill` with a buffer and its capacity, and returns the C string that it writes, on one line.
pub fn read_message(fill: impl FnOnce(*mut c_char, &c_int)) -> String {
    const CAPACITY: usize = 512;
    let mut buffer = [0u8; CAPACITY + 1];
    fill(buffer.as_mut_ptr().cast(), &(CAPACITY as c_int));
    let message = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XtbBackend {
    Tblite,
    /// It has no spin polarisation, and runs one evaluation at a time in a process.
    Libxtb,
}

enum Functions {
    Tblite(tblite::Functions),
    Libxtb(libxtb::Functions),
}

/// A loaded xTB library. It is never unloaded, since its OpenMP and BLAS threads outlive every call.
pub struct XtbLibrary {
    path: PathBuf,
    functions: Functions,
    open_mp: Option<OpenMp>,
    open_blas: Option<OpenBlas>,
    /// The number of running evaluations, and the OpenBLAS thread count from before the first.
    open_blas_users: Mutex<(usize, c_int)>,
    _library: Library,
}

fn list_candidate_paths() -> Vec<PathBuf> {
    let conda_directory = std::env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib"));
    let directories = Vec::from_iter(conda_directory.into_iter().chain([PathBuf::new()]));
    let mut paths = Vec::new();
    for (name, version) in LIBRARY_NAMES {
        let unversioned = format!("{DLL_PREFIX}{name}{DLL_SUFFIX}");
        let versioned = if cfg!(target_os = "macos") {
            format!("{DLL_PREFIX}{name}.{version}{DLL_SUFFIX}")
        } else {
            format!("{unversioned}.{version}")
        };
        paths.extend(
            directories
                .iter()
                .flat_map(|directory| [&versioned, &unversioned].map(|file| directory.join(file))),
        );
    }
    paths
}

/// The message of `error` with that of its source, which is the loader's own.
fn describe_error(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}

impl XtbLibrary {
    /// The library that `OARD_XTB_LIBRARY` names, or else tblite, or else libxtb, from `$CONDA_PREFIX/lib` or
    /// the loader's search path. The first result is kept for the process.
    pub fn find() -> Result<&'static Self, Error> {
        static FOUND: OnceLock<&XtbLibrary> = OnceLock::new();
        if let Some(library) = FOUND.get() {
            return Ok(library);
        }
        let library = match std::env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => Self::open(Path::new(&path))
                .map_err(|error| Error::Device(format!("{PATH_VARIABLE}: {error}"))),
            None => list_candidate_paths().iter().find_map(|path| Self::open(path).ok()).ok_or_else(|| {
                Error::Device(format!(
                    "xTB needs tblite 0.7 or later, or libxtb, and neither was found: {INSTALL_ADVICE}"
                ))
            }),
        }?;
        Ok(FOUND.get_or_init(|| library))
    }

    /// Loads the tblite or libxtb in the file `path`.
    pub fn open(path: &Path) -> Result<&'static Self, Error> {
        let describe =
            |reason: String| Error::Device(format!("cannot load xTB from {}: {reason}", path.display()));
        // SAFETY: loading runs the library's initialisers, which the user trusts by installing or naming it.
        let library =
            unsafe { Library::new(path.as_os_str()) }.map_err(|error| describe(describe_error(error)))?;
        // Recent versions of libxtb also export tblite's functions, possibly of an older tblite.
        let functions = match (tblite::Functions::load(&library), libxtb::Functions::load(&library)) {
            (Some(Ok(functions)), _) => Functions::Tblite(functions),
            (_, Some(functions)) => Functions::Libxtb(functions),
            (Some(Err(reason)), None) => return Err(describe(reason)),
            (None, None) => return Err(describe("it is neither tblite nor libxtb".into())),
        };
        Ok(Box::leak(Box::new(Self {
            path: path.to_owned(),
            functions,
            open_mp: OpenMp::resolve(&library).ok(),
            open_blas: OpenBlas::resolve(&library).ok(),
            open_blas_users: Mutex::new((0, 1)),
            _library: library,
        })))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn backend(&self) -> XtbBackend {
        match self.functions {
            Functions::Tblite(_) => XtbBackend::Tblite,
            Functions::Libxtb(_) => XtbBackend::Libxtb,
        }
    }

    pub fn solvent_names(&self) -> &'static [&'static str] {
        match self.functions {
            Functions::Tblite(_) => &tblite::SOLVENTS,
            Functions::Libxtb(_) => &libxtb::SOLVENTS,
        }
    }

    /// The library's name for the solvent `name`.
    pub(super) fn resolve_solvent(&self, name: &str) -> Result<CString, Error> {
        let key = name.to_lowercase().replace([' ', '-', '_'], "");
        let key = SOLVENT_ALIASES.iter().find(|(alias, _)| *alias == key).map_or(&*key, |(_, known)| known);
        if !self.solvent_names().contains(&key) {
            let library = if self.backend() == XtbBackend::Tblite { "tblite" } else { "libxtb" };
            bail!("unknown solvent {name:.40?}: {library} has {}", self.solvent_names().join(", "));
        }
        Ok(CString::new(key).expect("a known solvent name has no NUL"))
    }

    pub(super) fn create_calculation(
        &'static self,
        molecule: &Molecule,
        coordinates: &[[f64; 3]],
    ) -> Result<Box<dyn Calculation>, String> {
        Ok(match &self.functions {
            Functions::Tblite(functions) => {
                Box::new(tblite::TbliteCalculation::new(functions, molecule, coordinates)?)
            }
            Functions::Libxtb(functions) => {
                Box::new(libxtb::LibxtbCalculation::new(functions, molecule, coordinates)?)
            }
        })
    }

    /// Sets the OpenMP thread count of this thread and a serial OpenBLAS, until the result is dropped.
    pub(super) fn limit_threads(&self, thread_count: usize) -> ThreadLimit<'_> {
        // SAFETY: these functions only read and set a count. OpenBLAS's is global, so the mutex guards it.
        unsafe {
            let previous_count = self.open_mp.as_ref().map_or(1, |open_mp| (open_mp.get_count)());
            if let Some(open_blas) = &self.open_blas {
                let mut users = lock_mutex(&self.open_blas_users);
                if users.0 == 0 {
                    users.1 = (open_blas.get_count)();
                    (open_blas.set_count)(1);
                }
                users.0 += 1;
            }
            if let Some(open_mp) = &self.open_mp {
                (open_mp.set_count)(c_int::try_from(thread_count).unwrap_or(c_int::MAX));
            }
            ThreadLimit { library: self, previous_count }
        }
    }
}

/// Restores the host's thread counts when dropped, since it may use the same OpenMP and OpenBLAS.
pub(super) struct ThreadLimit<'a> {
    library: &'a XtbLibrary,
    previous_count: c_int,
}

impl Drop for ThreadLimit<'_> {
    fn drop(&mut self) {
        // SAFETY: as in `limit_threads`.
        unsafe {
            if let Some(open_blas) = &self.library.open_blas {
                let mut users = lock_mutex(&self.library.open_blas_users);
                users.0 -= 1;
                if users.0 == 0 {
                    (open_blas.set_count)(users.1);
                }
            }
            if let Some(open_mp) = &self.library.open_mp {
                (open_mp.set_count)(self.previous_count);
            }
        }
    }
}
