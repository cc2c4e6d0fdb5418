//! The built-in packs.

use fuzzpilot_engine::packs::{PACKS, Pack, recognise};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Detect, recipe_files};
use std::path::Path;

fn names(packs: &[Pack]) -> Vec<&'static str> {
    packs.iter().map(|pack| pack.name).collect()
}

#[test]
fn every_file_is_a_pack() {
    let files = recipe_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("packs")).unwrap();
    assert!(files.len() >= 20 && files.len() == PACKS.len());
    for file in files {
        assert!(
            Pack::named(file.file_stem().unwrap().to_str().unwrap()).is_some(),
            "{file:?}"
        );
    }
}

#[test]
fn every_pack_compiles_and_says_what_it_is() {
    for pack in PACKS {
        let name = pack.name;
        let recipe = pack
            .recipe()
            .unwrap_or_else(|cause| panic!("{name}: {cause}"));
        CompiledRecipe::new(&recipe).unwrap_or_else(|cause| panic!("{name}: {cause}"));
        assert_eq!(
            (recipe.name.as_str(), recipe.tag().as_str(), recipe.version),
            (name, name, Some(1))
        );
        assert!(
            recipe.detect != Detect::default() && !recipe.description.is_empty(),
            "{name}"
        );
    }
}

#[test]
fn every_pack_is_recognised_from_two_of_its_fragments() {
    let is_recognised = |pack: &Pack| {
        pack.recipe().unwrap().fragments.chunks(2).any(|pair| {
            let seeds: Vec<&[u8]> = pair.iter().map(|fragment| &fragment[..]).collect();
            names(&recognise(&seeds, &|_| false)).contains(&pack.name)
        })
    };
    let missed: Vec<Pack> = PACKS
        .iter()
        .copied()
        .filter(|pack| !is_recognised(pack))
        .collect();
    assert!(missed.is_empty(), "{:?}", names(&missed));
}

#[test]
fn the_binarys_strings_alone_can_name_a_pack() {
    let strings = Pack::named("png")
        .unwrap()
        .recipe()
        .unwrap()
        .detect
        .binary_strings;
    assert_eq!(
        names(&recognise(&[], &|string| strings.contains(&string.into()))),
        ["png"]
    );
}

#[test]
fn no_evidence_gives_no_pack_and_much_gives_three() {
    assert!(recognise(&[b"", b"hello"], &|_| false).is_empty());
    assert_eq!(recognise(&[], &|_| true).len(), 3);
}
