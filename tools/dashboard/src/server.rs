//! Listens, guards each request, and turns the pages' answers into HTTP.

use crate::actions;
use crate::app::{App, Request};
use crate::cache::with_cost;
use crate::guard::Guard;
use crate::pages;
use crate::reply::{Asked, Problem, Reply, not_found, trouble};
use anyhow::{Context as _, Result, anyhow};
use axum::Router;
use axum::extract::{Form, Query, RawPathParams, Request as HttpRequest, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use fuzzpilot_base::text::printable_json;
use fuzzpilot_tools::Context;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// Few, since each keeps memory of its own and takes time from the fuzzers.
const MAX_THREADS: usize = 4;
const SHUTDOWN_POLL: Duration = Duration::from_millis(200);
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With no referrer at all, browsers would also withhold the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];
/// They hold nothing of the user's, so the page that asks for the token can have them too.
const ASSETS: [(&str, &str, &str); 6] = [
    (
        "/assets/app.css",
        "text/css",
        include_str!("../assets/app.css"),
    ),
    (
        "/assets/live.js",
        "text/javascript",
        include_str!("../assets/live.js"),
    ),
    (
        "/assets/charts.js",
        "text/javascript",
        include_str!("../assets/charts.js"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
    (
        "/assets/uplot.css",
        "text/css",
        include_str!("../assets/vendor/uPlot.min.css"),
    ),
    (
        "/assets/uplot.js",
        "text/javascript",
        include_str!("../assets/vendor/uPlot.iife.min.js"),
    ),
];
const LOGIN: &str = "/login";

type Fields = BTreeMap<String, String>;
type Handler = fn(&App, &Asked) -> Result<Reply>;

struct Shared {
    app: App,
    guard: Guard,
}

/// A dashboard that has its port, and is yet to answer.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    pub fn bind(request: Request, context: &Context) -> Result<Self> {
        let (host, port) = (request.host.trim_matches(['[', ']']), request.port);
        let listener = TcpListener::bind((host, port)).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => {
                anyhow!("port {port} of {host} is in use: choose another with --port")
            }
            _ => anyhow!("cannot listen on port {port} of {host}: {cause}"),
        })?;
        let address = listener.local_addr()?;
        let guard = Guard::new(host, address, &context.environment)?;
        if !address.ip().is_loopback() {
            context.warn("the token crosses the network unencrypted, and can start programs: prefer `ssh -L`");
        }
        let app = App::new(request, &guard.token, context)?;
        Ok(Self {
            listener,
            address,
            shared: Arc::new(Shared { app, guard }),
        })
    }

    /// What to open. A token that the user chose is not repeated.
    pub fn address(&self) -> String {
        let (mut address, guard) = (self.address, &self.shared.guard);
        if address.ip().is_unspecified() {
            address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
        }
        match guard.is_token_random {
            true => format!("http://{address}/?token={}", guard.token),
            false => format!("http://{address}/"),
        }
    }

    /// Returns once the context is cancelled and the jobs have ended.
    pub fn serve(self) -> Result<()> {
        let (jobs, views) = (self.shared.app.jobs.clone(), self.shared.app.views.clone());
        thread::spawn(move || views.read_ahead());
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime
            .max_blocking_threads(MAX_THREADS)
            .enable_all()
            .build()?;
        self.listener.set_nonblocking(true)?;
        let router = routes().layer(middleware::from_fn_with_state(self.shared.clone(), guard));
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            tokio::spawn(axum::serve(listener, router.with_state(self.shared)).into_future());
            while !jobs.context.is_cancelled() {
                tokio::time::sleep(SHUTDOWN_POLL).await;
            }
            anyhow::Ok(())
        })?;
        runtime.shutdown_background();
        jobs.wait_for_all();
        Ok(())
    }
}

fn routes() -> Router<Arc<Shared>> {
    let reading: [(&str, Handler); 18] = [
        ("/", pages::overview::page),
        ("/api/status", pages::overview::json),
        ("/bugs", pages::bugs::list),
        ("/compare", pages::compare::page),
        ("/launches", pages::launches::list),
        ("/jobs", pages::machine::jobs),
        ("/doctor", pages::machine::doctor),
        ("/runs/{run}", pages::summary),
        ("/runs/{run}/finds", pages::campaign::finds),
        ("/runs/{run}/planning", pages::campaign::planning),
        ("/runs/{run}/details", pages::campaign::details),
        ("/runs/{run}/logs", pages::logs::page),
        ("/runs/{run}/coverage", pages::coverage::page),
        ("/runs/{run}/source", pages::source::page),
        (
            "/runs/{run}/nearest/{place}",
            pages::coverage::nearest_input,
        ),
        ("/runs/{run}/harnesses/{name}", pages::launches::harness),
        ("/runs/{run}/bugs/{bug}", pages::bugs::page),
        ("/runs/{run}/bugs/{bug}/input", pages::bugs::input),
    ];
    let acting: [(&str, Handler); 4] = [
        ("/launches", actions::launch),
        ("/doctor", actions::doctor),
        ("/jobs/{job}/cancel", actions::cancel),
        ("/runs/{run}/actions/{action}", actions::on_run),
    ];
    let mut router = Router::new().route(LOGIN, post(log_in).get(|| async { Redirect::to("/") }));
    for (path, handler) in reading {
        router = router.route(path, answering(handler, true));
    }
    for (path, handler) in acting {
        router = router.route(path, answering(handler, false));
    }
    for (path, kind, content) in ASSETS {
        let kind = format!("{kind}; charset=utf-8");
        router = router.route(
            path,
            get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }),
        );
    }
    router.fallback(|State(shared): State<Arc<Shared>>| async move {
        respond(
            &shared.app,
            Err(not_found("There is no such page.")),
            &Fields::new(),
        )
    })
}

/// The pages read files, so they run beside the thread that answers.
fn answering(handler: Handler, is_reading: bool) -> MethodRouter<Arc<Shared>> {
    let answer = move |State(shared): State<Arc<Shared>>,
                       parts: RawPathParams,
                       Form(fields): Form<Fields>| async move {
        let mut asked = Asked(fields.clone());
        asked.0.extend(
            parts
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let work = tokio::task::spawn_blocking(move || {
            let (response, cost) =
                with_cost(|| respond(&shared.app, handler(&shared.app, &asked), &fields));
            // An open page asks less often for an answer that costs more.
            ([("x-cost-ms", cost.as_millis().to_string())], response).into_response()
        });
        let failure = (
            StatusCode::INTERNAL_SERVER_ERROR,
            "fpctl has a fault: its terminal says more.",
        );
        work.await.unwrap_or_else(|_| failure.into_response())
    };
    if is_reading {
        get(answer)
    } else {
        post(answer)
    }
}

fn respond(app: &App, reply: Result<Reply>, fields: &Fields) -> Response {
    match reply {
        Ok(Reply::Page(template, facts)) => page(app, StatusCode::OK, template, facts, fields),
        Ok(Reply::Refusal(template, facts)) => {
            page(app, StatusCode::BAD_REQUEST, template, facts, fields)
        }
        Ok(Reply::Json(value)) => {
            let json = app
                .templates
                .redactor
                .hide(&printable_json(&value.to_string()));
            ([(header::CONTENT_TYPE, "application/json")], json).into_response()
        }
        Ok(Reply::Download { name, content }) => {
            let name = name.replace(
                |it: char| !it.is_ascii_alphanumeric() && !".-_".contains(it),
                "_",
            );
            let headers = [
                (header::CONTENT_TYPE, "application/octet-stream".into()),
                (
                    header::CONTENT_DISPOSITION,
                    format!("attachment; filename=\"{name}\""),
                ),
            ];
            (headers, content).into_response()
        }
        Ok(Reply::Redirect(path)) => Redirect::to(&path).into_response(),
        Err(cause) => {
            let status = (cause.downcast_ref::<Problem>())
                .map_or(StatusCode::INTERNAL_SERVER_ERROR, |it| it.0);
            page(
                app,
                status,
                "trouble.html",
                trouble(status, &format!("{cause:#}")),
                fields,
            )
        }
    }
}

fn page(
    app: &App,
    status: StatusCode,
    template: &str,
    mut facts: Value,
    fields: &Fields,
) -> Response {
    facts["asked"] = json!(fields);
    match app
        .templates
        .render(template, &facts)
        .context("cannot lay out the page")
    {
        Ok(html) => (status, Html(html)).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{cause:#}")).into_response(),
    }
}

async fn guard(State(shared): State<Arc<Shared>>, request: HttpRequest, next: Next) -> Response {
    let (guard, uri) = (&shared.guard, request.uri());
    let is_public = uri.path() == LOGIN || ASSETS.iter().any(|asset| asset.0 == uri.path());
    let mut query = Query::<Fields>::try_from_uri(uri).unwrap_or_default().0;
    let mut response = if let Some(objection) = guard.objection(request.method(), request.headers())
    {
        (StatusCode::FORBIDDEN, objection).into_response()
    } else if let Some(token) = query.remove("token") {
        // The redirection takes the token out of the address bar.
        let rest = serde_urlencoded::to_string(query).unwrap_or_default();
        admit(
            &shared,
            &token,
            format!("{}?{rest}", uri.path()).trim_end_matches('?'),
        )
    } else if is_public || guard.admits(request.headers()) {
        next.run(request).await
    } else {
        ask_for_token(
            &shared,
            uri.path_and_query().map_or("/", |it| it.as_str()),
            false,
        )
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn log_in(State(shared): State<Arc<Shared>>, Form(fields): Form<Fields>) -> Response {
    let asked = Asked(fields);
    // People paste the whole address that fpctl printed, too.
    let token = asked
        .get("secret")
        .rsplit("/?token=")
        .next()
        .unwrap_or_default();
    admit(&shared, token, asked.get("next"))
}

fn admit(shared: &Shared, token: &str, next: &str) -> Response {
    match shared.guard.is_token(token) {
        true => (
            [(header::SET_COOKIE, shared.guard.cookie())],
            Redirect::to(own_path(next)),
        )
            .into_response(),
        false => ask_for_token(shared, next, true),
    }
}

fn ask_for_token(shared: &Shared, next: &str, was_wrong: bool) -> Response {
    let facts = json!({"next": own_path(next), "was_wrong": was_wrong, "is_random": shared.guard.is_token_random});
    let page = page(
        &shared.app,
        StatusCode::UNAUTHORIZED,
        "login.html",
        facts,
        &Fields::new(),
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

/// The path if it leads to one of our pages, and else the first page.
fn own_path(path: &str) -> &str {
    let is_own = path.starts_with('/') && !path.starts_with("//") && !path.contains('\\');
    if is_own && path.is_ascii() && path.parse::<Uri>().is_ok() {
        path
    } else {
        "/"
    }
}
