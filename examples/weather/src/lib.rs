//! A week's forecast from Open-Meteo: outbound HTTP, settings, storage and a generated view.

mod card;
mod open_meteo;

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Reply, Result, Setting, app, host, json, request, tool, view};

use crate::open_meteo::Forecast;

const LAST_FORECAST_KEY: &str = "last-forecast";

/// Shows the weather now and the forecast for seven days.
#[tool(view = "ui://weather/forecast", read_only)]
fn get_forecast(
    /// The location's name, for the heading.
    #[schemars(length(max = 100), example = &"Lisbon")]
    place: String,
    /// Degrees north.
    #[schemars(range(min = -90, max = 90), example = 38.72)]
    latitude: f64,
    /// Degrees east.
    #[schemars(range(min = -180, max = 180), example = -9.14)]
    longitude: f64,
) -> Result<Reply> {
    let forecast = open_meteo::fetch_forecast(place, latitude, longitude)?;
    if request::caller().is_some() {
        Bucket::User.set(LAST_FORECAST_KEY, &forecast)?;
    }
    // A client may have read the view before this call, so the result includes the new card.
    Ok(Reply::new([card::render_text(&forecast)])
        .meta(json!({"card": card::render_html(&forecast)})))
}

/// The caller's latest forecast.
#[view(uri = "ui://weather/forecast", prefers_border = true)]
fn forecast() -> Result<String> {
    let last: Option<Forecast> = if request::caller().is_some() {
        Bucket::User.get(LAST_FORECAST_KEY)?
    } else {
        None
    };
    let card = last.map_or(
        "<p>Ask for the weather in any place.</p>".into(),
        |forecast| card::render_html(&forecast),
    );
    Ok(include_str!("forecast.html").replace("{{card}}", &card))
}

app!(
    [get_forecast, forecast],
    title = "Weather",
    setting = Setting::new("units", "`metric` or `imperial`").default("metric"),
    setting =
        Setting::new("api", "The origin of an Open-Meteo server").default(open_meteo::PUBLIC_API),
    http = [host::setting("api").unwrap_or(open_meteo::PUBLIC_API.into())],
);

#[cfg(test)]
mod tests {
    use wasmpane_sdk::{Error, http, testing};

    use super::*;

    fn mock_api(status: u16, body: wasmpane_sdk::Value) {
        testing::load(&APP);
        testing::on_fetch(move |_| http::Response::new(status, body.to_string()));
    }

    #[test]
    fn the_view_shows_each_caller_their_own_last_forecast() {
        let current = json!({
            "time": "2026-03-02T09:15",
            "temperature_2m": -0.2,
            "weather_code": 3,
            "wind_speed_10m": 9.0,
        });
        let daily = json!({
            "time": ["2026-03-02"],
            "weather_code": [61],
            "temperature_2m_min": [-2.0],
            "temperature_2m_max": [null],
            "precipitation_probability_max": [80],
        });
        mock_api(200, json!({"current": current, "daily": daily}));
        get_forecast("<Oslo>".into(), 59.9, 10.7).unwrap();
        let html = forecast().unwrap();
        assert!(
            html.contains("&lt;Oslo&gt;") && html.contains(">0°C<"),
            "{html}"
        );
        testing::sign_in("another", &[]);
        assert!(!forecast().unwrap().contains("Oslo"));
    }

    #[test]
    fn an_api_error_includes_its_reason() {
        mock_api(429, json!({"error": true, "reason": "Too many requests"}));
        let failure = get_forecast("Oslo".into(), 59.9, 10.7).unwrap_err();
        assert_eq!(
            failure,
            Error::Failed("Open-Meteo responded with 429: Too many requests".into())
        );
    }
}
