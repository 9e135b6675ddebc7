import * as shop from "./shop.mjs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { OpenTelemetry } from "@ai-sdk/otel";
import { generateText, registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

registerTelemetry(new OpenTelemetry({ runtimeContext: true }));

const messages = [];
const options = {
  model: createAnthropic({ baseURL: process.env.ANTHROPIC_BASE_URL + "/v1" })("claude-haiku-4-5"),
  instructions: shop.instructions, stopWhen: stepCountIs(3),
  runtimeContext: { sessionId: "shop-1" }, telemetry: { includeRuntimeContext: { sessionId: true } },
  tools: {
    get_order: tool({ inputSchema: z.object({ order_id: z.string() }), execute: shop.getOrder }),
    search_policy: tool({ inputSchema: z.object({ query: z.string() }), execute: shop.searchPolicy }),
  },
};

await shop.converse(async (question) => {
  messages.push({ role: "user", content: question });
  const result = await (question === shop.streamed ? streamText : generateText)({ ...options, messages });
  await result.consumeStream?.();
  messages.push(...(await result.responseMessages));
}, "ai", "@ai-sdk/otel", "@ai-sdk/anthropic");
