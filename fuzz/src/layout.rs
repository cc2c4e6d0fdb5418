//! Edits arbitrary bytes by the layout inferred from them, and by each pack's layout.

use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::{self, RecordContext, RecordEditor, RecordOp};
use fuzzpilot_engine::packs;
use fuzzpilot_engine::rng::Rng;
use std::sync::LazyLock;

/// This marker splits an input into two samples.
const SEPARATOR: &[u8] = b"~NEXT~";
const ROOM_TO_GROW: usize = 256;

static PACK_TABLES: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let recipes = packs::PACKS.iter().map(|pack| pack.recipe().unwrap());
    recipes
        .filter_map(|recipe| {
            Some(
                recipe
                    .layout?
                    .compile(&recipe.fragments, &recipe.tokens)
                    .unwrap(),
            )
        })
        .collect()
});

pub fn fuzz(data: &[u8]) {
    let mut windows = data.windows(SEPARATOR.len());
    let (first, second) = match windows.position(|window| window == SEPARATOR) {
        Some(at) => (&data[..at], &data[at + SEPARATOR.len()..]),
        None => (data, data),
    };
    let inferred = layout::infer(&[first, second]).map(|spec| {
        spec.compile(&[Blob::from(second)], &[])
            .expect("an inferred layout compiles")
    });
    let mut editor = RecordEditor::new();
    for table in inferred.iter().chain(PACK_TABLES.iter()) {
        edit(&mut editor, table, first, second);
    }
}

/// Stacks every operator on `input`.
fn edit(editor: &mut RecordEditor, table: &[u32], input: &[u8], partner: &[u8]) {
    let max_len = input.len() + ROOM_TO_GROW;
    let mut data = Vec::with_capacity(max_len);
    data.extend_from_slice(input);
    let mut rng = Rng::new(1);
    for op in RecordOp::ALL.into_iter().rev() {
        let before = data.clone();
        let focus = rng.one_in(4).then(|| rng.below(max_len));
        let context = RecordContext {
            partner,
            max_len,
            focus,
        };
        let is_applied = editor.apply(op, table, &mut data, context, &mut rng, &mut edit_bytes);
        assert!(
            is_applied || data == before,
            "{op:?} skipped, but changed the input"
        );
        assert_eq!(data.capacity(), max_len, "{op:?} grew the buffer");
    }
    editor.repair(table, &mut data);
    let repaired = data.clone();
    editor.repair(table, &mut data);
    assert!(data == repaired, "a second repair changed the input");
}

/// Keeps a prefix and adds a byte.
fn edit_bytes(bytes: &[u8], out: &mut Vec<u8>, rng: &mut Rng) {
    out.clear();
    let kept = rng.below(bytes.len() + 1);
    let edited = bytes[..kept].iter().copied().chain([rng.bits() as u8]);
    out.extend(edited.take(out.capacity()));
}
