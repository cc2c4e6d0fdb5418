//! A webhook on loopback.

use super::TOKEN;
use crate::support::{MockServer, Reply, Request};

pub const DISCORD: &str = "/api/webhooks/42";
pub const SLACK: &str = "/services/T42/B42";
pub const PLAIN: &str = "/hook";

/// A mock server that gives some replies in turn, and then accepts everything.
pub struct Webhook {
    server: MockServer,
    replies: Vec<Reply>,
}

pub fn status(code: u16) -> Reply {
    Reply::raw(code, "")
}

/// The path and query that a post went to.
pub fn target(post: &Request) -> &str {
    post.headers.split(' ').nth(1).unwrap()
}

fn reply_to(number: usize, replies: &[Reply]) -> Reply {
    replies.get(number).cloned().unwrap_or(status(204))
}

impl Webhook {
    pub fn start(replies: &[Reply]) -> Self {
        let script = replies.to_vec();
        Self {
            server: MockServer::start(move |number, _| reply_to(number, &script)),
            replies: replies.to_vec(),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}/{TOKEN}", self.server.address())
    }

    /// The requests so far, each of which must be a post of JSON.
    pub fn posts(&self) -> Vec<Request> {
        let posts = self.server.requests();
        for Request { headers, body, .. } in &posts {
            let is_json =
                headers.contains("content-type: application/json\r\n") && body.is_object();
            assert!(headers.starts_with("POST ") && is_json, "{headers}{body}");
        }
        posts
    }

    /// One field of every alert that was accepted as plain JSON.
    pub fn accepted(&self, field: &str) -> Vec<String> {
        let mut fields = Vec::new();
        for (number, post) in self.posts().iter().enumerate() {
            if let Reply::Whole {
                status: 200..300, ..
            } = reply_to(number, &self.replies)
            {
                let alerts = post.body["alerts"].as_array().unwrap().iter();
                fields.extend(alerts.map(|alert| alert[field].as_str().unwrap().to_owned()));
            }
        }
        fields
    }
}
