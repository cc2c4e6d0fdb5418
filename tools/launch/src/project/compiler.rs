//! Compiles the library and its harnesses under each profile. Only what is out of date is redone.

use super::{Project, Unit, missing};
use crate::folder::{text_of, write_if_changed};
use crate::names;
use crate::site::Site;
use anyhow::{Result, anyhow, bail, ensure};
use fuzzpilot_base::process::find_program;
use fuzzpilot_base::text::counted;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::exec;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// Sections tell the call graph. Old code needs the rest.
const COMMON_FLAGS: &str =
    "-ffunction-sections -fdata-sections -Wno-everything -fcommon -ferror-limit=0";
/// A product has this extension until it is whole, or a killed launch would leave it looking current.
const DRAFT: &str = "part";
const WHOLE_ARCHIVE: &str = "-Wl,--allow-multiple-definition,--whole-archive";
const PROFILES: [Profile; 4] = [
    Profile::Afl,
    Profile::Asan,
    Profile::Cmplog,
    Profile::Coverage,
];

/// How to compile a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolchain {
    Profile(Profile),
    /// With AddressSanitizer, but with no edges of its own, so that only the library's count.
    Sanitized,
    Plain,
}

impl From<Profile> for Toolchain {
    fn from(profile: Profile) -> Self {
        Self::Profile(profile)
    }
}

impl Toolchain {
    fn name(self) -> &'static str {
        match self {
            Self::Profile(profile) => profile.name(),
            Self::Sanitized => "sanitized",
            Self::Plain => "plain",
        }
    }
}

/// A library as one toolchain compiles it.
#[derive(Clone)]
pub struct Archive {
    path: PathBuf,
    /// Those that compiled, in the order of their objects.
    pub units: Vec<Unit>,
    pub objects: Vec<PathBuf>,
}

/// Makes objects and programs from a project's units.
pub struct Compiler<'a> {
    pub project: &'a Project,
    pub site: &'a Site,
    objects: PathBuf,
    archives: Mutex<BTreeMap<&'static str, Archive>>,
    /// The build's flags for other libraries, without those that have proved to be missing.
    libraries: Mutex<Vec<String>>,
}

impl<'a> Compiler<'a> {
    pub fn new(project: &'a Project, site: &'a Site) -> Result<Self> {
        let wrappers = site.folder.made("build/compilers")?;
        for profile in PROFILES {
            let compiler = profile.compiler();
            ensure!(
                find_program(compiler, &site.sandbox.environment).is_some(),
                "{compiler} is not on PATH: install the packages afl++, clang and libclang-rt-dev"
            );
            for suffix in ["", "++"] {
                let script = profile.wrapper(&format!("{compiler}{suffix}"));
                write_if_changed(
                    &wrappers.join(format!("{}{suffix}", profile.name())),
                    &script,
                )?;
            }
        }
        Ok(Self {
            project,
            site,
            objects: site.folder.made("build/objects")?,
            archives: Mutex::default(),
            libraries: project.link_flags.clone().into(),
        })
    }

    fn command(&self, toolchain: Toolchain, is_cxx: bool, folder: &Path) -> Command {
        let (sandbox, suffix) = (&self.site.sandbox, if is_cxx { "++" } else { "" });
        let Toolchain::Profile(profile) = toolchain else {
            let mut clang = sandbox.command(format!("clang{suffix}"), folder);
            clang.arg("-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION=1");
            match toolchain {
                Toolchain::Plain => clang.args(["-O2", "-fPIC"]),
                _ => clang.arg("-fsanitize=address"),
            };
            return clang;
        };
        let wrapper = format!("build/compilers/{}{suffix}", profile.name());
        let mut shell = sandbox.command("sh", folder);
        shell.arg(self.site.folder.root.join(wrapper));
        shell.arg(if profile == Profile::Coverage {
            "-O0"
        } else {
            "-O1"
        });
        shell
    }

    /// The object, or else the compiler's complaint.
    pub fn compile(&self, unit: &Unit, toolchain: Toolchain) -> Result<Result<PathBuf, String>> {
        let name = names::by_content(format!("{unit:?}{toolchain:?}"));
        let [object, rule] = ["o", "d"].map(|end| self.objects.join(&name).with_extension(end));
        let needed = dependencies(&object);
        if !needed.is_empty() && is_current(&object, &needed) {
            return Ok(Ok(object));
        }
        let mut command = self.command(toolchain, unit.is_cxx, &self.objects);
        command.args(COMMON_FLAGS.split(' ')).args(&unit.flags);
        command.args(["-MD", "-MT", "object", "-MF"]).arg(rule);
        command.arg("-c").arg(&unit.source).arg("-o").arg(&object);
        Ok(self
            .site
            .sandbox
            .complaint(&mut command)?
            .map_or(Ok(object), Err))
    }

    /// Units that do not compile are left out, since a harness may not need them.
    pub fn archive(&self, toolchain: impl Into<Toolchain>) -> Result<Archive> {
        let (mut archives, toolchain) = (self.archives.lock(), toolchain.into());
        if let Some(archive) = archives.get(toolchain.name()) {
            return Ok(archive.clone());
        }
        let (site, results) = (self.site, Mutex::new(BTreeMap::new()));
        let task = format!("compiling the {} build", toolchain.name());
        let compile = |(): &mut (), unit: &Unit| {
            let mut unit = unit.clone();
            // A `main` in the library would clash with that of the fuzzer.
            unit.flags.push("-Dmain=fpctl_unused_main".into());
            let result = self.compile(&unit, toolchain)?;
            results
                .lock()
                .insert(unit.source.clone(), result.map(|object| (unit, object)));
            Ok(())
        };
        exec::each(
            &task,
            &self.project.units,
            site.jobs,
            &site.context,
            || Ok(()),
            compile,
        )?;
        site.context.cancel.check()?;
        let results = results.into_inner();
        let (units, objects): (Vec<_>, Vec<_>) = results.values().flatten().cloned().unzip();
        let complaints = String::from_iter(results.into_values().filter_map(Result::err));
        if objects.len() < self.project.units.len() {
            let log = site.folder.log(toolchain.name());
            fs::write(&log, &complaints)?;
            let lack = missing::explain(&complaints, &site.sandbox, &self.objects);
            let cause = lack.map_or(String::new(), |lack| format!(", as {lack}"));
            let failed = (self.project.units.len() - objects.len()) as u64;
            let failed = counted(failed, "source file", "source files");
            let message = format!("{failed} did not compile{cause}: see {log:?}");
            ensure!(!objects.is_empty(), message);
            if archives.is_empty() {
                site.context.warn(&message);
            }
        }
        let path = self
            .objects
            .join(names::by_content(format!("{objects:?}")) + ".a");
        if !is_current(&path, &objects) {
            let draft = path.with_extension(DRAFT);
            let _ = fs::remove_file(&draft);
            let mut ar = site.sandbox.command("ar", &self.objects);
            if let Some(cause) = site
                .sandbox
                .complaint(ar.arg("qcs").arg(&draft).args(&objects))?
            {
                bail!("cannot write {path:?}: {cause}");
            }
            fs::rename(draft, &path)?;
        }
        Ok(archives
            .entry(toolchain.name())
            .or_insert(Archive {
                path,
                units,
                objects,
            })
            .clone())
    }

    /// Links objects and the library into `program`, or else gives the linker's complaint.
    pub fn link(
        &self,
        objects: &[PathBuf],
        toolchain: impl Into<Toolchain>,
        flags: &[&str],
        program: &Path,
    ) -> Result<Result<(), String>> {
        let toolchain = toolchain.into();
        let archive = self.archive(toolchain)?.path;
        let (folder, note) = (program.with_file_name(""), program.with_extension("inputs"));
        write_if_changed(&note, &format!("{objects:?} {archive:?} {flags:?}"))?;
        if is_current(program, &[objects, &[archive.clone(), note]].concat()) {
            return Ok(Ok(()));
        }
        let draft = program.with_extension(DRAFT);
        // Coverage is a share of the whole library, not of the part that one harness needs.
        let mut is_whole = toolchain == Profile::Coverage.into();
        loop {
            let (mut command, libraries) =
                (self.command(toolchain, true, &folder), self.libraries());
            command
                .args(objects)
                .args(flags)
                .args(is_whole.then_some(WHOLE_ARCHIVE));
            command
                .arg(&archive)
                .arg("-Wl,--no-whole-archive,--as-needed");
            command.args(&libraries).arg("-o");
            let Some(complaint) = self.site.sandbox.complaint(command.arg(&draft))? else {
                fs::rename(draft, program)?;
                return Ok(Ok(()));
            };
            // The build may have asked for a library only for a test, which then failed to link.
            let is_missing = |flag: &String| complaint.contains(&format!("cannot find {flag}:"));
            self.libraries.lock().retain(|flag| !is_missing(flag));
            if self.libraries() == libraries && !std::mem::take(&mut is_whole) {
                return Ok(Err(complaint));
            }
        }
    }

    /// The flags for the other libraries that a program needs.
    pub fn libraries(&self) -> Vec<String> {
        let usual = ["-lm", "-ldl", "-pthread"].map(String::from);
        [&self.libraries.lock()[..], &usual].concat()
    }

    /// Saves a complaint, and returns an error that names its log.
    pub fn failure(&self, name: &str, complaint: &str) -> anyhow::Error {
        let log = self.site.folder.log(name);
        match fs::write(&log, complaint) {
            Ok(()) => anyhow!("it does not build: see {log:?}"),
            Err(cause) => cause.into(),
        }
    }
}

/// The source and the headers from which an object was last compiled.
pub fn dependencies(object: &Path) -> Vec<PathBuf> {
    let rule = shlex::split(&text_of(&object.with_extension("d"))).unwrap_or_default();
    let files = rule.into_iter().skip(1).filter(|it| it.starts_with('/'));
    files.map(PathBuf::from).collect()
}

fn is_current(product: &Path, inputs: &[impl AsRef<Path>]) -> bool {
    let date = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let is_older = |made: SystemTime, input: &Path| date(input).is_some_and(|date| date < made);
    date(product).is_some_and(|made| inputs.iter().all(|input| is_older(made, input.as_ref())))
}
