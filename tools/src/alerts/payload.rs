//! What each service is sent. Names from a target stay plain text in all of them.

use super::ledger::Alert;
use fuzzpilot_base::text::shortened;
use serde_json::{Value, json};
use std::time::Duration;

/// With these, one alert fits every service even if each of its characters is escaped.
const MAX_HEADING_CHARS: usize = 120;
const MAX_LINE_CHARS: usize = 450;
const FENCE: &str = "```";
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;

/// The kind of webhook, which decides a message's format, size and pace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Discord,
    /// Discord's endpoint for Slack's format, which has Discord's limits.
    DiscordAsSlack,
    Slack,
    Plain,
}

impl Service {
    /// From the URL's path alone, so that a relay on another host works too.
    pub fn of(path: &str) -> Option<Self> {
        let path = path.to_lowercase();
        let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        // Discord's API may have a version, as in /api/v10/webhooks/.
        parts.retain(|part| !is_version(part.as_bytes()));
        let is_discord = (parts.windows(3)).any(|run| run[..2] == ["api", "webhooks"]);
        match parts.split_last()? {
            (&"slack", _) if is_discord => Some(Self::DiscordAsSlack),
            _ if is_discord => Some(Self::Discord),
            (_, before) => before.contains(&"services").then_some(Self::Slack),
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Discord | Self::DiscordAsSlack => "Discord",
            Self::Slack => "Slack",
            Self::Plain => "a plain JSON webhook",
        }
    }

    pub fn is_discord(self) -> bool {
        matches!(self, Self::Discord | Self::DiscordAsSlack)
    }

    /// The least time between two messages. Slack allows one a second; Discord names no number.
    pub fn min_interval(self) -> Duration {
        Duration::from_secs(if self.is_discord() { 2 } else { 1 })
    }

    /// For a message's text, in UTF-16 units, of which there are never fewer than characters.
    fn max_length(self) -> usize {
        match self {
            Self::Discord | Self::DiscordAsSlack => 2000 - 2 * (FENCE.len() + 1),
            Self::Slack => 3000,
            Self::Plain => 10_000,
        }
    }

    /// One message with as many of `alerts` as fit, and their number.
    pub fn message(self, campaign: &str, alerts: &[Alert]) -> (Value, usize) {
        let mut text = self.escape(&heading(campaign));
        let mut count = 0;
        for alert in alerts {
            let line = self.escape(&shortened(&alert.text, MAX_LINE_CHARS));
            let longer = format!("{text}\n{line}");
            if longer.encode_utf16().count() > self.max_length() {
                break;
            }
            (text, count) = (longer, count + 1);
        }
        let body = match self {
            Self::Discord => json!({
                "content": format!("{FENCE}\n{text}\n{FENCE}"),
                "allowed_mentions": {"parse": []},
                "flags": DISCORD_SUPPRESS_EMBEDS,
            }),
            Self::DiscordAsSlack => json!({"text": format!("{FENCE}\n{text}\n{FENCE}")}),
            // Slack shows the block, and `text` in notifications only. It would link `parser.cc` there.
            Self::Slack => json!({
                "text": text,
                "mrkdwn": false,
                "blocks": [{
                    "type": "section",
                    "text": {"type": "plain_text", "text": text, "emoji": false},
                }],
            }),
            Self::Plain => json!({"text": text, "campaign": campaign, "alerts": alerts[..count]}),
        };
        (body, count)
    }

    /// A space of no width breaks up mentions and URLs, in case a relay drops the other guards.
    fn escape(self, line: &str) -> String {
        let line = line.replace('@', "@\u{200b}").replace("://", ":\u{200b}//");
        match self {
            // Nothing else has a meaning in a code block.
            Self::Discord => line.replace('`', "'"),
            // Slack's links and mentions, such as `<!everyone>`, may be translated even there.
            Self::DiscordAsSlack => line.replace('`', "'").replace('<', "‹").replace('>', "›"),
            // Other chats read `text` as Slack does.
            Self::Slack | Self::Plain => {
                (line.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
            }
        }
    }
}

fn is_version(part: &[u8]) -> bool {
    matches!(part, [b'v', b'0'..=b'9'] | [b'v', b'1'..=b'9', b'0'..=b'9'])
}

/// A long name loses its middle: the host and the last folders tell campaigns apart.
fn heading(campaign: &str) -> String {
    let mut letters: Vec<char> = format!("FuzzPilot on {campaign}").chars().collect();
    if letters.len() > MAX_HEADING_CHARS {
        let half = MAX_HEADING_CHARS / 2;
        letters.splice(half - 1..letters.len() - half, ['…']);
    }
    letters.iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alerts::ledger::Kind;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn the_path_tells_the_service() {
        for (path, service) in [
            ("/api/webhooks/1/t", Some(Service::Discord)),
            ("/relay/API/v10/webhooks/1/t", Some(Service::Discord)),
            ("/api/webhooks/1/t/slack", Some(Service::DiscordAsSlack)),
            ("/services/T/B/t", Some(Service::Slack)),
            ("/api/webhooks", None),
            ("/services", None),
            ("/hooks/t", None),
            ("/", None),
        ] {
            assert_eq!(Service::of(path), service, "{path}");
        }
    }

    fn foreign_text() -> impl Strategy<Value = String> {
        let pieces = "@everyone|<@1>|<!channel>|```|https://a.invalid|&|🐛|\n|[a-z ]{1,9}";
        prop_oneof![
            proptest::string::string_regex(&format!("({pieces}){{0,60}}")).unwrap(),
            "&{600}|@{600}|🐛{600}",
        ]
    }

    proptest! {
        #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_alerts_fit_and_stay_text(campaign in foreign_text(), texts in vec(foreign_text(), 1..12)) {
            let alerts: Vec<Alert> = texts.iter().map(|text| Alert::new(Kind::Bug, "", text)).collect();
            for (service, key, limit) in [(Service::Discord, "content", 2000), (Service::DiscordAsSlack, "text", 2000), (Service::Slack, "text", 3000)] {
                let mut rest = &alerts[..];
                while !rest.is_empty() {
                    let (body, count) = service.message(&campaign, rest);
                    let text = body[key].as_str().unwrap();
                    prop_assert!(count > 0 && text.encode_utf16().count() <= limit);
                    prop_assert!(!["@everyone", "<@1>", "://"].iter().any(|part| text.contains(part)));
                    match service {
                        Service::Discord => prop_assert_eq!(text.matches('`').count(), 6),
                        _ => prop_assert!(!text.contains(['<', '>'])),
                    }
                    rest = &rest[count..];
                }
            }
        }
    }
}
