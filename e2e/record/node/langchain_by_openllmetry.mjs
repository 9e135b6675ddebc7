import * as shop from "./shop.mjs";
import { trace } from "@opentelemetry/api";
import * as callbackManagerModule from "@langchain/core/callbacks/manager";
import { LangChainInstrumentation } from "@traceloop/instrumentation-langchain";
import { answer } from "./on_langchain.mjs";

new LangChainInstrumentation().manuallyInstrument({ callbackManagerModule });
const ask = (question) => trace.getTracer("shop").startActiveSpan("request", { attributes: { "session.id": "shop-1" } },
  (span) => answer(question).finally(() => span.end()));
await shop.converse(ask, "langchain", "@traceloop/instrumentation-langchain", "@anthropic-ai/sdk");
