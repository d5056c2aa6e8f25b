// deploy/, as far as it can be checked with no container engine: by its tools' own validators, and
// by running the real server as each file would.

import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parseAllDocuments } from "yaml";

import {
  HttpClient,
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  getAppPath,
  getResultText,
  runCommand,
  runWasmpane,
  sendHttpRequest,
  startProcess,
  waitUntil,
} from "../support/index.mjs";
import { startPostgres } from "../support/postgres.mjs";

const readRepositoryFile = (path) => readFileSync(join(REPOSITORY_ROOT, path), "utf8");
const dockerfile = readRepositoryFile("deploy/Dockerfile");
const getInstruction = (name) => dockerfile.match(new RegExp(`^${name} (.*)`, "m"))[1];
const imageEnv = Object.fromEntries(
  getInstruction("ENV")
    .split(" ")
    .map((pair) => pair.split("=")),
);

const manifests = globSync("deploy/kubernetes/*.yaml", { cwd: REPOSITORY_ROOT });
const objects = manifests.flatMap((path) =>
  parseAllDocuments(readRepositoryFile(path)).map((document) => document.toJS()),
);
const findObjectByKind = (name) => objects.find((object) => object.kind === name);
const pod = findObjectByKind("Deployment").spec.template;
const [container] = pod.spec.containers;

const secrets = { WASMPANE_TOKEN: "word", WASMPANE_SECRET_KEY: "k".repeat(32) };
const postgres = await startPostgres();

/** Runs a container's command on loopback, with its absolute paths inside a temporary directory. */
async function runContainerCommand(args, env, files) {
  const dir = createTempDir(files);
  const remapArgument = (text) =>
    text.startsWith("/")
      ? dir + text
      : text.replace(`0.0.0.0:${getInstruction("EXPOSE")}`, "127.0.0.1:0");
  const remappedEnv = Object.entries({ ...imageEnv, ...env }).map(([name, value]) => [
    name,
    remapArgument(value),
  ]);
  assert.ok(args.map(remapArgument).includes("127.0.0.1:0"), "it listens on the exposed port");
  const options = { env: Object.fromEntries(remappedEnv) };
  const server = startProcess(WASMPANE_BINARY, args.map(remapArgument), options);
  const [, origin] = await server.waitForLog(/listening on (http:\/\/[^/]+)/);
  const getStatus = async (path) => (await sendHttpRequest(origin + path)).status;
  const runInContainer = async (...command) => (await runWasmpane(command, options)).stdout.trim();
  return Object.assign(server, { origin, getStatus, runInContainer });
}

/** Runs the pod's container, with `editConfig` applied to its configuration. */
function runPod(editConfig = (config) => config) {
  const { mountPath } = container.volumeMounts.find(({ name }) => name === "config");
  const containerEnv = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
  const files = {
    [`${mountPath}/wasmpane.toml`]: editConfig(findObjectByKind("ConfigMap").data["wasmpane.toml"]),
  };
  return runContainerCommand(
    container.args,
    { ...containerEnv, ...secrets, WASMPANE_DATABASE: postgres.url },
    files,
  );
}

test("the image builds with the project's Rust, and does not run as root", () => {
  assert.equal(
    dockerfile.match(/^FROM rust:([\d.]+)/m)[1],
    readRepositoryFile("Cargo.toml").match(/^rust-version = "(.*)"/m)[1],
  );
  assert.match(getInstruction("USER"), /^[1-9]\d*:/);
  assert.equal(
    container.image,
    `wasmpane:${readRepositoryFile("Cargo.toml").match(/^version = "(.*)"/m)[1]}`,
  );
});

test("the Compose file is valid, and its service becomes healthy", async () => {
  const config = [
    "--file",
    join(REPOSITORY_ROOT, "deploy/compose.yaml"),
    "config",
    "--format",
    "json",
  ];
  assert.match(
    (await runCommand("docker-compose", config, { check: false })).stderr,
    /required variable/,
  );
  const { stdout } = await runCommand("docker-compose", config, {
    env: { ...secrets, POSTGRES_PASSWORD: "word" },
  });
  const { build, environment, ports } = JSON.parse(stdout).services.wasmpane;
  assert.ok(existsSync(join(build.context, build.dockerfile)));
  assert.equal(String(ports[0].target), getInstruction("EXPOSE"));

  const env = { ...environment, WASMPANE_DATABASE: postgres.url };
  await using server = await runContainerCommand(JSON.parse(getInstruction("CMD")), env, {
    "apps/.keep": "",
  });
  const healthCheckUrl = new URL(getInstruction("HEALTHCHECK").match(/http:[^"]+/)[0]);
  assert.equal(healthCheckUrl.port, getInstruction("EXPOSE"));
  await waitUntil(async () => (await server.getStatus(healthCheckUrl.pathname)) === 200);
  assert.equal(await server.getStatus("/mcp"), 401);
});

test("the manifests match Kubernetes's schemas, and select the same pods", async () => {
  const { stdout } = await runCommand("kubernetes-validate", ["--strict", ...manifests], {
    cwd: REPOSITORY_ROOT,
  });
  assert.equal(stdout.match(/ passed /g).length, objects.length);
  assert.deepEqual(findObjectByKind("Service").spec.selector, pod.metadata.labels);
  assert.deepEqual(
    findObjectByKind("PodDisruptionBudget").spec.selector.matchLabels,
    pod.metadata.labels,
  );
  assert.equal(
    findObjectByKind("HorizontalPodAutoscaler").spec.scaleTargetRef.name,
    findObjectByKind("Deployment").metadata.name,
  );
  assert.deepEqual(container.ports, [
    { name: findObjectByKind("Service").spec.ports[0].targetPort, containerPort: 8787 },
  ]);
});

test("the pod passes its probes, and is live but not ready while it drains", async () => {
  // Longer, so that the probes below are in time on a loaded machine.
  await using server = await runPod((config) => config.replace(/drain = ".*"/, 'drain = "10m"'));
  const [readinessPath, livenessPath] = [container.readinessProbe, container.livenessProbe].map(
    ({ httpGet }) => httpGet.path,
  );

  await waitUntil(async () => (await server.getStatus(readinessPath)) === 200);
  server.child.kill("SIGTERM");
  await waitUntil(async () => (await server.getStatus(readinessPath)) === 503);
  assert.equal(await server.getStatus(livenessPath), 200);
});

test("an app and a secret that are deployed to one pod are served by a new one", async () => {
  await using first = await runPod();
  await first.runInContainer("tenant", "add", "acme");
  const token = await first.runInContainer(
    "key",
    "add",
    "--tenant",
    "acme",
    "--subject",
    "ci",
    "--scope",
    "admin",
  );
  const env = {
    WASMPANE_URL: first.origin,
    WASMPANE_TENANT: "acme",
    WASMPANE_KEY: token,
    NO_PROXY: "127.0.0.1",
  };
  await runWasmpane(["deploy", getAppPath("tour-rust")], { env });
  const grants = createTempDir({ "app.toml": 'allow.view = ["https://cdn.example.com"]' });
  await runWasmpane(["deploy", "config", "tour-rust", join(grants, "app.toml")], { env });
  await runWasmpane(["deploy", "secret", "tour-rust", "greeting"], { env, input: "Good evening" });

  await using second = await runPod();
  const client = new HttpClient(`${second.origin}/t/acme/mcp`, { token });
  assert.equal(getResultText(await client.call("greet", { name: "you" })), "Good evening, you!");
});
