// Clients forbid `eval` in views. zod would try it as ext-apps loads, so this is imported first.

import { config } from "zod";

config({ jitless: true });
