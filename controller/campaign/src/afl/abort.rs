//! Why afl-fuzz gave up, from what it printed.

const MARKERS: [&str; 2] = ["PROGRAM ABORT : ", "SYSTEM ERROR : "];

pub fn reason(log: &str) -> Option<String> {
    let (_, rest) = MARKERS.iter().find_map(|marker| log.rsplit_once(marker))?;
    // Each colour code runs from an escape to an `m`.
    let mut pieces = rest.lines().next()?.split('\x1b');
    let first = pieces.next();
    let plain = pieces.filter_map(|piece| Some(piece.split_once('m')?.1));
    Some(
        first
            .into_iter()
            .chain(plain)
            .collect::<String>()
            .trim()
            .to_owned(),
    )
}
