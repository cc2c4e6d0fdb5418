//! Writes down what a launch has worked out, so that the harnesses can be built and run without it.

mod script;

use crate::campaign::Campaign;
use crate::folder::files_below;
use crate::names;
use crate::project::{Compiler, Origin};
use anyhow::Result;
use fuzzpilot_base::secrets::Redactor;
use fuzzpilot_base::{files, shell};
use fuzzpilot_tools::project::{self, quoted};
use script::Script;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const FOLDER_NAME: &str = "oss-fuzz";
/// Stands where a project that was launched from a folder needs its address.
const UNKNOWN_URL: &str = "REPOSITORY_URL";

/// Writes the OSS-Fuzz project folder, and the project file that builds with it. The two files that the
/// user has to complete are written only once.
pub fn write(
    campaigns: &[Campaign],
    origin: &Origin,
    compiler: &Compiler,
    redactor: &Redactor,
) -> Result<()> {
    let (project, folder) = (compiler.project, &compiler.site.folder);
    let kit = folder.made(FOLDER_NAME)?;
    for name in ["seeds", script::SOURCES] {
        fs::remove_dir_all(folder.made(kit.join(name))?)?;
    }
    let mut script = Script::for_library(&kit, compiler)?;
    for harness in campaigns.iter().map(|it| &it.harness) {
        script.add_harness(harness)?;
        let seeds = folder.made(kit.join("seeds").join(&harness.name))?;
        for seed in files_below(&harness.seeds_folder(compiler.site)?) {
            fs::copy(&seed, seeds.join(seed.file_name().unwrap_or_default()))?;
        }
        let words = Vec::from_iter(harness.dictionaries.iter().flat_map(fs::read));
        let dictionary = kit.join(format!("{}.dict", harness.name));
        let _ = fs::remove_file(&dictionary);
        if !words.is_empty() {
            fs::write(dictionary, words.join(&b'\n'))?;
        }
        if let Some(bytes) = harness.max_len {
            let options = format!("[libfuzzer]\nmax_len = {bytes}\n");
            fs::write(kit.join(format!("{}.options", harness.name)), options)?;
        }
    }
    fs::write(kit.join("build.sh"), redactor.hide(&script.finish()))?;
    fs::set_permissions(kit.join("build.sh"), Permissions::from_mode(0o755))?;
    let url = match origin {
        Origin::Url(url) => url,
        Origin::Folder(_) => UNKNOWN_URL,
    };
    let fetch = (project.commands.fetch.as_ref()).map(|it| redactor.hide(it));
    let language = if project.is_cxx() { "c++" } else { "c" };
    let dockerfile = dockerfile(url, &origin.name(), fetch.as_deref())?;
    for (name, text) in [
        ("Dockerfile", dockerfile),
        ("project.yaml", metadata(url, language)),
    ] {
        if !kit.join(name).exists() {
            fs::write(kit.join(name), text)?;
        }
    }
    let text = project_file(campaigns, &kit, &project.tree, fetch.as_deref());
    Ok(files::replace(&folder.root.join(project::FILE_NAME), text)?)
}

/// Commands are written as JSON lists, in which no text of the user's can end the line.
fn dockerfile(url: &str, name: &str, fetch: Option<&str>) -> Result<String> {
    let clone =
        serde_json::to_string(&["git", "clone", "--depth=1", "--recursive", "--", url, name])?;
    let fetch = fetch
        .map(|line| serde_json::to_string(&["sh", "-c", line]))
        .transpose()?;
    Ok(format!(
        "FROM gcr.io/oss-fuzz-base/base-builder\n\
         RUN apt-get update && apt-get install -y autoconf automake libtool meson pkg-config\n\
         RUN {clone}\nWORKDIR $SRC/{name}\n{}COPY . $SRC/\n",
        fetch.map_or(String::new(), |it| format!("RUN {it}\n"))
    ))
}

fn metadata(url: &str, language: &str) -> String {
    format!(
        "homepage: {0}\nmain_repo: {0}\nlanguage: {language}\nprimary_contact: \"MAINTAINER_ADDRESS\"\n\
         sanitizers:\n  - address\n",
        quoted(url)
    )
}

fn project_file(campaigns: &[Campaign], kit: &Path, tree: &Path, fetch: Option<&str>) -> String {
    let path = |path: &Path| quoted(&path.to_string_lossy());
    let fetch = fetch.map_or(String::new(), |line| {
        format!("sh -c {} && ", shell::quote(line))
    });
    // `fpctl commits` keeps its builds for as long as the command stays the same.
    let code = files_below(&kit.join(script::SOURCES)).chain([kit.join("build.sh")]);
    let version = names::by_content(Vec::from_iter(code.flat_map(fs::read)).concat());
    let command = format!(
        "{fetch}VERSION_OF_SCRIPT={version} SRC={} OUT=$PWD WORK=$PWD/fuzz-work bash -eu {}",
        shell::quote(kit),
        shell::quote(kit.join("build.sh"))
    );
    let mut text = format!(
        "# Each launch rewrites this project file, so edit a copy. In its folder, run\n\
         # `fpctl build`, and then `fpctl run --harness NAME -o FOLDER`. Those use no sandbox.\n\n\
         build:\n  command: {}\ntarget:\n  source: {}\nharnesses:\n",
        quoted(&command),
        path(tree)
    );
    for name in campaigns.iter().map(|it| &it.harness.name) {
        let (seeds, words) = (
            kit.join("seeds").join(name),
            kit.join(format!("{name}.dict")),
        );
        text += &format!("  {}:\n    binary: fuzz-builds/afl/{name}\n", quoted(name));
        text += &format!("    input_dir: {}\n", path(&seeds));
        text.extend(
            words
                .exists()
                .then(|| format!("    dict: {}\n", path(&words))),
        );
    }
    text
}
