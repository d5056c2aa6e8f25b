// The weather example, against a local mock of Open-Meteo's forecast API.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";

import { getAppPath, getResultText, startServer } from "../support/index.mjs";

const CURRENT = { temperature_2m: 20, weather_code: 2, wind_speed_10m: 16.1 };
const DAILY = {
  weather_code: [0, 63, null],
  temperature_2m_min: [10, -0.3, null],
  temperature_2m_max: [25, 5, null],
  precipitation_probability_max: [null, 80, null],
};

/**
 * Like the real API, it returns only the requested variables, in the requested units, or a 400 with
 * a reason.
 */
function createForecast(query) {
  const convertUnit = (name, value) => {
    if (value === null) return null;
    if (name.startsWith("temperature") && query.temperature_unit === "fahrenheit") {
      return value * 1.8 + 32;
    }
    return name.startsWith("wind_speed") && query.wind_speed_unit === "mph" ? value / 1.609 : value;
  };
  const selectVariables = (list, getValue) =>
    Object.fromEntries(list.split(",").map((name) => [name, getValue(name)]));
  if (query.latitude === "0") {
    return [400, { error: true, reason: "No data is available for this location" }];
  }
  const current = {
    time: "2026-03-02T09:15",
    interval: 900,
    ...selectVariables(query.current, (name) => convertUnit(name, CURRENT[name])),
  };
  const daily = {
    time: ["2026-03-02", "2026-03-03", "2026-03-04"],
    ...selectVariables(query.daily, (name) => DAILY[name].map((value) => convertUnit(name, value))),
  };
  return [
    200,
    {
      latitude: Number(query.latitude),
      longitude: Number(query.longitude),
      timezone: "Europe/Lisbon",
      current,
      daily,
    },
  ];
}

const mockApi = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const [status, body] =
    pathname === "/v1/forecast" ? createForecast(Object.fromEntries(searchParams)) : [404, {}];
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
await once(mockApi.listen(0, "127.0.0.1"), "listening");
after(() => mockApi.close());

const origin = `http://127.0.0.1:${mockApi.address().port}`;
const LISBON = { place: "Lisbon <b>", latitude: 38.72, longitude: -9.14 };

function startWeatherServer({ units = "metric", granted = [origin] } = {}) {
  const config = `
    [apps.weather]
    path = ${JSON.stringify(getAppPath("weather"))}
    allow.http = ${JSON.stringify(granted)}
    settings = { api = "${origin}", units = "${units}" }`;
  return startServer({ config });
}

test("the model gets the forecast as text, and the view is generated from it", async () => {
  await using server = await startWeatherServer();
  assert.match((await server.read("ui://weather/forecast")).text, /Ask for the weather/);

  const result = await server.call("get_forecast", LISBON);
  assert.deepEqual(getResultText(result).split("\n"), [
    "Lisbon <b> now: Partly cloudy, 20°C, wind 16 km/h",
    "Mon 2026-03-02: Clear, 10 to 25°C",
    "Tue 2026-03-03: Rain, 0 to 5°C, 80% chance of precipitation",
  ]);
  assert.match(result._meta.card, /<h1>Lisbon &lt;b&gt;<\/h1>/);
  assert.ok((await server.read("ui://weather/forecast")).text.includes(result._meta.card));
});

test("the units are a setting", async () => {
  await using server = await startWeatherServer({ units: "imperial" });
  assert.match(getResultText(await server.call("get_forecast", LISBON)), /68°F, wind 10 mph/);
});

test("an API error and an out-of-range latitude are reported with their causes", async () => {
  await using server = await startWeatherServer();
  assert.match(
    getResultText(await server.call("get_forecast", { ...LISBON, latitude: 0 })),
    /400: No data is available/,
  );
  assert.match(
    getResultText(await server.call("get_forecast", { ...LISBON, latitude: 91 })),
    /latitude/,
  );
});

test("without the grant, the error names the configuration that would allow it", async () => {
  await using server = await startWeatherServer({ granted: [] });
  const result = await server.call("get_forecast", LISBON);
  assert.deepEqual([result.isError, /allow\.http/.test(getResultText(result))], [true, true]);
});
