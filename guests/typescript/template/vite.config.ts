import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import { viteSingleFile } from "vite-plugin-singlefile";

// A client gets a view as one document, so scripts, styles and images are inlined.
export default defineConfig({ plugins: [react(), viteSingleFile()] });
