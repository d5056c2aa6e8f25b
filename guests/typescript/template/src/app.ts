// The app's tools. This code runs in the sandbox; view/ runs in the chat client.

import { App } from "wasmpane";
import * as z from "zod";

import view from "../view/index.html?vite";

const Greeting = z.object({ message: z.string(), letters: z.int() });
export type Greeting = z.infer<typeof Greeting>;

const app = new App({ version: "0.1.0", title: "app-name" });

app.view("ui://app-name/view", { name: "Greeting", html: view });

app.tool(
  "greet",
  {
    description: "Greets someone by name.",
    input: z.object({ name: z.string().min(1).default("world").describe("Who to greet") }),
    output: Greeting,
    view: "ui://app-name/view",
    annotations: { readOnlyHint: true },
  },
  ({ name }) => ({ message: `Hello, ${name}!`, letters: [...name].length }),
);

export default app;
