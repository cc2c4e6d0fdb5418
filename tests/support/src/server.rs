//! An HTTP server on loopback that answers, or misbehaves, as a test tells it to. It stands in
//! for a model and for a webhook.

use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// What a client sent to a [`MockServer`].
#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers, as sent. Header names are in lower case.
    pub headers: String,
    /// Null if it is no JSON.
    pub body: Value,
    /// When it arrived.
    pub time: Instant,
}

/// How a [`MockServer`] answers one request.
#[derive(Clone, Debug)]
pub enum Reply {
    /// An ordinary response, whose header lines each end in CRLF.
    Whole {
        status: u16,
        headers: String,
        body: String,
    },
    /// Sends nothing, and keeps the connection open.
    Hang,
    /// A 200 whose body gains a space every 10 ms, for ever.
    Drip,
    /// A 200 whose body goes on for ever, as fast as it is read.
    Flood,
    /// A 200 whose connection closes before the promised length.
    CutOff,
}

impl Reply {
    /// A completion that used 100 prompt tokens and 10 of its own.
    pub fn content(text: &str) -> Self {
        Self::message(json!({"content": text}), "stop")
    }

    /// A completion with this message.
    pub fn message(message: Value, finish_reason: &str) -> Self {
        Self::json(json!({
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }))
    }

    /// A 200 with this body.
    pub fn json(body: Value) -> Self {
        Self::raw(200, &body.to_string())
    }

    /// A failure in OpenAI's form.
    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status, &json!({"error": {"message": message}}).to_string())
    }

    /// A 200 with a login page.
    pub fn html() -> Self {
        Self::raw(200, "<!DOCTYPE html>\n<html><body>Sign in</body></html>")
    }

    /// A completion whose content is null.
    pub fn null_content() -> Self {
        Self::message(json!({"content": null}), "stop")
    }

    /// A completion with no message at all.
    pub fn no_choices() -> Self {
        Self::json(json!({"choices": []}))
    }

    /// Any status and body.
    pub fn raw(status: u16, body: &str) -> Self {
        Self::Whole {
            status,
            headers: String::new(),
            body: body.to_owned(),
        }
    }

    /// Adds a header to an ordinary response.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        let Self::Whole { headers, .. } = &mut self else {
            panic!("{self:?} has fixed headers");
        };
        headers.push_str(&format!("{name}: {value}\r\n"));
        self
    }

    /// Returns when all is sent or the client has gone.
    fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        const OPEN_ENDED: &[u8] = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n";
        match self {
            Self::Whole {
                status,
                headers,
                body,
            } => {
                let length = body.len();
                let head = format!("HTTP/1.1 {status} Status\r\nContent-Length: {length}\r\n");
                stream
                    .write_all(format!("{head}{headers}Connection: close\r\n\r\n{body}").as_bytes())
            }
            Self::Hang => stream.read(&mut [0]).map(drop),
            Self::Drip => {
                stream.write_all(OPEN_ENDED)?;
                loop {
                    stream.write_all(b" ")?;
                    thread::sleep(Duration::from_millis(10));
                }
            }
            Self::Flood => {
                stream.write_all(OPEN_ENDED)?;
                io::copy(&mut io::repeat(b' '), &mut stream).map(drop)
            }
            Self::CutOff => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{\"choices\": [")
            }
        }
    }
}

/// An HTTP server that keeps its requests, and stops listening when it is dropped.
pub struct MockServer {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    is_closed: Arc<AtomicBool>,
}

impl MockServer {
    /// `answer` gets each request's number, from 0, and its body. The asking agent's name is the
    /// body's `response_format.json_schema.name`.
    pub fn start(answer: impl Fn(usize, &Value) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
            is_closed: Arc::default(),
        };
        let (requests, is_closed) = (server.requests.clone(), server.is_closed.clone());
        let serve = Arc::new(move |stream: TcpStream| {
            let request = read_request(&stream)?;
            let number = {
                let mut requests = requests.lock().unwrap();
                requests.push(request.clone());
                requests.len() - 1
            };
            answer(number, &request.body).send(&stream)
        });
        thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for stream in streams.take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    /// The server's host and port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL of a model's API, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The requests so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for MockServer {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // Wakes the listening thread.
        let _ = TcpStream::connect(self.address);
    }
}

/// A port that refuses connections.
///
/// It is the near end of a connection that we hold, so no other test can start listening there.
pub struct ClosedPort {
    connection: TcpStream,
    _listener: TcpListener,
}

impl ClosedPort {
    /// Takes such a port until the value is dropped.
    pub fn reserve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self {
            connection: TcpStream::connect(listener.local_addr().unwrap()).unwrap(),
            _listener: listener,
        }
    }

    /// The host and port.
    pub fn address(&self) -> SocketAddr {
        self.connection.local_addr().unwrap()
    }

    /// The base URL of a model's API, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address())
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut headers = String::new();
    while !headers.ends_with("\r\n\r\n") {
        if reader.read_line(&mut headers)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = headers
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(Request {
        headers,
        body,
        time: Instant::now(),
    })
}
