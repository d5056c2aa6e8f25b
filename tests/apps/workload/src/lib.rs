//! What the benchmark measures besides echo: typed data, computing, HTTP and generated views.

mod work;

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Result, app, data, http, tool, view};
use work::{count_primes, generate_page};

#[data]
struct Item {
    id: u32,
    name: String,
    score: f64,
}

#[data]
struct Items {
    items: Vec<Item>,
}

/// Returns the items that it is given.
#[tool]
fn mirror(items: Vec<Item>) -> Items {
    Items { items }
}

/// Counts the primes below a number, by trial division.
#[tool]
fn primes(below: u32) -> usize {
    count_primes(below)
}

/// Returns the text under a key.
#[tool]
fn get(key: &str) -> Result<String> {
    Ok(Bucket::App.get(key)?.ok_or("no such key")?)
}

/// Stores text under a key.
#[tool]
fn put(key: &str, value: &str) -> Result<&'static str> {
    Bucket::App.set(key, value)?;
    Ok("stored")
}

/// Returns the body at a URL.
#[tool]
fn fetch(url: String) -> Result<String> {
    Ok(http::get(url).send()?.success()?.text())
}

#[view(uri = "ui://workload/10k")]
fn small() -> String {
    generate_page(10_000)
}

#[view(uri = "ui://workload/400k")]
fn medium() -> String {
    generate_page(400_000)
}

#[view(uri = "ui://workload/4m")]
fn large() -> String {
    generate_page(4_000_000)
}

app!(
    [mirror, primes, get, put, fetch, small, medium, large],
    http = ["*"]
);
