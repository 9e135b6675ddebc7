// The shop's agent on LangChain and Anthropic, whose client records each call too.
import { ChatAnthropic } from "@langchain/anthropic";
import { BaseRetriever } from "@langchain/core/retrievers";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import * as shop from "./shop.mjs";

class PolicyRetriever extends BaseRetriever {
  lc_namespace = ["shop"];
  async _getRelevantDocuments() {
    return shop.policies.map((pageContent) => ({ pageContent, metadata: {} }));
  }
}

const agent = createAgent({
  name: "shop", model: new ChatAnthropic({ model: "claude-haiku-4-5" }), systemPrompt: shop.instructions, checkpointer: new MemorySaver(),
  tools: [
    tool(shop.getOrder, { name: "get_order", schema: z.object({ order_id: z.string() }) }),
    tool(async ({ query }, config) => (await new PolicyRetriever().invoke(query, config))[0].pageContent,
      { name: "search_policy", schema: z.object({ query: z.string() }) }),
  ],
});

export async function answer(question) {
  const input = { messages: [{ role: "user", content: question }] }, config = { configurable: { thread_id: "shop-1" } };
  if (question !== shop.streamed) return agent.invoke(input, config);
  for await (const _ of await agent.stream(input, { ...config, streamMode: "messages" }));
}
