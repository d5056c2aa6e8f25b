// The smallest useful app, for tests and the benchmark.

import { App } from "wasmpane";
import * as z from "zod";

export default new App().tool(
  "echo",
  { description: "Returns the text.", input: z.object({ text: z.string() }) },
  ({ text }) => text,
);
