//! A clock for any time zone: a tool, a fixed view, and a tool that only the view calls.

use jiff::Timestamp;
use wasmpane_sdk::{Result, app, data, tool, view};

#[data]
struct Time {
    /// On a 24-hour clock, as `14:05:09`.
    time: String,
    date: String,
    zone: String,
    /// From UTC, as `+01:00`.
    offset: String,
}

/// Shows the current time and date in a time zone.
#[tool(view = "ui://clock/face", read_only, open_world = false)]
fn get_time(
    /// An IANA name, such as `Europe/Lisbon`. UTC if left out.
    zone: Option<String>,
) -> Result<Time> {
    format_time(Timestamp::now(), zone.as_deref().unwrap_or("UTC"))
}

/// Reads the time again, for the view's Refresh button.
#[tool(app_only, read_only, open_world = false)]
fn refresh(zone: &str) -> Result<Time> {
    format_time(Timestamp::now(), zone)
}

fn format_time(instant: Timestamp, zone: &str) -> Result<Time> {
    let local = instant
        .in_tz(zone)
        .map_err(|_| format!("{zone:?} is not a time zone; use a name like Europe/Lisbon"))?;
    let format_local = |format: &str| local.strftime(format).to_string();
    Ok(Time {
        time: format_local("%T"),
        date: format_local("%A %-d %B %Y"),
        zone: format_local("%Q"),
        offset: format_local("%:z"),
    })
}

/// A clock face.
#[view(uri = "ui://clock/face", prefers_border = true)]
const FACE: &str = include_str!("face.html");

app!([get_time, refresh, FACE], title = "Clock");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn applies_daylight_saving_time() {
        let time = format_time("2026-07-01T23:30:00Z".parse().unwrap(), "europe/lisbon").unwrap();
        assert_eq!(
            [time.time, time.date, time.zone],
            ["00:30:00", "Thursday 2 July 2026", "Europe/Lisbon"]
        );
    }

    #[test]
    fn rejects_an_unknown_zone() {
        assert!(refresh("Mars/Olympus").is_err());
    }
}
