//! The statements of a generated harness that it can do without.
//!
//! They are found in the text, so a harness can still be repaired after its user has edited it.

use std::ops::Range;

pub const SETTINGS_HEADING: &str = "/* Optional settings. */";
pub const USES_HEADING: &str = "/* Optional further calls. */";

/// The bytes of each optional statement. These follow a heading, up to the end of its paragraph.
pub fn statements(code: &str) -> Vec<Range<usize>> {
    let (mut found, mut margin, mut start) = (Vec::<Range<usize>>::new(), None, 0);
    for line in code.split_inclusive('\n') {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        let bytes = start..start + line.len();
        start = bytes.end;
        match (margin, found.last_mut()) {
            _ if [SETTINGS_HEADING, USES_HEADING].contains(&text) => margin = Some(indent),
            (Some(least), _) if text.is_empty() || indent < least => margin = None,
            (Some(least), Some(last)) if indent > least || text.starts_with('}') => {
                last.end = bytes.end
            }
            (Some(_), _) => found.push(bytes),
            (None, _) => {}
        }
    }
    found
}

/// The code without some of its statements, which are in order.
pub fn without(code: &str, statements: &[Range<usize>]) -> String {
    let mut shorter = code.to_owned();
    for statement in statements.iter().rev() {
        shorter.replace_range(statement.clone(), "");
    }
    shorter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_takes_its_block_along_with_either_line_ending() {
        let code = format!(
            "  a();\n  {SETTINGS_HEADING}\n  b();\n\n  c();\n  {USES_HEADING}\n  if (x) {{\n    d();\n  }}\n  e();\ndone:\n  f();\n"
        );
        for code in [code.replace('\n', "\r\n"), code] {
            let found = statements(&code);
            let squeezed = |text: &str| String::from_iter(text.split_whitespace());
            let texts = Vec::from_iter(found.iter().map(|it| squeezed(&code[it.clone()])));
            assert_eq!(texts, ["b();", "if(x){d();}", "e();"]);
            assert!(squeezed(&without(&code, &found[1..])).ends_with("*/done:f();"));
        }
    }
}
