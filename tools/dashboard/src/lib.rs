//! Pages over campaigns, launches and comparisons. What they show and do comes from `tools`.
//!
//! A request passes the `guard`, and a function of `pages` then fills a template from the cached
//! `views`. Only `actions` change anything, each as one of the `jobs`.

mod actions;
mod app;
mod cache;
mod catalog;
mod confined;
mod guard;
mod jobs;
mod pages;
mod reply;
mod server;
mod templates;
mod views;

pub use app::Request;
pub use server::Server;
