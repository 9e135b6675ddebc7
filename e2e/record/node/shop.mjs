// What every agent shares: the questions of ../script.go, the tools, and a tracer provider.
import { readFileSync } from "node:fs";
import { trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";

export const instructions = "You are a shop assistant.";
const questions = ["Who are you?", "Where are orders A-1 and B-2?", "And order X-0?", "Can I return a kettle?", "Tell me everything."];
export const streamed = questions[1];
export const policies = [
  "Unused goods can be returned within thirty days of delivery, if they are in the box that they came in.",
  "Parcels to the islands go by the weekly ferry, and cannot be tracked until they have been unloaded.",
];

const sdk = new NodeSDK();
sdk.start();

export async function getOrder({ order_id }) {
  const order = { "A-1": "A-1 left on Monday", "B-2": "B-2 is being packed" }[order_id];
  if (!order) throw new Error(`no order ${order_id}`);
  return order;
}

// searchPolicy has a span of its own, for a framework without retrievers.
export async function searchPolicy({ query }) {
  const documents = JSON.stringify(policies.map((content, id) => ({ id, content })));
  const attributes = { "gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": query, "gen_ai.retrieval.documents": documents };
  trace.getTracer("shop").startSpan("retrieval policies", { attributes }).end();
  return policies[0];
}

// converse asks each question. Only the last may fail, and it must.
export async function converse(ask, ...packages) {
  for (const question of questions.slice(0, -1)) await ask(question);
  const refusal = await ask(questions.at(-1)).then(() => new Error("the provider's refusal was not thrown"), (error) => error);
  if (!refusal.message.includes("too long")) throw refusal;
  await new Promise((done) => setTimeout(done, 500)); // LangChain runs its callbacks in the background
  await sdk.shutdown();
  const version = (name) => JSON.parse(readFileSync(new URL(`node_modules/${name}/package.json`, import.meta.url))).version;
  console.log("JavaScript with " + packages.map((name) => `${name} ${version(name)}`).join(", "));
}
