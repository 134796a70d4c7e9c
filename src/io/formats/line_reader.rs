//! Line-by-line reading of a text file in any encoding, with any line terminator.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, Result, bail};

/// In bytes. A longer line means binary data, possibly from an endless stream.
const MAX_LINE_LENGTH: u64 = 1 << 20;
const BUFFER_SIZE: usize = 1 << 16;
/// RFC 1952, section 2.3.1.
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct LineReader {
    pub path: PathBuf,
    source: Box<dyn BufRead + Send>,
    /// The one-based number of the line that was last read.
    pub line_number: usize,
    /// A stack of lines that were read ahead.
    lookahead: Vec<String>,
}

impl LineReader {
    /// Opens a file, or standard input for the path `-`.
    pub fn open(path: &Path) -> Result<Self> {
        match path == Path::new("-") {
            true => Self::from_stream(std::io::stdin(), path),
            false => Self::from_stream(File::open(path).map_err(Error::file(path))?, path),
        }
    }

    /// Reads a stream that may be compressed with gzip. `path` names it in error messages.
    pub fn from_stream(stream: impl Read + Send + 'static, path: &Path) -> Result<Self> {
        let mut stream = BufReader::new(stream);
        Ok(match stream.fill_buf().map_err(Error::file(path))?.starts_with(&GZIP_MAGIC) {
            true => Self::new(MultiGzDecoder::new(stream), path),
            false => Self::new(stream, path),
        })
    }

    pub fn new(text: impl Read + Send + 'static, path: &Path) -> Self {
        let source = Box::new(BufReader::with_capacity(BUFFER_SIZE, DecodeReaderBytes::new(text)));
        Self { path: path.to_owned(), source, line_number: 0, lookahead: Vec::new() }
    }

    /// The next line with its terminator, which the last line may lack.
    pub fn read_line(&mut self) -> Result<Option<String>> {
        self.line_number += 1;
        if self.lookahead.is_empty() {
            let mut bytes = Vec::new();
            let length = self.source.by_ref().take(MAX_LINE_LENGTH).read_until(b'\n', &mut bytes);
            if length.map_err(Error::file(&self.path))? as u64 == MAX_LINE_LENGTH {
                bail!("line {} is too long for a geometry file", self.line_number);
            }
            let text = String::from_utf8_lossy_owned(bytes);
            if !text.contains('\r') {
                return Ok((!text.is_empty()).then_some(text));
            }
            self.lookahead.extend(text.replace("\r\n", "\n").split_inclusive('\r').rev().map(str::to_owned));
        }
        Ok(self.lookahead.pop())
    }

    pub fn read_nonblank_line(&mut self) -> Result<Option<String>> {
        loop {
            match self.read_line()? {
                Some(line) if line.trim().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// Undoes the last read, which returned `line`.
    pub fn unread_line(&mut self, line: Option<String>) {
        self.line_number -= 1;
        self.lookahead.extend(line);
    }

    /// Up to `count` of the next lines, without consuming them.
    pub fn peek_lines(&mut self, count: usize) -> Result<Vec<String>> {
        let line_number = self.line_number;
        let lines =
            std::iter::from_fn(|| self.read_line().transpose()).take(count).collect::<Result<Vec<_>>>()?;
        self.lookahead.extend(lines.iter().rev().cloned());
        self.line_number = line_number;
        Ok(lines)
    }

    /// Discards the rest of the input.
    pub fn close(&mut self) {
        self.source = Box::new(std::io::empty());
        self.lookahead.clear();
    }

    /// Prefixes an error with the number of the line that was last read.
    pub fn locate_error(&self, error: Error) -> Error {
        error.within(format_args!("line {}", self.line_number))
    }
}

/// Also accepts Fortran's `D` exponent, and the Unicode minus sign of text that was copied from a paper.
pub fn parse_float(token: &str) -> Result<f64> {
    let parsed = token.parse().or_else(|_| token.replace(['D', 'd'], "e").replace(['−', '–'], "-").parse());
    parsed.map_err(|_| Error::Input(format!("{token:.30?} is not a number")))
}

pub fn parse_integer<T: FromStr>(token: &str) -> Result<T> {
    let parsed = token.replace(['−', '–'], "-").parse();
    parsed.map_err(|_| Error::Input(format!("{token:.30?} is not an integer in the valid range")))
}

pub fn parse_position([x, y, z]: [&str; 3]) -> Result<[f64; 3]> {
    Ok([parse_float(x)?, parse_float(y)?, parse_float(z)?])
}

pub fn split_tokens(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}
