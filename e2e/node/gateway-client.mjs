// Runs a streamed tool loop with each official JavaScript client, which finds the gateway through its usual
// variables. Each line of output is one client's result for one model.
import Anthropic from "@anthropic-ai/sdk";
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import OpenAI from "openai";

const question = "What is the weather?";
const name = "get_weather";
const description = "Tells the weather in a city.";
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"], additionalProperties: false };
const weatherIn = ({ city }) => `sun in ${city}`;

// It would otherwise send its own traces to OpenAI.
setTracingDisabled(true);

const clients = {
  async chat(model) {
    const runner = new OpenAI().chat.completions.runTools({
      model, stream: true, messages: [{ role: "user", content: question }],
      tools: [{ type: "function", function: { name, description, parameters, parse: JSON.parse, function: weatherIn } }],
    });
    return runner.finalContent();
  },

  async messages(model) {
    const client = new Anthropic();
    const messages = [{ role: "user", content: question }];
    const system = [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }];
    for (;;) {
      const tools = [{ name, description, input_schema: parameters }];
      const reply = await client.messages.stream({ model, max_tokens: 2000, system, messages, tools }).finalMessage();
      if (reply.stop_reason !== "tool_use") return reply.content.at(-1).text;
      const calls = reply.content.filter((block) => block.type === "tool_use");
      messages.push(
        { role: "assistant", content: reply.content },
        { role: "user", content: calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: weatherIn(call.input) })) },
      );
    }
  },

  // The Agents SDK speaks the Responses API.
  async agents(model) {
    const agent = new Agent({ name: "forecaster", instructions: "Be brief.", model, tools: [tool({ name, description, parameters, execute: weatherIn })] });
    const result = await run(agent, question, { stream: true });
    for await (const _ of result);
    await result.completed;
    return result.finalOutput;
  },
};

for (const pair of process.argv.slice(2)) {
  const [client, model] = pair.split("/");
  const result = await clients[client](model).catch((error) => `failed: ${error.message}`);
  console.log(`${pair} ${result.replaceAll("\n", " ")}`);
}
