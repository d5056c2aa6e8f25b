// The board example, used as a person would use it, beside another app and so behind the relay.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import {
  createTempDir,
  getAppPath,
  getResultText,
  runWasmpane,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { openHost } from "./host/index.mjs";

const apps = [getAppPath("board"), getAppPath("echo-rust")];
const browser = await launchBrowser();
after(() => browser.close());

async function getColumnIds(client, name) {
  const { tasks } = (await client.call("show_board")).structuredContent;
  return tasks.filter((task) => task.column === name).map((task) => task.id);
}

const waitForColumn = (client, name, ids) =>
  waitUntil(
    async () => String(await getColumnIds(client, name)) === String(ids),
    `${name} to hold ${ids}`,
  );

async function openBoard(t, server) {
  const host = await openHost(t, browser, server);
  const view = await host.showView("show_board");
  await waitUntil(() =>
    view.evaluate(() => document.querySelector("li") && innerHeight >= document.body.offsetHeight),
  );
  return { ...host, view, findCard: (id) => view.frame.$(`[id="${id}"]`) };
}

test("a dragged card is stored where it was dropped", async (t) => {
  await using server = await startServer({ apps });
  const { page, view, findCard, getServedRequests } = await openBoard(t, server);
  const getBoundingBox = (id) =>
    view.evaluate((id) => document.getElementById(id).getBoundingClientRect().toJSON(), id);
  const from = await getBoundingBox(4);
  const to = await getBoundingBox(6);
  // The browser sends the pointer to a frame only once that frame has been painted.
  await waitUntil(async () => {
    await page.mouse.move(from.x + 30, from.y + 20 + Math.random());
    return (await findCard(4)).evaluate((element) => element.matches(":hover"));
  });
  await page.mouse.down();
  await page.mouse.move(to.x + 30, to.y + 10, { steps: 5 });
  await page.mouse.up();
  await waitForColumn(server, "done", [4, 6]);
  const contextUpdate = await waitUntil(async () =>
    (await getServedRequests()).find(({ method }) => method === "ui/update-model-context"),
  );
  assert.match(
    getResultText(contextUpdate.params),
    /done:\n#4 Drag this card to Done\n#6 Open the board$/,
  );
});

test("tasks are moved, deleted and added by keyboard, and a title stays text", async (t) => {
  await using server = await startServer({ apps });
  const { page, view, findCard } = await openBoard(t, server);
  await (await findCard(1)).focus();
  for (const key of ["ArrowRight", "ArrowUp"]) await page.keyboard.press(key);
  await waitForColumn(server, "doing", [4, 1, 5]);
  await page.keyboard.press("Delete");
  await waitForColumn(server, "doing", [4, 5]);

  await view.frame.type("#done input", "<b>Ship</b>\n");
  await waitForColumn(server, "done", [6, 7]);
  await waitUntil(() =>
    view.evaluate(
      () => document.querySelector("#done li:last-child p").textContent === "<b>Ship</b>",
    ),
  );
});

test("each user has their own board, which loses no edit and survives a restart", async () => {
  const dir = createTempDir();
  const args = ["--data-dir", `${dir}/data`];
  const createKey = async (subject) =>
    (
      await runWasmpane(["key", "add", "--tenant", "default", "--subject", subject, ...args])
    ).stdout.trim();
  const first = await createKey("first");
  const second = await createKey("second");
  {
    await using server = await startServer({ apps, dir, args, token: first });
    await Promise.all(
      ["a", "b", "c"].map((title) => server.call("add_task", { title, column: "done" })),
    );
    assert.match(
      getResultText(await server.call("move_task", { id: 99, column: "done" })),
      /there is no task 99/,
    );
  }
  await using server = await startServer({ apps, dir, args, token: first });
  assert.deepEqual(await getColumnIds(server, "done"), [6, 7, 8, 9]);
  assert.deepEqual(await getColumnIds(await server.connect({ token: second }), "done"), [6]);
});
