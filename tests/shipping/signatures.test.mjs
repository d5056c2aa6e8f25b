// Verification of cosign signatures.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { createTempDir, runCommand, runWasmpane } from "../support/index.mjs";
import { stripOciScheme } from "../support/registry.mjs";
import { DOCKER_ENV, createSigningFixture, pushApp } from "./apps.mjs";

const { buildReference, key, otherKey, versionOne, versionTwo } = await createSigningFixture();
const pullVerified = (reference, keyPath = key.path) =>
  runWasmpane(["pull", reference, "--public-key", keyPath], { env: DOCKER_ENV });
const NOT_ACCEPTED = /no signature that the public key accepts/;

const FORMATS = [
  { name: "bundle", flags: [], suffix: "" },
  { name: "tag", flags: ["--new-bundle-format=false"], suffix: ".sig" },
];

for (const { name, flags, suffix } of FORMATS) {
  test(`a signature in the ${name} format admits that version and no other`, async () => {
    const pinned = await pushApp(versionOne, buildReference(`${name}:1`));
    await assert.rejects(pullVerified(pinned), /is not signed/);
    await otherKey.sign(pinned, ...flags);
    await assert.rejects(pullVerified(pinned), NOT_ACCEPTED);
    await key.sign(pinned, ...flags);
    assert.equal((await pullVerified(buildReference(`${name}:1`))).stdout.trim(), pinned);

    const changed = await pushApp(versionTwo, buildReference(`${name}:1`));
    await assert.rejects(pullVerified(buildReference(`${name}:1`)), /is not signed/);

    // The old version's signatures, tagged as those of the new version.
    const getSignatureTag = (reference) => `sha256-${reference.split("sha256:")[1]}${suffix}`;
    await runCommand(
      "oras",
      [
        "tag",
        "--plain-http",
        stripOciScheme(buildReference(`${name}:${getSignatureTag(pinned)}`)),
        getSignatureTag(changed),
      ],
      { env: DOCKER_ENV },
    );
    await assert.rejects(pullVerified(changed), NOT_ACCEPTED);
  });
}

test("an attestation is not a signature", async () => {
  const pinned = await pushApp(versionOne, buildReference("attested:1"));
  await key.attest(pinned);
  await assert.rejects(pullVerified(pinned), NOT_ACCEPTED);
});

test("a key file may hold several keys, with a BOM and CRLF", async () => {
  const pinned = await pushApp(versionOne, buildReference("rotated:1"));
  await key.sign(pinned);
  const bothKeys = [otherKey, key].map(({ path }) => readFileSync(path, "utf8")).join("");
  const dir = createTempDir({ "keys.pub": `\ufeff${bothKeys.replaceAll("\n", "\r\n")}` });
  assert.equal((await pullVerified(pinned, join(dir, "keys.pub"))).stdout.trim(), pinned);
});

test("the private key is rejected, with a hint", async () => {
  await assert.rejects(
    pullVerified(buildReference("rotated:1"), join(dirname(key.path), "cosign.key")),
    /holds no public key; give the cosign\.pub/,
  );
});
