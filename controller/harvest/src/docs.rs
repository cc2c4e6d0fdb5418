//! Chooses the passages of a project's documentation that say most about given words.

use crate::{Tree, TreeFile};
use fuzzpilot_base::cancel::Cancel;
use std::collections::{BTreeSet, HashMap};

const MAX_FILES: usize = 1024;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOTAL_BYTES: usize = 8 << 20;
/// A passage ends at the first blank line after the lower size, and at any line before the higher.
const MIN_PASSAGE_BYTES: usize = 400;
const MAX_PASSAGE_BYTES: usize = 900;
const MAX_WORD_BYTES: usize = 64;
/// One shared word is usually a coincidence.
const MIN_MATCHES: usize = 2;

const DOC_EXTENSIONS: &str = "1 3 5 7 adoc asciidoc htm html markdown md mdx org pod rst tex texi \
    texinfo wiki xhtml";
/// Files in these folders are documentation under other extensions too.
const DOC_FOLDERS: &str = "doc docs documentation man manual spec";
const PLAIN_EXTENSIONS: &str = "css js json map svg";
/// These describe the project rather than its input, or list words without explaining them.
const UNRELATED_NAMES: &str = "authors changelog changes cmakelists code_of_conduct contents \
    contributing copying copyright genindex history install licence license makefile news toc todo";
const ENTITIES: [(&str, &str); 5] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&nbsp;", " "),
    ("&amp;", "&"),
];

/// A passage is a few paragraphs of one documentation file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// The base name only.
    pub file: String,
    pub text: String,
}

/// Up to `count` passages, the most relevant first. Each of `words` has a weight, and counts for
/// less the more passages have it. It counts only once, so that the passages differ in subject.
pub fn relevant_passages(
    tree: &Tree,
    words: &[(&[u8], f32)],
    count: usize,
    cancel: &Cancel,
) -> Vec<Passage> {
    let (mut numbers, mut weights) = (HashMap::new(), Vec::<f32>::new());
    for &(word, weight) in words {
        for part in words_in(&String::from_utf8_lossy(word).to_ascii_lowercase()) {
            let number = *numbers.entry(part.to_owned()).or_insert(weights.len());
            weights.resize(numbers.len(), 0.0);
            weights[number] = weights[number].max(weight);
        }
    }
    let mut candidates: Vec<(Passage, BTreeSet<usize>)> = Vec::new();
    let mut holders = vec![0u32; weights.len()];
    for passage in all_passages(tree, cancel) {
        let lowercase = passage.text.to_ascii_lowercase();
        let matches = words_in(&lowercase).filter_map(|word| numbers.get(word));
        let matches: BTreeSet<usize> = matches.copied().collect();
        matches.iter().for_each(|&number| holders[number] += 1);
        candidates.push((passage, matches));
    }
    for (weight, holders) in weights.iter_mut().zip(holders) {
        *weight *= ((candidates.len() + 1) as f32 / holders.max(1) as f32).ln();
    }
    candidates.retain(|(_, matches)| matches.len() >= MIN_MATCHES);
    let mut chosen = Vec::new();
    while chosen.len() < count {
        let score = |matches: &BTreeSet<usize>| matches.iter().map(|&at| weights[at]).sum::<f32>();
        let scores = candidates.iter().map(|(_, matches)| score(matches));
        let best = scores.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((place, _)) = best.filter(|&(_, score)| score > 0.0) else {
            break;
        };
        let (passage, matches) = candidates.remove(place);
        matches.iter().for_each(|&number| weights[number] = 0.0);
        chosen.push(passage);
    }
    chosen
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| (2..=MAX_WORD_BYTES).contains(&word.len()))
}

fn all_passages(tree: &Tree, cancel: &Cancel) -> Vec<Passage> {
    let (mut passages, mut room) = (Vec::new(), MAX_TOTAL_BYTES);
    let documents = tree.files().iter().filter(|file| is_document(file));
    for file in documents.take(MAX_FILES) {
        if room == 0 || cancel.is_cancelled() {
            break;
        }
        let bytes = tree.read(file, MAX_FILE_BYTES.min(room));
        let Some(bytes) = bytes.filter(|bytes| !bytes.contains(&0)) else {
            continue;
        };
        room -= bytes.len();
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if name.to_ascii_lowercase().contains("htm") {
            text = without_tags(&text);
        }
        // Without its markup, a text may show a secret that the file did not.
        if tree.is_shareable(text.as_bytes()) {
            passages.extend(split(&text).into_iter().map(|text| Passage {
                file: name.replace(char::is_control, "?"),
                text,
            }));
        }
    }
    passages
}

fn is_document(file: &TreeFile) -> bool {
    let is_in = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    let path = file.path.to_string_lossy().to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_in_docs = folders.split('/').any(|folder| is_in(DOC_FOLDERS, folder));
    let is_test = folders.split('/').any(|folder| folder.starts_with("test"));
    let is_named_so =
        is_in(DOC_EXTENSIONS, extension) || stem == "readme" || stem.contains("manual");
    !is_in(UNRELATED_NAMES, stem)
        && !is_in(PLAIN_EXTENSIONS, extension)
        && (is_in_docs || is_named_so && !is_test)
}

fn without_tags(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (tag, after) = piece.split_once('>').unwrap_or(("", piece));
        if !tag.starts_with("script") && !tag.starts_with("style") {
            text.push_str(after);
        }
    }
    let decode = |text: String, (entity, letter): &(&str, &str)| text.replace(entity, letter);
    ENTITIES.iter().fold(text, decode)
}

/// Passages without indentation, blank lines or control characters.
fn split(text: &str) -> Vec<String> {
    let mut passages = Vec::new();
    let mut open = String::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let mut line = line.trim().replace(char::is_control, " ");
        let end = (0..=MAX_PASSAGE_BYTES.min(line.len())).rfind(|&at| line.is_char_boundary(at));
        line.truncate(end.unwrap_or(0));
        let is_complete = line.is_empty() && open.len() >= MIN_PASSAGE_BYTES;
        if is_complete || open.len() + line.len() > MAX_PASSAGE_BYTES {
            passages.push(std::mem::take(&mut open));
        }
        if !line.is_empty() {
            open.extend([&line, "\n"]);
        }
    }
    passages.push(open);
    passages.retain(|passage| !passage.is_empty());
    passages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::tests::folder_with;
    use fuzzpilot_engine::rng::Rng;

    fn passages_of(files: &[(&str, &[u8])]) -> Vec<Passage> {
        let (folder, cancel) = (folder_with(files), Cancel::default());
        let tree = Tree::open(folder.path(), &[], &cancel).unwrap();
        let words: [(&[u8], f32); 5] = [
            (b"the", 1.0),
            (b"loop", 1.0),
            (b"until", 1.0),
            (b"PARTITION BY", 4.0),
            (b"<frame>", 4.0),
        ];
        relevant_passages(&tree, &words, 5, &cancel)
    }

    #[test]
    fn the_passages_about_the_weightiest_words_come_first_and_none_repeats_a_subject() {
        let filler = "Call the library from the program.\n".repeat(14) + "\n";
        let guide = format!("{filler}Write loop and then until.\n{filler}A loop ends at until.");
        let found = passages_of(&[
            ("CHANGELOG.md", b"loop until partition by frame"),
            ("src/a.c", b"loop until partition by frame"),
            ("tests/a.html", b"loop until partition by frame"),
            (
                "docs/key.md",
                b"partition by frame -----BEGIN PRIVATE KEY-----",
            ),
            ("docs/guide.txt", guide.as_bytes()),
            ("w.html", b"<p>Use <b>Partition</b> by &lt;frame&gt;.</p>"),
        ]);
        let files = Vec::from_iter(found.iter().map(|passage| passage.file.as_str()));
        assert_eq!(files, ["w.html", "guide.txt"]);
        assert_eq!(found[0].text, "Use Partition by <frame>.\n");
        assert!(found[1].text.starts_with("Write loop"));
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_change_nothing() {
        let clean = passages_of(&[("a.md", b"loop\n\n  until\n")]);
        let untidy = passages_of(&[("a.md", b"\xef\xbb\xbfloop\r\n\r\n\r\n  until\r\n")]);
        assert_eq!((clean.len(), &clean), (1, &untidy));
    }

    #[test]
    fn any_text_gives_passages_within_the_limit() {
        let mut rng = Rng::new(1);
        let pieces = [
            "<",
            ">",
            "\n",
            "é",
            "&amp;",
            "<script>",
            "word ",
            &"ü".repeat(700),
        ];
        for _ in 0..200 {
            let text: String = (0..40).map(|_| pieces[rng.below(pieces.len())]).collect();
            let passages = split(&without_tags(&text));
            assert!(passages.iter().all(|it| it.len() <= MAX_PASSAGE_BYTES + 1));
        }
    }
}
