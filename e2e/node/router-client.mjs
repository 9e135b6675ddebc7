// Drives the router's four tools with the official MCP client, and prints what it saw.
// Usage: node router-client.mjs URL, or node router-client.mjs COMMAND ARGS...
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, ...args] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${process.env.LENS_API_KEY}` };
const client = new Client({ name: "router-test", version: "1" });
await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args, env: process.env }),
);

// Having listed the tools, the client checks each result against its output schema.
const { tools } = await client.listTools();
const call = async (name, input) => {
  const result = await client.callTool({ name, arguments: input });
  return result.isError ? result.content[0].text : result.structuredContent;
};

const completed = await call("atl_complete_task", { task: "Classify as positive or negative: I love it" });
const unmatched = await call("atl_complete_task", { task: "Good morning", required_capability: "translate" });
const { next_step: next } = await call("atl_decide", { task: "Extract the e-mail addresses", constraints: { privacy: "private" } });
const executed = await call(next.tool, { ...next.arguments, input: "Write to ann@example.com." });
const { decision_reference, outcome_correlation_token } = next;
const report = () => call("atl_outcome", { decision_reference, outcome_correlation_token, outcome_status: "SUCCESS" });

console.log(
  JSON.stringify({
    tools: tools.map((tool) => tool.name),
    completed: completed.result,
    unmatched: unmatched.execution_status,
    executed: executed.result,
    duplicates: [(await report()).duplicate, (await report()).duplicate],
    refused: await call("atl_decide", { task: "Hello", constraints: { colour: "red" } }),
  }),
);
await client.close();
