// The component's exports on QuickJS, where each must return its value and not a promise.

import "./globals.ts";
import { exports } from "../src/component.ts";
import type { StringPairs } from "../src/wit.ts";
import { finishLoading, runToCompletion } from "./loop.ts";

export const handler = {
  describe: () => exports.describe(),
  callTool: (name: string, input: string) => runToCompletion(() => exports.callTool(name, input)),
  readResource: (uri: string, variables: StringPairs) =>
    runToCompletion(() => exports.readResource(uri, variables)),
};

export const prompts = {
  getPrompt: (name: string, input: StringPairs) =>
    runToCompletion(() => exports.getPrompt(name, input)),
  complete: (params: string) => runToCompletion(() => exports.complete(params)),
};

finishLoading();
