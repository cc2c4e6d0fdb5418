//! A stack at a length that people read.

use super::markdown::line;
use crate::fault::Frame;
use std::ops::Range;

const MAX_CYCLE_FRAMES: usize = 12;
const MIN_ROUNDS: usize = 3;
/// C++ names are cut first, so that the file and line survive.
const MAX_FUNCTION_CHARS: usize = 120;
const MAX_FRAME_CHARS: usize = 300;

/// One line of a printed stack. The numbers are indexes of frames.
enum Row {
    Frame(usize),
    /// These frames go on repeating the `period` before them.
    Recursion {
        frames: Range<usize>,
        period: usize,
    },
    Cut(Range<usize>),
}

/// `most` lines, and one more for what is left out.
pub fn text(frames: &[Frame], most: usize) -> String {
    let words = |row: Row| match row {
        Row::Frame(at) => format!("#{at} {}\n", describe(&frames[at])),
        Row::Recursion { frames, period } => {
            let (first, last) = (frames.start, frames.end - 1);
            match period {
                1 => format!("#{first} to #{last} repeat the frame above\n"),
                _ => format!("#{first} to #{last} repeat the {period} frames above\n"),
            }
        }
        Row::Cut(rest) => format!("{} more, from #{}\n", rest.len(), rest.start),
    };
    rows(frames, most).into_iter().map(words).collect()
}

/// The frames that [`text`] lists.
pub fn folded(frames: &[Frame], most: usize) -> Vec<&Frame> {
    let frame = |row: Row| match row {
        Row::Frame(at) => Some(&frames[at]),
        _ => None,
    };
    rows(frames, most).into_iter().filter_map(frame).collect()
}

pub fn describe(frame: &Frame) -> String {
    let brief = Frame {
        function: line(&frame.function, MAX_FUNCTION_CHARS),
        ..frame.clone()
    };
    line(&brief.to_string(), MAX_FRAME_CHARS)
}

fn rows(frames: &[Frame], most: usize) -> Vec<Row> {
    let (mut rows, mut at) = (Vec::new(), 0);
    while at < frames.len() && rows.len() < most {
        let room = most - rows.len();
        match recursion(&frames[at..]).filter(|&(period, _)| period < room) {
            Some((period, length)) => {
                rows.extend((at..at + period).map(Row::Frame));
                let frames = at + period..at + length;
                rows.push(Row::Recursion { frames, period });
                at += length;
            }
            None => {
                rows.push(Row::Frame(at));
                at += 1;
            }
        }
    }
    rows.extend((at < frames.len()).then_some(Row::Cut(at..frames.len())));
    rows
}

/// The period and length of the longest repetition that `frames` begin with.
fn recursion(frames: &[Frame]) -> Option<(usize, usize)> {
    let repetition = |period: usize| {
        let pairs = frames.iter().zip(frames.iter().skip(period));
        let length = period + pairs.take_while(|(one, other)| one == other).count();
        (length >= period * MIN_ROUNDS).then_some((period, length))
    };
    // `max_by_key` takes the last of equals, so the reversed order prefers the shortest period.
    let repetitions = (1..=MAX_CYCLE_FRAMES).rev().filter_map(repetition);
    repetitions.max_by_key(|&(_, length)| length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(functions: &str, most: usize) -> String {
        let frame = |function: char| Frame {
            function: function.into(),
            file: "f.c".into(),
            line: 1,
            ..Frame::default()
        };
        let frames: Vec<Frame> = functions.chars().map(frame).collect();
        text(&frames, most).replace(" f.c:1", "").replace('\n', "|")
    }

    #[test]
    fn recursion_is_folded_and_every_frame_is_accounted_for() {
        assert_eq!(shown("aab", 9), "#0 a|#1 a|#2 b|");
        assert_eq!(
            shown("abbbbbbbc", 9),
            "#0 a|#1 b|#2 to #7 repeat the frame above|#8 c|"
        );
        assert_eq!(
            shown("aaabaaabaaabaac", 9),
            "#0 a|#1 a|#2 a|#3 b|#4 to #13 repeat the 4 frames above|#14 c|"
        );
        assert_eq!(shown("abcabcabc", 2), "#0 a|#1 b|7 more, from #2|");
    }
}
