//! What all requests share.

use crate::catalog::Catalog;
use crate::jobs::Jobs;
use crate::templates::Templates;
use crate::views::Views;
use anyhow::{Context as _, Result, anyhow};
use fuzzpilot_base::secrets::TOKEN_VARIABLE;
use fuzzpilot_tools::library::Library;
use fuzzpilot_tools::{Context, settings};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;

/// What to serve, and where.
pub struct Request {
    /// Campaigns, launches and comparisons, or folders that hold some.
    pub folders: Vec<PathBuf>,
    /// Source trees that the campaigns do not record.
    pub sources: Vec<PathBuf>,
    pub host: String,
    pub port: u16,
    /// The fpctl that a launch starts within its sandbox.
    pub fpctl: PathBuf,
    /// Or why there is none, which stops only the actions that fuzz.
    pub library: Result<Library, String>,
}

/// The state of one dashboard.
pub struct App {
    pub request: Request,
    pub views: Arc<Views>,
    pub jobs: Jobs,
    pub templates: Templates,
}

impl App {
    pub fn new(mut request: Request, token: &str, context: &Context) -> Result<Self> {
        for tree in &mut request.sources {
            *tree = (tree.canonicalize()).with_context(|| format!("cannot read {tree:?}"))?;
        }
        let (config, _) = settings::load(None, context)?;
        let mut redactor = config.secrets().redactor(&context.environment);
        let secrets = config.secrets().values(&context.environment);
        secrets
            .iter()
            .for_each(|it| redactor.add(String::from_utf8_lossy(it).trim()));
        redactor.add(token);
        let mut context = context.clone();
        context.environment.remove(OsStr::new(TOKEN_VARIABLE));
        Ok(Self {
            views: Arc::new(Views::new(Catalog::new(&request.folders, &context)?)),
            templates: Templates::new(redactor)?,
            jobs: Jobs::new(context),
            request,
        })
    }

    pub fn library(&self) -> Result<Library> {
        self.request.library.clone().map_err(|cause| anyhow!(cause))
    }
}
