// The view. It shows the result of `greet`, and can call the tool again.

import "./no-eval.ts";

import type { CallToolResult } from "@modelcontextprotocol/client";
import { useApp, useHostStyles } from "@modelcontextprotocol/ext-apps/react";
import { useState } from "react";
import { createRoot } from "react-dom/client";

import type { Greeting } from "../src/app.ts";

function View() {
  const [greeting, setGreeting] = useState<Greeting>();
  const [errorMessage, setErrorMessage] = useState<string>();
  const [name, setName] = useState("");

  function showResult({ isError, content: [first], structuredContent }: CallToolResult) {
    setErrorMessage(isError && first?.type === "text" ? first.text : undefined);
    if (!isError) setGreeting(structuredContent as Greeting);
  }

  const { app, error } = useApp({
    appInfo: { name: "app-name", version: "0.1.0" },
    capabilities: {},
    onAppCreated: (app) => (app.ontoolresult = showResult),
  });
  useHostStyles(app, app?.getHostContext());

  function greet() {
    if (name)
      app
        ?.callServerTool({ name: "greet", arguments: { name } })
        .then(showResult, (error) => setErrorMessage(error.message));
  }

  return (
    <main>
      <h1>{greeting?.message ?? "…"}</h1>
      <p role="status">
        {error?.message ??
          errorMessage ??
          (greeting && `That name has ${greeting.letters} letters.`)}
      </p>
      {/* Not a <form>: some clients' sandboxes block those. */}
      <div className="row">
        <input
          aria-label="Name"
          placeholder="Another name"
          value={name}
          onChange={(event) => setName(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && greet()}
        />
        <button disabled={!app} onClick={greet}>
          Greet
        </button>
      </div>
    </main>
  );
}

createRoot(document.getElementById("root")!).render(<View />);
