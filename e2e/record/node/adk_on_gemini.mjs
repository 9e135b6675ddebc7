import * as shop from "./shop.mjs";
import { FunctionTool, InMemoryRunner, LlmAgent, StreamingMode } from "@google/adk";
import { z } from "zod";

const agent = new LlmAgent({
  name: "shop", model: "gemini-2.5-flash", instruction: shop.instructions,
  tools: [
    new FunctionTool({ name: "get_order", description: "Looks up an order.", parameters: z.object({ order_id: z.string() }), execute: shop.getOrder }),
    new FunctionTool({ name: "search_policy", description: "Searches the policies.", parameters: z.object({ query: z.string() }), execute: shop.searchPolicy }),
  ],
});
const runner = new InMemoryRunner({ agent, appName: "shop" });
const session = { appName: "shop", userId: "u-1", sessionId: "shop-1" };
await runner.sessionService.createSession(session);

await shop.converse(async (text) => {
  const runConfig = { streamingMode: text === shop.streamed ? StreamingMode.SSE : StreamingMode.NONE };
  let failure;
  for await (const event of runner.runAsync({ ...session, runConfig, newMessage: { role: "user", parts: [{ text }] } })) failure ??= event.errorMessage;
  if (failure) throw new Error(failure);
}, "@google/adk");
