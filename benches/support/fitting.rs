//! For each operator, a recipe that isolates it and an input of about 256 bytes that suits it.

use fuzzpilot_engine::operators::Operator;
use serde_json::{Value, json};

pub const TEXT: &str = "local total = add(1, scale(width, 20));\n\
    local names = {\"north\", \"south\", {depth = 3}};\n\
    if total > 40 then print(names[1], total * 2) end;\n\
    for step = 1, 8 do total = add(total, step - 1) end;\n\
    return format(\"sum is\", total, {width, 7});\n";
const DONOR: &str = "local size = min(4, count(rows, 2));\n\
    if size < 9 then print({size, \"rows\"}, rows[2]) end;\nreturn add(size, 5);\n";

/// A 12 by 8 grey image with three small chunks before its pixels.
pub fn png(comment: &str) -> Vec<u8> {
    let rows: Vec<u8> = (0..104_u8)
        .map(|at| if at % 13 == 0 { 0 } else { at * 2 })
        .collect();
    let pixels = miniz_oxide::deflate::compress_to_vec_zlib(&rows, 6);
    let chunks: [(&[u8], &[u8]); 6] = [
        (b"IHDR", &[0, 0, 0, 12, 0, 0, 0, 8, 8, 0, 0, 0, 0]),
        (b"gAMA", &[0, 0, 177, 143]),
        (b"pHYs", &[0, 0, 11, 19, 0, 0, 11, 19, 1]),
        (b"tEXt", &[b"Comment\0", comment.as_bytes()].concat()),
        (b"IDAT", &pixels),
        (b"IEND", &[]),
    ];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, payload) in chunks {
        let body = [kind, payload].concat();
        file.extend((payload.len() as u32).to_be_bytes());
        file.extend(&body);
        file.extend(crc32fast::hash(&body).to_be_bytes());
    }
    file
}

pub fn input(operator: Operator) -> Vec<u8> {
    if operator.edits_records() {
        png("the input itself")
    } else {
        TEXT.into()
    }
}

pub fn partner(operator: Operator) -> Vec<u8> {
    if operator.edits_records() {
        png("from the partner")
    } else {
        DONOR.into()
    }
}

/// The recipe's name hides the built-in base recipe, and its one fragment is the partner.
pub fn recipe(operator: Operator) -> Value {
    let mut recipe = json!({
        "name": "base",
        "operators": {operator.name(): 1},
        "fragments": [{"hex": hex::encode(partner(operator))}],
        "tokens": ["while", "sqrt", "repeat", "nil", "concat", "close", "sRGB"],
        "word_groups": [["add", "subtract"], ["print", "error"]],
        "phrases": ["assert(%s > %d)"],
        "delimiters": [["(", ")"], [",", ","]],
    });
    // A grammar is slow to compile, so only the operators that need one get it.
    if matches!(operator, Operator::Generate | Operator::Regenerate) {
        recipe["names"] = json!({"name": ["local"]});
        recipe["grammar"] = json!({
            "start": ["<statement>", "<statement><start>"],
            "statement": ["local <name> = <value>;\n", "if <value> then print(<value>) end;\n"],
            "value": ["1", "<name>", "add(<value>, <value>)", "{<value>, <value>}", "<name> * <value>"],
            "name": ["x", "y"],
        });
    }
    if operator.edits_records() {
        recipe["layout"] = json!({
            "deflate": "zlib",
            "records": {
                "start": 8, "header": 8, "trailer": 4,
                "length": {"at": 0, "width": 4},
                "type": {"at": 4, "width": 4},
                "checksums": [{"kind": "crc32", "field": {"at": -4, "width": 4}, "from": 4}],
                "last": ["IEND"],
            },
        });
    }
    recipe
}
