//! Loads a spec with its imports. All types are declared first, so that any can name any other.

use super::MAX_SPEC_BYTES;
use super::attribute::AttributeReader;
use super::expr::{is_word_letter, parse_int};
use super::spec::{Endian, Enum, Kind, Member, Spec, Type, attribute_keys};
use super::yaml::Yaml;
use crate::ImportError;
use std::path::{Component, Path, PathBuf};

const MAX_FILES: usize = 64;
const MAX_TOTAL_BYTES: usize = 4 * MAX_SPEC_BYTES;
const MAX_NAME_BYTES: usize = 256;
const MAX_NESTING: usize = 32;

type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

impl Spec {
    /// Loads the spec whose file `path` holds `text`. `read` gives the files that it imports.
    pub fn load(path: &Path, text: &[u8], read: ReadFile) -> Result<Self, ImportError> {
        let mut spec = Self::default();
        let mut documents = vec![spec.add_file(normalize(path), text)?];
        let mut next = 0;
        while let Some(document) = documents.get(next) {
            let imports = document.get("meta").and_then(|meta| meta.get("imports"));
            let names = imports.map_or(&[][..], Yaml::items).iter().take(MAX_FILES);
            for name in names.filter_map(Yaml::text).collect::<Vec<String>>() {
                documents.extend(spec.import(next, &name, read)?);
            }
            next += 1;
        }
        let mut nodes = Vec::new();
        for (file, document) in documents.iter().enumerate() {
            spec.declare(document, file, &mut nodes)?;
        }
        for (id, node) in nodes {
            spec.define(id, node)?;
        }
        let mut is_measured = vec![false; spec.types.len()];
        for id in 0..spec.types.len() {
            spec.measure(id, &mut is_measured, 0);
        }
        Ok(spec)
    }

    /// Adds a file and its top-level type, which get the same index.
    fn add_file(&mut self, file: PathBuf, bytes: &[u8]) -> Result<Yaml, ImportError> {
        let refuse = |(line, cause): (usize, String)| ImportError::new(&file, Some(line), cause);
        let loaded: usize = self.files.iter().map(|(_, text)| text.len()).sum();
        if bytes.len() > MAX_SPEC_BYTES {
            return Err(refuse((
                1,
                format!("the file has over {MAX_SPEC_BYTES} bytes"),
            )));
        } else if self.files.len() == MAX_FILES || loaded + bytes.len() > MAX_TOTAL_BYTES {
            let cause =
                format!("the imports have over {MAX_FILES} files or {MAX_TOTAL_BYTES} bytes");
            return Err(refuse((1, cause)));
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let document = Yaml::parse(&text).map_err(refuse)?;
        let setting = |key| document.get("meta")?.text_of(key);
        // The id names the recipe, and so a file.
        let is_name = |id: &String| {
            (1..=MAX_NAME_BYTES).contains(&id.len()) && id.chars().all(is_word_letter)
        };
        let cause = "a spec needs `meta` with an `id` of letters, digits and `_`";
        let id = setting("id")
            .filter(is_name)
            .ok_or_else(|| refuse((1, cause.to_owned())))?;
        let index = self.files.len();
        if index == 0 {
            self.name.clone_from(&id);
        }
        self.roots.entry(id).or_insert(index);
        self.types.push(Type {
            file: index,
            allows_opaque_types: setting("ks-opaque-types").is_some_and(|flag| flag == "true"),
            ..Type::default()
        });
        self.files.push((file, text));
        Ok(document)
    }

    /// Loads an import of the file `importer`, unless it is loaded already.
    fn import(
        &mut self,
        importer: usize,
        name: &str,
        read: ReadFile,
    ) -> Result<Option<Yaml>, ImportError> {
        let relative = PathBuf::from(format!("{}.ksy", name.trim_start_matches('/')));
        let importing = self.files[importer].0.clone();
        let beside = importing.with_file_name(relative.file_name().unwrap_or_default());
        // An absolute name starts at the root of a collection, which may be any folder above.
        let levels = if name.starts_with('/') {
            MAX_NESTING
        } else {
            1
        };
        let folders = importing.ancestors().skip(1).take(levels);
        for path in folders
            .map(|folder| normalize(&folder.join(&relative)))
            .chain([beside])
        {
            if self.files.iter().any(|(loaded, _)| *loaded == path) {
                return Ok(None);
            } else if let Some(bytes) = read(&path) {
                return self.add_file(path, &bytes).map(Some);
            }
        }
        let cause = format!("the import `{name}` is neither beside this file nor above it");
        Err(self.error(importer, &["imports:".to_owned(), name.to_owned()], cause))
    }

    /// Adds a type's enums, settings and inner types, and lists each type with its node.
    fn declare<'a>(
        &mut self,
        node: &'a Yaml,
        id: usize,
        nodes: &mut Vec<(usize, &'a Yaml)>,
    ) -> Result<(), ImportError> {
        nodes.push((id, node));
        let setting = |key| node.get("meta")?.text_of(key);
        let outer = self.types[id].outer.map(|outer| &self.types[outer]);
        let has_little_bits = setting("bit-endian").map(|order| order == "le");
        let has_little_bits = has_little_bits.or(outer.map(|outer| outer.has_little_bits));
        let encoding = setting("encoding").filter(|name| name.len() <= MAX_NAME_BYTES);
        let encoding = encoding.or(outer.map(|outer| outer.encoding.clone()));
        self.types[id].has_little_bits = has_little_bits.unwrap_or(false);
        self.types[id].encoding = encoding.unwrap_or_default();
        for (name, members) in node.get("enums").map_or(&[][..], Yaml::entries) {
            let keys = ["enums:".to_owned(), format!("{name}:")];
            let members = read_enum(members).map_err(|cause| self.error(id, &keys, cause))?;
            self.types[id].enums.insert(name.clone(), self.enums.len());
            self.enums.push(members);
        }
        for (name, inner) in node.get("types").map_or(&[][..], Yaml::entries) {
            let keys = ["types:".to_owned(), format!("{name}:")];
            if name.len() > MAX_NAME_BYTES || self.scopes(id).count() > MAX_NESTING {
                let cause = format!(
                    "a type has over {MAX_NESTING} levels, or a name over {MAX_NAME_BYTES} bytes"
                );
                return Err(self.error(id, &keys, cause));
            }
            let inner_id = self.types.len();
            self.types.push(Type {
                file: self.types[id].file,
                name: name.clone(),
                allows_opaque_types: self.types[id].allows_opaque_types,
                outer: Some(id),
                ..Type::default()
            });
            self.types[id].types.insert(name.clone(), inner_id);
            self.declare(inner, inner_id, nodes)?;
        }
        Ok(())
    }

    /// Reads a type's byte order, parameters and attributes. Outer types are defined first.
    fn define(&mut self, id: usize, node: &Yaml) -> Result<(), ImportError> {
        let reader = AttributeReader {
            spec: self,
            scope: id,
        };
        let endian = match node.get("meta").and_then(|meta| meta.get("endian")) {
            Some(order) => (reader.endian(order))
                .map_err(|cause| self.error(id, &["endian:".to_owned()], cause))?,
            None => match self.types[id].outer.map(|outer| &self.types[outer].endian) {
                Some(&Endian::Fixed { is_little }) => Endian::Fixed { is_little },
                _ => Endian::Inherited,
            },
        };
        let list = |key| node.get(key).map_or(&[][..], Yaml::items).iter();
        let id_of = |node: &Yaml| node.text_of("id").unwrap_or_default();
        let mut fields: Vec<(String, &Yaml)> =
            list("seq").map(|node| (id_of(node), node)).collect();
        let seq_len = fields.len();
        let instances = node.get("instances").map_or(&[][..], Yaml::entries);
        fields.extend(instances.iter().map(|(name, node)| (name.clone(), node)));
        let (mut attributes, mut members) = (Vec::new(), Vec::new());
        for (index, (name, node)) in fields.into_iter().enumerate() {
            attributes.push(reader.attribute(&name, node).map_err(|(key, cause)| {
                let keys = [
                    attribute_keys(&name, index >= seq_len),
                    vec![format!("{key}:")],
                ];
                self.error(id, &keys.concat(), cause)
            })?);
            members.push((name, Member::Attribute(index)));
        }
        members.extend((list("params").map(id_of)).zip((0..).map(Member::Parameter)));
        let defined = &mut self.types[id];
        (defined.endian, defined.attributes, defined.seq_len) = (endian, attributes, seq_len);
        defined.members.extend(members);
        Ok(())
    }

    /// Sets `fixed_bits`. A type that contains itself meets its own `None`.
    fn measure(&mut self, id: usize, is_measured: &mut [bool], depth: usize) {
        if depth > MAX_NESTING || std::mem::replace(&mut is_measured[id], true) {
            return;
        }
        let mut bits = Some(0_usize);
        for index in 0..self.types[id].seq_len {
            if let Kind::User(inner, _) = self.types[id].attributes[index].kind {
                self.measure(inner, is_measured, depth + 1);
            }
            let attribute = &self.types[id].attributes[index];
            let is_bit_field =
                matches!(attribute.kind, Kind::Number(number) if number.is_bit_field);
            let start = bits.map(|bits| bits.next_multiple_of(if is_bit_field { 1 } else { 8 }));
            bits = start
                .zip(self.fixed_bits(attribute))
                .map(|(start, own)| start + own);
        }
        self.types[id].fixed_bits = bits;
    }
}

fn read_enum(node: &Yaml) -> Result<Enum, String> {
    let mut members = Enum::default();
    for (key, member) in node.entries() {
        let value = parse_int(key).ok_or(format!("the enum's key `{key}` is no whole number"))?;
        let name = member.get("id").unwrap_or(member).text();
        members
            .by_name
            .insert(name.unwrap_or_else(|| "null".to_owned()), value);
        members.values.push(value);
    }
    members.values.sort_unstable();
    Ok(members)
}

/// Resolves `..`, so that one file has one path.
fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && plain.file_name().is_some() {
            plain.pop();
        } else if part != Component::CurDir {
            plain.push(part);
        }
    }
    plain
}
