//! The moon's phases for four weeks. The view is generated in the sandbox at each read, and has no
//! script of its own.

use std::f64::consts::TAU;

use jiff::{SignedDuration, Timestamp};
use wasmpane_sdk::{app, tool, view};

const PHASE_NAMES: [&str; 8] = [
    "New moon",
    "Waxing crescent",
    "First quarter",
    "Waxing gibbous",
    "Full moon",
    "Waning gibbous",
    "Last quarter",
    "Waning crescent",
];

/// Shows the moon's phase now and for the next four weeks.
#[tool(view = "ui://moon/calendar", read_only, open_world = false)]
fn moon_phase() -> String {
    describe_phase(compute_phase(Timestamp::now()))
}

/// Four weeks of moons, as seen from the northern hemisphere.
#[view(uri = "ui://moon/calendar", prefers_border = true)]
fn calendar() -> String {
    let now = Timestamp::now();
    let render_day = |days: i64| {
        let instant = now + SignedDuration::from_hours(24 * days);
        format!(
            "<li>{}{}</li>",
            render_moon(compute_phase(instant)),
            instant.strftime("%-d %b")
        )
    };
    include_str!("calendar.html")
        .replace("{{now}}", &describe_phase(compute_phase(now)))
        .replace("{{days}}", &(0..28).map(render_day).collect::<String>())
}

/// Returns the phase in `0..1`: 0 at new moon and 0.5 at full moon. It uses the mean synodic month,
/// so the error is up to about 14 hours.
fn compute_phase(instant: Timestamp) -> f64 {
    const REFERENCE_NEW_MOON: i64 = 947_168_400; // 2000-01-06T14:20Z
    const SYNODIC_MONTH_SECONDS: f64 = 29.530_588_86 * 86_400.0;
    ((instant.as_second() - REFERENCE_NEW_MOON) as f64 / SYNODIC_MONTH_SECONDS).rem_euclid(1.0)
}

fn describe_phase(phase: f64) -> String {
    let lit_percent = 50.0 * (1.0 - (phase * TAU).cos());
    format!(
        "{}, {lit_percent:.0}% lit",
        PHASE_NAMES[(phase * 8.0).round() as usize % 8]
    )
}

/// Returns an SVG image. The lit part lies between half of the rim and the terminator, which is
/// half of an ellipse.
fn render_moon(phase: f64) -> String {
    let is_waxing = phase < 0.5;
    let terminator_radius = (phase * TAU).cos();
    let rim_sweep = u8::from(is_waxing);
    let terminator_sweep = u8::from(is_waxing == (terminator_radius < 0.0));
    let path = format!(
        "M0-1A1 1 0 0 {rim_sweep} 0 1A{:.3} 1 0 0 {terminator_sweep} 0-1",
        terminator_radius.abs()
    );
    let title = describe_phase(phase);
    format!(
        r#"<svg viewBox="-1 -1 2 2"><title>{title}</title><circle r="1"/><path d="{path}"/></svg>"#
    )
}

app!([moon_phase, calendar], title = "Moon");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eclipses_fall_on_new_and_full_moons() {
        assert_eq!(
            describe_phase(compute_phase("2024-04-08T18:17:00Z".parse().unwrap())),
            "New moon, 0% lit"
        );
        assert_eq!(
            describe_phase(compute_phase("2025-09-07T18:12:00Z".parse().unwrap())),
            "Full moon, 100% lit"
        );
    }

    #[test]
    fn the_calendar_has_four_weeks() {
        assert_eq!(calendar().matches("<li>").count(), 28);
    }
}
