// The component's exports on StarlingMonkey, which has the web's APIs and waits for promises by
// itself.

import { finishLoading } from "./globals.ts";
import { exports } from "../src/component.ts";

export const handler = {
  describe: exports.describe.bind(exports),
  callTool: exports.callTool.bind(exports),
  readResource: exports.readResource.bind(exports),
};

export const prompts = {
  getPrompt: exports.getPrompt.bind(exports),
  complete: exports.complete.bind(exports),
};

finishLoading();
