//! One HTTP exchange, bounded in time and size.

mod certificates;
mod proxy;
mod url;

pub use proxy::proxy_for;
pub use reqwest::Url;
pub use url::{address, parse_url};

use crate::cancel::{Cancel, POLL_INTERVAL};
use crate::environment::Environment;
use crate::secrets::{Redactor, basic_credentials};
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Proxy, redirect};
use std::error::Error;
use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

pub const MAX_REPLY_BYTES: usize = 1 << 20;

/// Why there is no response. Only `address` may hold a part of the URL.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("{variable} is unusable: {cause}; correct or unset it")]
    BadVariable { variable: String, cause: String },
    #[error("{cause}")]
    Connection { address: String, cause: String },
    #[error("no answer came in {0:?}")]
    TimedOut(Duration),
    #[error("the answer is too large")]
    TooLarge,
    #[error("interrupted")]
    Cancelled,
}

/// A server's whole answer.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub retry_after: Option<Duration>,
    pub location: Option<Url>,
    pub body: String,
}

/// Posts JSON to one URL, and keeps its credentials out of every message.
pub struct Transport {
    pub secrets: Redactor,
    /// Without a user and password: `authorization` carries those.
    url: Url,
    authorization: Option<String>,
    proxy: Option<Proxy>,
    certificates: Vec<Certificate>,
    timeout: Duration,
}

impl Transport {
    /// For a URL whose host and path are secret too, such as a webhook's.
    /// [`Self::quote`] and a failure's `cause` then hold no part of it; a failure's `address` does.
    pub fn to_secret(
        url: Url,
        timeout: Duration,
        environment: &Environment,
    ) -> Result<Self, HttpError> {
        let mut transport = Self::new(url, None, timeout, environment)?;
        let Self { url, secrets, .. } = &mut transport;
        let segments = url.path_segments().into_iter().flatten();
        segments
            .chain(url.host_str())
            .for_each(|part| secrets.add(part));
        Ok(transport)
    }

    /// `key` is sent as a bearer token.
    pub fn new(
        mut url: Url,
        key: Option<&str>,
        timeout: Duration,
        environment: &Environment,
    ) -> Result<Self, HttpError> {
        let mut secrets = Redactor::default();
        secrets.add_url(&url);
        secrets.add_path(&url);
        let authorization = match key {
            Some(key) => {
                secrets.add(key);
                Some(format!("Bearer {key}"))
            }
            None => basic_credentials(&url).map(|credentials| format!("Basic {credentials}")),
        };
        // These fail only for a URL without a host.
        let _ = (url.set_username(""), url.set_password(None));

        let proxy = proxy_for(&url, environment)?
            .inspect(|proxy| secrets.add_url(proxy))
            .map(|proxy| Proxy::all(proxy).expect("an HTTP URL"));
        let certificates = match url.scheme() {
            "https" => certificates::trusted(environment)?,
            _ => Vec::new(),
        };
        Ok(Self {
            secrets,
            url,
            authorization,
            proxy,
            certificates,
            timeout,
        })
    }

    /// A server's words, fit for a message.
    pub fn quote(&self, text: &str) -> String {
        self.secrets.quote(text)
    }

    /// The scheme, host and port. Gateways take a token in the path, so that is left out.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// A blocking request cannot be interrupted, so it runs on a thread of its own. After a
    /// cancellation, that thread runs on until the request ends or times out.
    pub fn post(self: &Arc<Self>, body: String, cancel: &Cancel) -> Result<Response, HttpError> {
        let (sender, receiver) = mpsc::channel();
        let transport = Arc::clone(self);
        let exchange = move || {
            // Dropped only after the outcome is sent, as that waits for a stuck name look-up.
            let client = transport.client().build();
            let _ = sender.send(match &client {
                Ok(client) => transport.exchange(client, body),
                Err(cause) => Err(transport.failure(cause)),
            });
        };
        let thread = thread::Builder::new().name("fuzzpilot-http".into());
        thread
            .spawn(exchange)
            .map_err(|cause| self.failure(&cause))?;
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(_) if cancel.is_cancelled() => return Err(HttpError::Cancelled),
                Err(RecvTimeoutError::Timeout) => {}
                Err(cause) => return Err(self.failure(&cause)),
            }
        }
    }

    /// A client for each request: calls are rare, and no thread or socket idles between them.
    fn client(&self) -> ClientBuilder {
        // A redirect would send the prompt somewhere that the user did not name. `no_proxy` keeps
        // reqwest away from the process's environment.
        let mut client = Client::builder()
            .user_agent(concat!("fuzzpilot/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy();
        if let Some(proxy) = &self.proxy {
            client = client.proxy(proxy.clone());
        }
        let certificates = self.certificates.iter().cloned();
        certificates.fold(client, ClientBuilder::add_root_certificate)
    }

    fn exchange(&self, client: &Client, body: String) -> Result<Response, HttpError> {
        let start = Instant::now();
        let failed = |cause: &dyn Error| match start.elapsed() >= self.timeout {
            true => HttpError::TimedOut(self.timeout),
            false => self.failure(cause),
        };
        // The request's time-out covers the whole body; the client's would restart at each read.
        let mut request = client
            .post(self.url.clone())
            .timeout(self.timeout)
            .header(CONTENT_TYPE, "application/json")
            .body(body);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let sent = request.send();
        let mut response = sent.map_err(|cause| failed(&cause.without_url()))?;
        let mut body = Vec::new();
        let mut limited = response.by_ref().take(MAX_REPLY_BYTES as u64 + 1);
        (limited.read_to_end(&mut body)).map_err(|cause| failed(&cause))?;
        if body.len() > MAX_REPLY_BYTES {
            return Err(HttpError::TooLarge);
        }
        let headers = response.headers();
        Ok(Response {
            status: response.status().as_u16(),
            headers: headers.clone(),
            retry_after: retry_after(headers),
            location: (headers.get(LOCATION))
                .and_then(|url| self.url.join(url.to_str().ok()?).ok()),
            body: String::from_utf8_lossy(&body).into_owned(),
        })
    }

    /// The innermost cause is the telling one, such as "Connection refused".
    fn failure(&self, mut cause: &dyn Error) -> HttpError {
        while let Some(inner) = cause.source() {
            cause = inner;
        }
        HttpError::Connection {
            address: self.address(),
            cause: self.secrets.quote(&cause.to_string()),
        }
    }
}

/// The header holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(text).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
