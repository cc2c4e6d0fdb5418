//! The whole lines of a file that may be huge, damaged, or being appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// Longer lines are passed over.
const MAX_LINE_BYTES: u64 = 64 << 10;
/// The end of a file, which is never thinned out.
const TAIL_BYTES: u64 = 1024;

pub(super) struct Lines {
    reader: BufReader<File>,
    line: Vec<u8>,
    position: u64,
    /// As it was on opening: what is appended later is left for the next reader.
    length: u64,
}

impl Lines {
    /// `None` for anything but a readable, regular file.
    pub fn open(path: &Path) -> Option<Self> {
        let length = path.metadata().ok().filter(|file| file.is_file())?.len();
        Some(Self {
            reader: BufReader::with_capacity(4096, File::open(path).ok()?),
            line: Vec::new(),
            position: 0,
            length,
        })
    }

    /// The next line that is text and not blank. A last line with no line break is torn, and left out.
    pub fn next(&mut self) -> Option<&str> {
        while self.position < self.length {
            self.line.clear();
            let mut limited = (&mut self.reader).take(MAX_LINE_BYTES);
            let read = limited.read_until(b'\n', &mut self.line).ok()?;
            self.position += read as u64;
            if !self.line.ends_with(b"\n") {
                self.finish_line().ok().filter(|_| read > 0)?;
            } else if !self.line.trim_ascii().is_empty() && str::from_utf8(&self.line).is_ok() {
                let line = str::from_utf8(self.line.trim_ascii()).ok()?;
                return Some(line.strip_prefix('\u{feff}').unwrap_or(line));
            }
        }
        None
    }

    /// Jumps ahead so far that about `most` lines of the whole file are read, its last among them.
    pub fn thin_to(&mut self, most: u64) -> io::Result<()> {
        let line_length = self.line.len() as u64;
        let before_tail = self.length.saturating_sub(self.position + TAIL_BYTES);
        let jump = (self.length / most)
            .saturating_sub(line_length)
            .min(before_tail);
        if jump < line_length {
            return Ok(());
        }
        self.position += jump;
        if jump < self.reader.buffer().len() as u64 {
            self.reader.consume(jump as usize);
        } else {
            self.reader.seek(SeekFrom::Start(self.position))?;
        }
        self.finish_line()
    }

    fn finish_line(&mut self) -> io::Result<()> {
        self.position += self.reader.skip_until(b'\n')? as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    fn read(bytes: &[u8], most: u64) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut lines = Lines::open(file.path()).unwrap();
        let mut kept = Vec::new();
        while let Some(line) = lines.next() {
            kept.push(line.to_owned());
            lines.thin_to(most).unwrap();
        }
        kept
    }

    #[test]
    fn damage_costs_only_the_damaged_line() {
        let endless = vec![b'x'; 200_000];
        let bytes = [b"\xef\xbb\xbfa\r\n\r\n\xff\n", &endless[..], b"\nb\ntorn"].concat();
        assert_eq!(read(&bytes, u64::MAX), ["a", "b"]);
    }

    #[test]
    fn thinning_keeps_both_ends_and_only_whole_lines() {
        let mut rng = Rng::new(1);
        for _ in 0..40 {
            let (total, most) = (rng.between(1, 5000), rng.between(1, 300));
            let line = |index: usize| format!("<{index:020}{}>", "-".repeat(index % 9));
            let text: String = (0..total).map(|index| line(index) + "\n").collect();
            let kept = read(format!("{text}<torn").as_bytes(), most as u64);
            assert_eq!((&kept[0], kept.last()), (&line(0), Some(&line(total - 1))));
            assert!(kept.is_sorted() && kept.iter().all(|line| line.starts_with('<')));
            assert!((most.min(total) / 3..2 * most + 50).contains(&kept.len()));
        }
    }
}
