// With no span around the request, each call is in two traces.
import * as shop from "./shop.mjs";
import * as callbacks from "@langchain/core/callbacks/manager";
import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import { answer } from "./on_langchain.mjs";

new LangChainInstrumentation().manuallyInstrument(callbacks);
await shop.converse(answer, "langchain", "@arizeai/openinference-instrumentation-langchain", "@anthropic-ai/sdk");
