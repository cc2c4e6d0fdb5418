//! Numbers and foreign text, as people read them.

use std::time::{Duration, UNIX_EPOCH};

const MAX_TEXT_CHARS: usize = 4000;
/// Stands where a figure is unknown.
pub const UNKNOWN: &str = "-";

/// One bounded line, with characters that would steer a terminal or reorder text spelled out.
pub fn clean(text: &str) -> String {
    let mut line = String::new();
    for letter in shortened(text, MAX_TEXT_CHARS).chars() {
        if steers_display(letter) {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    line
}

/// Whether a terminal may obey the character, or reorder text for it.
pub fn steers_display(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `most` characters, the last of which is an ellipsis if some were cut.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    let kept = text.chars().take(most.saturating_sub(1));
    kept.chain(['…']).collect()
}

/// Such as `1,234,567`.
pub fn count(number: impl Into<u64>) -> String {
    let mut digits = number.into().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// Such as `1 crash` or `1,200 crashes`.
pub fn counted(number: impl Into<u64>, one: &str, many: &str) -> String {
    let number = number.into();
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// Three digits at most, such as `1.23M`.
pub fn compact(number: f64) -> String {
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let fitting = scales
        .into_iter()
        .find(|(scale, _)| number >= scale * 0.9995);
    let (scale, suffix) = fitting.unwrap_or((1.0, ""));
    let scaled = number / scale;
    let precision = match scaled {
        ..10.0 => 100.0,
        ..100.0 => 10.0,
        _ => 1.0,
    };
    format!("{}{suffix}", (scaled * precision).round() / precision)
}

/// The two largest units, such as `3h 20m`.
pub fn duration(seconds: f64) -> String {
    let seconds = seconds as u64;
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{}d {}h", hours / 24, hours % 24),
    }
}

pub fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 {
        format!("{:.1}%", 100.0 * part / whole)
    } else {
        UNKNOWN.into()
    }
}

/// Such as `Tue, 14 Nov 2023 22:13:20 GMT`.
pub fn date(unix_seconds: f64) -> String {
    /// The formatter panics after the year 9999.
    const MAX_UNIX_SECONDS: u64 = 253_402_300_799;
    let seconds = (unix_seconds as u64).min(MAX_UNIX_SECONDS);
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds))
}

/// Recipes, targets and file names must not steer the terminal or reorder its text.
pub fn printable(text: &str) -> String {
    text.replace(steers_display, " ")
}

/// The same JSON value. JSON itself escapes only the controls below the space.
pub fn printable_json(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter > ' ' && steers_display(letter) {
            text += &format!("\\u{:04x}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}

/// A program's output without its escape sequences.
pub fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_output_keeps_a_control_or_a_bidi_character() {
        let text = "a\u{7f}\u{9b}\u{61c}\u{200f}\u{202e}\u{2067}b";
        let json = printable_json(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        for shown in [json, printable(text), clean(text)] {
            assert!(
                shown.bytes().all(|byte| matches!(byte, b' '..=b'~')),
                "{shown:?}"
            );
        }
    }

    #[test]
    fn numbers_read_well_at_their_edges() {
        assert_eq!(
            [0u32, 999, 1000, 1_234_567].map(count),
            ["0", "999", "1,000", "1,234,567"]
        );
        let numbers = [0.0, 0.256, 999.0, 999.7, 12_500.0, 1_234_567.0];
        assert_eq!(
            numbers.map(compact),
            ["0", "0.26", "999", "1k", "12.5k", "1.23M"]
        );
        let times = [-1.0, 59.9, 60.0, 3725.0, 604_800.0];
        assert_eq!(
            times.map(duration),
            ["0s", "59s", "1m 0s", "1h 2m", "7d 0h"]
        );
        assert!(date(f64::MAX).contains("9999"));
    }
}
