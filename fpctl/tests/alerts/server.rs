//! A webhook on loopback.

use crate::TOKEN;
use serde_json::Value;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

pub const DISCORD: &str = "/api/webhooks/42";
pub const SLACK: &str = "/services/T42/B42";
pub const PLAIN: &str = "/hook";

#[derive(Clone)]
pub enum Answer {
    /// The status, header lines that end in CRLF, and the body.
    With(u16, String, String),
    /// None, for as long as the client waits.
    Silence,
}

pub fn status(code: u16) -> Answer {
    Answer::With(code, String::new(), String::new())
}

#[derive(Clone, Debug)]
pub struct Post {
    pub target: String,
    pub body: Value,
    pub time: Instant,
    pub is_accepted: bool,
}

pub struct Server {
    port: u16,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Server {
    /// After `answers`, it accepts everything.
    pub fn start(answers: &[Answer]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            posts: Arc::default(),
        };
        let (posts, mut answers) = (Arc::clone(&server.posts), VecDeque::from(answers.to_vec()));
        thread::spawn(move || {
            for stream in listener.incoming() {
                let answer = answers.pop_front().unwrap_or(status(204));
                let _ = serve(stream.unwrap(), answer, &posts);
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}/{TOKEN}", self.port)
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// One field of every alert that was accepted as plain JSON.
    pub fn accepted(&self, field: &str) -> Vec<String> {
        let posts = self.posts().into_iter().filter(|post| post.is_accepted);
        let alerts = posts.flat_map(|post| post.body["alerts"].as_array().unwrap().clone());
        alerts
            .map(|alert| alert[field].as_str().unwrap().to_owned())
            .collect()
    }
}

fn serve(stream: TcpStream, answer: Answer, posts: &Mutex<Vec<Post>>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?.parse().unwrap()];
    reader.read_exact(&mut body)?;
    assert!(head.contains(&"content-type: application/json".into()));
    posts.lock().unwrap().push(Post {
        target: head[0]
            .strip_prefix("POST ")
            .unwrap()
            .replace(" HTTP/1.1", ""),
        body: serde_json::from_slice(&body).unwrap(),
        time: Instant::now(),
        is_accepted: matches!(answer, Answer::With(200..300, ..)),
    });
    match answer {
        Answer::With(code, headers, body) => {
            let head = format!(
                "HTTP/1.1 {code} X\r\n{headers}content-length: {}",
                body.len()
            );
            (&stream).write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        }
        Answer::Silence => reader.read_to_end(&mut body).map(drop),
    }
}
