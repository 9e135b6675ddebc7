// Debugs the latest failed turn with the official MCP client, and prints what each tool answered.
// Usage: node lens-client.mjs URL          over HTTP
//        node lens-client.mjs URL BINARY   over stdio
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, binary] = process.argv.slice(2);
const key = process.env.LENS_API_KEY;
const client = new Client({ name: "lens-client", version: "1" });
await client.connect(
  binary
    ? new StdioClientTransport({ command: binary, args: ["mcp", "lens", "--url", url], env: { LENS_API_KEY: key } })
    : new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${key}` } } }),
);

// call joins the pages of an answer.
async function call(name, args) {
  for (let text = "", offset = 0; ; ) {
    const { content, isError } = await client.callTool({ name, arguments: { ...args, offset } });
    if (isError) return { error: content[0].text };
    text += content[0].text;
    if (content.length === 1) return JSON.parse(text);
    offset = Number(content[1].text.match(/offset=(\d+)/)[1]);
  }
}

const { tools } = await client.listTools();
const { items } = await call("search_turns", { outcome: "FAILED", range: "1h", minDurationMs: 0 });
const { traceId: turnId, sessionId } = items[0];
const { steps } = await call("get_turn", { turnId, failedOnly: true });
const { spanId } = steps.find((step) => step.operation === "tool");
const short = await call("get_span", { turnId, spanId });
const whole = await call("get_span", { turnId, spanId, full: true });
const session = await call("get_session", { sessionId });
const stats = await call("get_stats", { groupBy: "tool", attr: ["gen_ai.tool.name=book"] });
const diff = await call("diff_prompts", { turnId });

console.log(JSON.stringify({
  readOnly: tools.every((tool) => tool.annotations.readOnlyHint),
  failedTurns: items.length,
  tool: short.subject,
  arguments: short.input.text,
  error: short.error,
  shortResult: short.result.text.length < 2500,
  resultLength: whole.result.text.length,
  roles: session.turns.flatMap((turn) => turn.messages.map((message) => message.role)).join(" "),
  toolErrors: stats.groups.tool[0].tool.errors,
  changes: diff.runs.map((run) => `${run.change} ${run.count}`).join(", "),
  badRange: (await call("search_turns", { range: "yesterday" })).error,
  noTurn: (await call("get_turn", { turnId: "f".repeat(32) })).error,
}));
await client.close();
