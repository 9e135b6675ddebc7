// Version 3 of Langfuse's SDK, which sends events and not OTLP. The environment has only the host and the keys.
import assert from "node:assert/strict";
import { Langfuse } from "langfuse";

const [image] = process.argv.slice(2);
const langfuse = new Langfuse();
langfuse.on("error", assert.fail);
langfuse.on("warning", assert.fail);

await langfuse.createPrompt({ name: "old/greet", prompt: "Hello {{name}}", labels: ["production"] });
await langfuse.createPrompt({ name: "old/greet", prompt: "Hi {{name}}" });
const prompt = await langfuse.getPrompt("old/greet");
assert.equal(prompt.compile({ name: "Bo" }), "Hello Bo");
await langfuse.api.promptVersionUpdate(encodeURIComponent("old/greet"), 2, { newLabels: ["production"] });
assert.equal((await langfuse.getPrompt("old/greet")).version, 1, "from the cache");
assert.equal((await langfuse.getPrompt("old/greet", undefined, { cacheTtlSeconds: 0 })).version, 2);

const input = () => [{ role: "user", content: [{ type: "text", text: "What is in this picture?" }, { type: "image_url", image_url: { url: image } }] }];
const trace = langfuse.trace({ id: "order-17", name: "look", userId: "bo", sessionId: "old", input: input(), tags: ["vision"] });
const step = trace.span({ name: "prepare" });
const call = step.generation({ name: "describe", model: "gpt-4o-mini", input: input(), prompt });
await langfuse.flushAsync();
call.end({ output: "A red dot.", usage: { promptTokens: 1000, completionTokens: 100 } });
step.event({ name: "seen" });
step.end();
trace.update({ output: "A red dot.", tags: ["done"] });
trace.score({ name: "accuracy", value: 0.75 });
call.score({ name: "tone", value: "warm", comment: "kindly put" });
await langfuse.flushAsync();

const { data: read } = await langfuse.fetchTrace("order-17");
assert.deepEqual([read.id, read.name, read.userId, read.tags, read.output, read.totalCost], ["order-17", "look", "bo", ["done", "vision"], "A red dot.", 0.00021]);
assert.deepEqual(read.observations.map((o) => [o.name, o.type, o.parentObservationId]).sort(), [["describe", "GENERATION", step.id], ["prepare", "SPAN", null], ["seen", "EVENT", step.id]]);
assert.deepEqual(read.scores.map((s) => [s.name, s.traceId, s.observationId]).sort(), [["accuracy", "order-17", null], ["tone", "order-17", call.id]]);
assert.deepEqual(await langfuse.resolveMediaReferences({ obj: (await langfuse.fetchObservation(call.id)).data.input, resolveWith: "base64DataUri" }), input());
assert.deepEqual((await langfuse.fetchTraces({ sessionId: "old" })).data.map((t) => t.id), ["order-17"]);
assert.equal((await langfuse.fetchObservations({ userId: "bo" })).data.length, 3);
assert.ok((await langfuse.fetchSessions()).data.some((s) => s.id === "old"));

await langfuse.createDataset("sums");
for (const n of [1, 2]) await langfuse.createDatasetItem({ datasetName: "sums", input: `${n}+${n}`, expectedOutput: 2 * n });
for (const item of (await langfuse.getDataset("sums")).items) {
  const attempt = langfuse.trace({ name: "add", input: item.input, output: "2" });
  await item.link(attempt, "always two");
  attempt.score({ name: "exact", value: Number(item.expectedOutput === 2) });
}
await langfuse.shutdownAsync();
const run = await langfuse.getDatasetRun({ datasetName: "sums", runName: "always two" });
assert.equal(run.datasetRunItems.length, 2);
console.log(JSON.stringify({ trace: trace.getTraceUrl(), run: `${langfuse.baseUrl}/project/default/datasets/${run.datasetId}/runs/${run.id}` }));
