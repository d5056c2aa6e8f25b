//! Storage, HTTP, settings and notifications.

use wasmpane_sdk::host::{self, Level};
use wasmpane_sdk::storage::{Bucket, Error};
use wasmpane_sdk::testing::{self, Event};
use wasmpane_sdk::{Setting, app, http, json, request};

app!(
    [],
    setting = Setting::new("units", "Units").default("metric"),
    setting = Setting::new("key", "A key").secret()
);

#[test]
fn update_retries_after_a_concurrent_write() {
    let mut call_count = 0;
    let add_one = |total: &mut u32| {
        call_count += 1;
        if call_count == 1 {
            Bucket::App.set("total", &10).unwrap();
        }
        *total += 1;
    };
    Bucket::App.update("total", add_one).unwrap();
    assert_eq!((call_count, Bucket::App.get("total")), (2, Ok(Some(11))));
}

#[test]
fn scan_returns_every_page_of_its_prefix() {
    for number in 0..250 {
        Bucket::App.set(&format!("n/{number:03}"), &number).unwrap();
    }
    Bucket::App.set("other", "text").unwrap();
    assert!(
        Bucket::App
            .scan::<u32>("n/")
            .map(|entry| entry.unwrap().1)
            .eq(0..250)
    );
    let result = Bucket::App.get::<u32>("other");
    assert!(matches!(result, Err(Error::Mismatch { key, .. }) if key == "other"));
}

#[test]
fn each_caller_has_a_bucket_and_an_anonymous_one_has_none() {
    Bucket::User.set("name", "Tester").unwrap();
    testing::sign_in("another", &[]);
    assert_eq!(Bucket::User.get::<String>("name"), Ok(None));
    testing::sign_out();
    assert_eq!(
        Bucket::User.scan::<String>("").collect::<Vec<_>>(),
        [Err(Error::Anonymous)]
    );
}

#[test]
fn requests_are_encoded_and_denied_without_a_mock() {
    let request = http::post("https://example.com/s")
        .query("q", "a&b c")
        .query("n", 1)
        .json(&json!([1]))
        .unwrap();
    assert_eq!(request.url, "https://example.com/s?q=a%26b+c&n=1");
    assert!(matches!(
        request.clone().send(),
        Err(http::Error::Denied(_))
    ));

    testing::on_fetch(|request| http::Response::new(404, request.body.clone()));
    let response = request.send().unwrap();
    assert_eq!(response.json(), Ok([1]));
    assert_eq!(response.success(), Err(http::Error::Status(404)));
}

#[test]
fn loading_an_app_gives_settings_their_defaults() {
    testing::load(&APP);
    assert_eq!(host::setting("units").unwrap(), "metric");
    assert!(host::setting("key").is_err());
}

#[test]
fn take_events_returns_logs_and_notifications() {
    host::log(Level::Info, "hello");
    request::progress(1.0, Some(2.0), None);
    host::manifest_changed();
    let expected = [
        Event::Log(Level::Info, "hello".into()),
        Event::Progress(1.0, Some(2.0), None),
        Event::ManifestChanged,
    ];
    assert_eq!(testing::take_events(), expected);
}
