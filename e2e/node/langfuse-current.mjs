// Langfuse's current SDK, as an application uses it. The environment has only the host and the keys.
// It writes each reply of the API to a TypeScript file, to be checked against the types that the SDK ships.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LangfuseClient } from "@langfuse/client";
import { LangfuseSpanProcessor } from "@langfuse/otel";
import { propagateAttributes, startActiveObservation, startObservation } from "@langfuse/tracing";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const [image, repliesFile] = process.argv.slice(2);
const processor = new LangfuseSpanProcessor();
new NodeTracerProvider({ spanProcessors: [processor] }).register();
const langfuse = new LangfuseClient();
const flush = async () => (await processor.forceFlush(), await langfuse.flush());

const replies = [];
async function api(name, ...args) {
  const path = name.split(".");
  const reply = await path.slice(0, -1).reduce((o, key) => o[key], langfuse.api)[path.at(-1)](...args);
  const type = path.map((key) => `["${key}"]`).join("");
  replies.push(`export const r${replies.length}: Fit<Awaited<ReturnType<API${type}>>> = ${JSON.stringify(reply)};`);
  return reply;
}

assert.equal((await api("health.health")).status, "OK");
await api("projects.get");

await langfuse.prompt.create({ name: "shop/greet", prompt: "Hello {{name}}", labels: ["production"], tags: ["shop"], config: { temperature: 0 } });
await api("prompts.create", { name: "shop/greet", prompt: "Hi {{name}}", labels: ["staging"], commitMessage: "shorter" });
const prompt = await langfuse.prompt.get("shop/greet");
assert.deepEqual([prompt.compile({ name: "Ada" }), prompt.config], ["Hello Ada", { temperature: 0 }]);
assert.equal((await langfuse.prompt.get("shop/greet", { label: "staging" })).version, 2);
await api("promptVersion.update", "shop/greet", 2, { newLabels: ["production"] });
assert.equal((await langfuse.prompt.get("shop/greet")).version, 1, "from the cache");
assert.equal((await langfuse.prompt.get("shop/greet", { cacheTtlSeconds: 0 })).version, 2);
await langfuse.prompt.create({ name: "chat", type: "chat", prompt: [{ role: "system", content: "Be {{tone}}" }, { type: "placeholder", name: "history" }] });
const chat = await langfuse.prompt.get("chat", { type: "chat", label: "latest" });
assert.deepEqual(chat.compile({ tone: "brief" }, { history: [{ role: "user", content: "hi" }] }).map((m) => m.content), ["Be brief", "hi"]);
await assert.rejects(api("prompts.get", "chat"), { statusCode: 404 }, "no version is in production");
await api("prompts.get", "chat", { version: 1 });
assert.deepEqual((await api("prompts.list", { tag: "shop" })).data.map((p) => p.versions), [[1, 2]]);
await langfuse.prompt.delete("chat");

const input = [{ role: "user", content: [{ type: "text", text: "What is in this picture?" }, { type: "image_url", image_url: { url: image } }] }];
const { traceId, callId } = await startActiveObservation("look", (root) =>
  propagateAttributes({ userId: "ada", sessionId: "current", tags: ["vision"] }, () => {
    const call = startObservation("describe", { model: "gpt-4o-mini", input, prompt }, { asType: "generation" });
    call.update({ output: "A red dot.", usageDetails: { input: 1000, output: 100 } }).end();
    root.update({ input, output: "A red dot." });
    return { traceId: root.traceId, callId: call.id };
  }),
);
langfuse.score.create({ id: "mine", traceId, name: "accuracy", value: 0.25, metadata: { by: "test" } });
langfuse.score.create({ traceId, observationId: callId, name: "tone", value: "warm", comment: "kindly put" });
langfuse.score.create({ sessionId: "current", name: "solved", value: 1, dataType: "BOOLEAN" });
await flush();
await api("scores.create", { id: "mine", traceId, name: "accuracy", value: 0.75, metadata: { by: "test" } });
const wrong = await api("scores.create", { traceId, name: "mistake", value: 1 });
await langfuse.api.legacy.scoreV1.delete(wrong.id);

const trace = await api("trace.get", traceId);
assert.deepEqual([trace.name, trace.userId, trace.sessionId, trace.tags, trace.output], ["look", "ada", "current", ["vision"], "A red dot."]);
assert.deepEqual(trace.scores.map((s) => [s.name, s.stringValue ?? s.value]).sort(), [["accuracy", 0.75], ["tone", "warm"]]);
assert.equal(trace.totalCost, 0.00021);
const call = await api("legacy.observationsV1.get", callId);
assert.deepEqual([call.type, call.promptName, call.promptVersion, call.usage.total, call.costDetails], ["GENERATION", "shop/greet", 1, 1100, { total: 0.00021 }]);
assert.deepEqual(await langfuse.media.resolveReferences({ obj: call.input, resolveWith: "base64DataUri" }), input);
await api("media.get", /id=([\w-]+)/.exec(JSON.stringify(call.input))[1]);
assert.deepEqual((await api("trace.list", { userId: "ada", tags: ["vision"], name: "look", environment: "default" })).data.map((t) => t.id), [traceId]);
assert.equal((await api("legacy.observationsV1.getMany", { traceId, type: "GENERATION" })).meta.totalItems, 1);
const first = await api("observations.getMany", { traceId, limit: 1 });
const second = await api("observations.getMany", { traceId, limit: 1, cursor: first.meta.cursor });
assert.deepEqual([[first.data[0].name, second.data[0].name].sort(), second.meta.cursor], [["describe", "look"], undefined]);
assert.ok((await api("sessions.list")).data.some((s) => s.id === "current"));
assert.equal((await api("sessions.get", "current")).traces.length, 1);
assert.deepEqual((await api("scores.getById", "mine")).metadata, { by: "test" });
assert.equal((await api("scores.getMany", { name: "accuracy", operator: ">", value: 0.5 })).meta.totalItems, 1);
assert.equal((await api("scoresV3.getManyV3", { sessionId: "current" })).data[0].value, true);
await assert.rejects(api("annotationQueues.listQueues"), { statusCode: 404 });
await assert.rejects(api("trace.list", { filter: "[]" }), { statusCode: 400 });

await api("datasets.create", { name: "geo/capitals", description: "Capitals", metadata: { v: 1 } });
for (const [id, expectedOutput] of [["Norway", "Oslo"], ["Peru", "Lima"], ["Mu", "none"]]) {
  await api("datasetItems.create", { datasetName: "geo/capitals", id, input: { country: id }, expectedOutput });
}
await api("datasetItems.create", { datasetName: "geo/capitals", id: "Mu", status: "ARCHIVED" });
assert.deepEqual((await api("datasets.get", "geo/capitals")).metadata, { v: 1 });
await api("datasets.list");
await api("datasetItems.get", "Peru");
await api("datasetItems.list", { datasetName: "geo/capitals" });
const dataset = await langfuse.dataset.get("geo/capitals", { fetchItemsPageSize: 1 });
const result = await dataset.runExperiment({
  name: "capitals",
  runName: "always Oslo",
  task: async () => "Oslo",
  evaluators: [async ({ output, expectedOutput }) => ({ name: "exact", value: Number(output === expectedOutput) })],
  runEvaluators: [async ({ itemResults }) => ({ name: "answered", value: itemResults.length })],
});
await flush();
const run = await api("datasets.getRun", "geo/capitals", "always Oslo");
assert.deepEqual(run.datasetRunItems.map((i) => i.traceId), result.itemResults.map((r) => r.traceId));
assert.equal((await api("scores.getMany", { datasetRunId: run.id })).data[0].value, 2);
await api("datasetRunItems.create", { runName: "by hand", datasetItemId: "Peru", traceId });
await api("datasetRunItems.list", { datasetId: dataset.id, runName: "by hand" });
await api("datasets.deleteRun", "geo/capitals", "by hand");
assert.equal((await api("datasets.getRuns", "geo/capitals")).meta.totalItems, 1);
await api("trace.get", traceId);

const types = fileURLToPath(import.meta.resolve("@langfuse/core"));
writeFileSync(repliesFile, `import type { LangfuseAPIClient as API } from ${JSON.stringify(types.replace(/\.mjs$/, ".js"))};
// The description lets a reply have more members, and null for one that is optional.
type Fit<T> = T extends (infer Item)[] ? Fit<Item>[]
  : T extends object ? { [K in keyof T]: Fit<T[K]> | (undefined extends T[K] ? null : never) } & Record<string, unknown> : T;
${replies.join("\n")}`);
console.log(JSON.stringify({ trace: await langfuse.getTraceUrl(traceId), run: result.datasetRunUrl }));
