//! Renders a forecast as text for the model, and as HTML for the view.

use wasmpane_sdk::escape;

use crate::open_meteo::{Day, Forecast, describe_weather};

pub fn render_text(forecast: &Forecast) -> String {
    let Forecast {
        place,
        degrees,
        speed,
        weather,
    } = forecast;
    let current = &weather.current;
    let mut text = format!(
        "{place} now: {}, {}{degrees}, wind {} {speed}",
        describe_weather(current.weather_code).label,
        round_to_integer(current.temperature_2m),
        round_to_integer(current.wind_speed_10m),
    );
    for day in weather.daily.iter_days() {
        text += &format!(
            "\n{}: {}, {} to {}{degrees}",
            day.date.strftime("%a %F"),
            describe_weather(day.code).label,
            round_to_integer(day.low),
            round_to_integer(day.high),
        );
        if let Some(chance) = day.chance_of_rain {
            text += &format!(", {chance}% chance of precipitation");
        }
    }
    text
}

pub fn render_html(forecast: &Forecast) -> String {
    let Forecast {
        place,
        degrees,
        speed,
        weather,
    } = forecast;
    let days: Vec<Day> = weather.daily.iter_days().collect();
    let coldest = days.iter().map(|day| day.low).fold(f64::INFINITY, f64::min);
    let warmest = days
        .iter()
        .map(|day| day.high)
        .fold(coldest + 1.0, f64::max);
    let rows: String = days
        .iter()
        .map(|day| render_day(day, coldest, warmest))
        .collect();
    let current = &weather.current;
    format!(
        "<header><div><h1>{}</h1><p>{}, wind {} {speed}</p></div>\
        {}<strong>{}{degrees}</strong></header>
        <ol>{rows}</ol><footer>Weather data by Open-Meteo.com, as of {} local time</footer>",
        escape(place),
        describe_weather(current.weather_code).label,
        round_to_integer(current.wind_speed_10m),
        render_icon(current.weather_code),
        round_to_integer(current.temperature_2m),
        escape(&current.time.replace('T', " ")),
    )
}

/// Renders one row. Its bar shows the day's range on a scale from `coldest` to `warmest`.
fn render_day(day: &Day, coldest: f64, warmest: f64) -> String {
    let to_percent = |span: f64| round_to_integer(100.0 * span / (warmest - coldest));
    let bar = format!(
        r#"<i style="margin-inline: {}% {}%"></i>"#,
        to_percent(day.low - coldest),
        to_percent(warmest - day.high),
    );
    let rain = match day.chance_of_rain {
        Some(chance) if chance >= 20.0 => format!("{chance}%"),
        _ => String::new(),
    };
    format!(
        "<li>{}{}<small>{rain}</small><span>{}°</span><div>{bar}</div><b>{}°</b></li>",
        day.date.strftime("%a"),
        render_icon(day.code),
        round_to_integer(day.low),
        round_to_integer(day.high),
    )
}

fn render_icon(code: u8) -> String {
    let description = describe_weather(code);
    format!(
        r##"<svg viewBox="0 0 24 24" role="img"><title>{}</title><use href="#{}"/></svg>"##,
        description.label, description.icon_id,
    )
}

/// Returns an integer, because a rounded float can print as `-0`.
fn round_to_integer(value: f64) -> i64 {
    value.round() as i64
}
