//! The forecast API, as documented at <https://open-meteo.com/en/docs>.

use wasmpane_sdk::{Result, data, host, http};

pub const PUBLIC_API: &str = "https://api.open-meteo.com";

#[data]
pub struct Forecast {
    pub place: String,
    pub degrees: String,
    pub speed: String,
    pub weather: Weather,
}

#[data]
pub struct Weather {
    pub current: CurrentWeather,
    pub daily: DailyWeather,
}

#[data]
pub struct CurrentWeather {
    /// In the location's time zone.
    pub time: String,
    pub temperature_2m: f64,
    pub weather_code: u8,
    pub wind_speed_10m: f64,
}

/// A column for each variable, with null where the model has no value.
#[data]
pub struct DailyWeather {
    time: Vec<String>,
    weather_code: Vec<Option<u8>>,
    temperature_2m_min: Vec<Option<f64>>,
    temperature_2m_max: Vec<Option<f64>>,
    precipitation_probability_max: Vec<Option<f64>>,
}

pub struct Day {
    pub date: jiff::civil::Date,
    pub code: u8,
    pub low: f64,
    pub high: f64,
    pub chance_of_rain: Option<f64>,
}

#[data]
struct ErrorResponse {
    reason: String,
}

pub fn fetch_forecast(place: String, latitude: f64, longitude: f64) -> Result<Forecast> {
    let (temperature_unit, degrees, wind_speed_unit, speed) = match host::setting("units")?.as_str()
    {
        "metric" => ("celsius", "°C", "kmh", "km/h"),
        "imperial" => ("fahrenheit", "°F", "mph", "mph"),
        other => {
            let message =
                format!(r#"the setting `units` is {other:?}; use "metric" or "imperial""#);
            return Err(message.into());
        }
    };
    let response = http::get(format!("{}/v1/forecast", host::setting("api")?))
        .query("latitude", latitude)
        .query("longitude", longitude)
        .query("current", "temperature_2m,weather_code,wind_speed_10m")
        .query(
            "daily",
            "weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max",
        )
        .query("temperature_unit", temperature_unit)
        .query("wind_speed_unit", wind_speed_unit)
        .query("timezone", "auto")
        .send()?;
    if response.status != 200 {
        let reason = response
            .json()
            .map_or("no reason given".into(), |error: ErrorResponse| {
                error.reason
            });
        return Err(format!("Open-Meteo responded with {}: {reason}", response.status).into());
    }
    Ok(Forecast {
        place,
        degrees: degrees.into(),
        speed: speed.into(),
        weather: response.json()?,
    })
}

impl DailyWeather {
    /// The days that have a forecast.
    pub fn iter_days(&self) -> impl Iterator<Item = Day> {
        self.time.iter().enumerate().filter_map(|(index, date)| {
            Some(Day {
                date: date.parse().ok()?,
                code: (*self.weather_code.get(index)?)?,
                low: (*self.temperature_2m_min.get(index)?)?,
                high: (*self.temperature_2m_max.get(index)?)?,
                chance_of_rain: *self.precipitation_probability_max.get(index)?,
            })
        })
    }
}

pub struct WeatherDescription {
    pub label: &'static str,
    /// The ID of an SVG element in `forecast.html`.
    pub icon_id: &'static str,
}

/// Describes a WMO weather code.
pub fn describe_weather(code: u8) -> WeatherDescription {
    let (label, icon_id) = match code {
        0 | 1 => ("Clear", "sun"),
        2 => ("Partly cloudy", "partly"),
        3 => ("Overcast", "cloud"),
        45 | 48 => ("Fog", "fog"),
        51..=57 => ("Drizzle", "rain"),
        61..=67 => ("Rain", "rain"),
        71..=77 | 85 | 86 => ("Snow", "snow"),
        80..=82 => ("Showers", "rain"),
        95..=99 => ("Thunderstorm", "storm"),
        _ => ("Unknown", "cloud"),
    };
    WeatherDescription { label, icon_id }
}
