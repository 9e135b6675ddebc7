package conversation_test

import (
	"encoding/json"
	"fmt"
	"maps"
)

type (
	object = map[string]any
	list   = []any
)

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// said is a message as an agent holds it. An assistant's may have calls, and a tool's has the one that it answers.
type said struct {
	role, text string
	calls      []call
}

type call struct {
	id, name  string
	arguments object
}

// writer is how one library records an agent. Without ids it drops those of calls.
type writer struct {
	withoutIDs bool
	agent      func(name string) object
	// ends are the keys of an agent's plain input and output.
	ends  [2]string
	model func(prompt []said, reply *said) object
	tool  func(c call, result string) object
}

func each(messages []said, write func(said) any) (all list) {
	for _, m := range messages {
		if several, ok := write(m).(list); ok {
			all = append(all, several...)
		} else {
			all = append(all, write(m))
		}
	}
	return all
}

// partsOf writes a message as a list of parts.
func partsOf(m said, text func(string) any, toolCall func(call) any, result func(call, string) any) (parts list) {
	if m.role == "tool" {
		return list{result(m.calls[0], m.text)}
	}
	if m.text != "" {
		parts = append(parts, text(m.text))
	}
	for _, c := range m.calls {
		parts = append(parts, toolCall(c))
	}
	return parts
}

func genAI(m said) any {
	return object{"role": m.role, "parts": partsOf(m,
		func(text string) any { return object{"type": "text", "content": text} },
		func(c call) any {
			return object{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments}
		},
		func(c call, text string) any {
			return object{"type": "tool_call_response", "id": c.id, "response": text}
		})}
}

func openAI(m said) any {
	message := object{"role": m.role, "content": m.text}
	if m.role == "tool" {
		message["tool_call_id"] = m.calls[0].id
		return message
	}
	var calls list
	for _, c := range m.calls {
		calls = append(calls, object{"id": c.id, "type": "function", "function": object{"name": c.name, "arguments": toJSON(c.arguments)}})
	}
	message["tool_calls"] = calls
	return message
}

func responses(m said) any {
	return partsOf(m,
		func(text string) any { return object{"role": m.role, "content": text} },
		func(c call) any {
			return object{"type": "function_call", "call_id": c.id, "name": c.name, "arguments": toJSON(c.arguments)}
		},
		func(c call, text string) any {
			return object{"type": "function_call_output", "call_id": c.id, "output": text}
		})
}

func anthropic(m said) any {
	return object{"role": map[bool]string{true: "assistant", false: "user"}[m.role == "assistant"], "content": partsOf(m,
		func(text string) any { return object{"type": "text", "text": text} },
		func(c call) any { return object{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} },
		func(c call, text string) any {
			return object{"type": "tool_result", "tool_use_id": c.id, "content": text}
		})}
}

func gemini(m said) any {
	return object{"role": map[bool]string{true: "model", false: "user"}[m.role == "assistant"], "parts": partsOf(m,
		func(text string) any { return object{"text": text} },
		func(c call) any { return object{"functionCall": object{"name": c.name, "args": c.arguments}} },
		func(c call, text string) any {
			return object{"functionResponse": object{"name": c.name, "response": text}}
		})}
}

func genkit(m said) any {
	return object{"role": map[string]string{"assistant": "model", "user": "user", "tool": "tool", "system": "system"}[m.role], "content": partsOf(m,
		func(text string) any { return object{"text": text} },
		func(c call) any {
			return object{"toolRequest": object{"ref": c.id, "name": c.name, "input": c.arguments}}
		},
		func(c call, text string) any {
			return object{"toolResponse": object{"ref": c.id, "name": c.name, "output": text}}
		})}
}

func vercelCall(c call) any {
	return object{"type": "tool-call", "toolCallId": c.id, "toolName": c.name, "input": c.arguments}
}

func vercel(m said) any {
	return object{"role": m.role, "content": partsOf(m, func(text string) any { return object{"type": "text", "text": text} }, vercelCall,
		func(c call, text string) any {
			return object{"type": "tool-result", "toolCallId": c.id, "toolName": c.name, "output": object{"type": "text", "value": text}}
		})}
}

func langChain(m said) any {
	fields := object{"content": m.text}
	if m.role == "tool" {
		fields["tool_call_id"] = m.calls[0].id
	} else {
		var calls list
		for _, c := range m.calls {
			calls = append(calls, object{"id": c.id, "name": c.name, "args": c.arguments})
		}
		fields["tool_calls"] = calls
	}
	class := map[string]string{"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage", "tool": "ToolMessage"}[m.role]
	return object{"lc": 1, "type": "constructor", "id": list{"langchain_core", "messages", class}, "kwargs": fields}
}

// flatten takes the formats of a message's prefix, and of a call's id, name and arguments after that.
func flatten(attrs object, message string, callKeys [3]string, messages ...said) object {
	for i, m := range messages {
		prefix := fmt.Sprintf(message, i)
		attrs[prefix+"role"], attrs[prefix+"content"] = m.role, m.text
		for j, c := range m.calls {
			if m.role == "tool" {
				attrs[prefix+"tool_call_id"] = c.id
				continue
			}
			for k, value := range []string{c.id, c.name, toJSON(c.arguments)} {
				attrs[prefix+fmt.Sprintf(callKeys[k], j)] = value
			}
		}
	}
	return attrs
}

func flattened(kind object, promptKey, replyKey string, callKeys [3]string) func([]said, *said) object {
	return func(prompt []said, reply *said) object {
		attrs := flatten(maps.Clone(kind), promptKey, callKeys, prompt...)
		if reply != nil {
			flatten(attrs, replyKey, callKeys, *reply)
		}
		return attrs
	}
}

// inJSON writes a call with its prompt under one key, and its reply under another.
func inJSON(kind object, promptKey string, request func([]said) any, replyKey string, response func(said) any) func([]said, *said) object {
	return func(prompt []said, reply *said) object {
		attrs := maps.Clone(kind)
		if attrs[promptKey] = toJSON(request(prompt)); reply != nil {
			attrs[replyKey] = toJSON(response(*reply))
		}
		return attrs
	}
}

func asList(write func(said) any) func([]said) any {
	return func(messages []said) any { return each(messages, write) }
}

func agentBy(key, kind string) func(string) object {
	return func(name string) object { return object{key: kind, "gen_ai.agent.name": name} }
}

func genAITool(c call, result string) object {
	return object{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": c.name, "gen_ai.tool.call.id": c.id,
		"gen_ai.tool.call.arguments": toJSON(c.arguments), "gen_ai.tool.call.result": result,
	}
}

var writers = map[string]writer{
	"OpenTelemetry GenAI": {
		agent: agentBy("gen_ai.operation.name", "invoke_agent"), ends: [2]string{"gen_ai.input.messages", "gen_ai.output.messages"}, tool: genAITool,
		model: inJSON(object{"gen_ai.operation.name": "chat"}, "gen_ai.input.messages", asList(genAI), "gen_ai.output.messages", genAI),
	},
	"OpenTelemetry GenAI events": {
		agent: agentBy("gen_ai.operation.name", "invoke_agent"), ends: [2]string{"gen_ai.prompt", "gen_ai.completion"}, tool: genAITool,
		model: func(prompt []said, reply *said) object {
			var events []event
			for _, m := range prompt {
				events = append(events, event{"gen_ai." + m.role + ".message", toJSON(openAI(m))})
			}
			if reply != nil {
				events = append(events, event{"gen_ai.choice", toJSON(object{"message": openAI(*reply)})})
			}
			return object{"gen_ai.operation.name": "chat", eventsKey: events}
		},
	},
	"OpenInference": {
		agent: agentBy("openinference.span.kind", "AGENT"), ends: [2]string{"input.value", "output.value"},
		model: flattened(object{"openinference.span.kind": "LLM"}, "llm.input_messages.%d.message.", "llm.output_messages.%d.message.",
			[3]string{"tool_calls.%d.tool_call.id", "tool_calls.%d.tool_call.function.name", "tool_calls.%d.tool_call.function.arguments"}),
		tool: func(c call, result string) object {
			return object{"openinference.span.kind": "TOOL", "tool.name": c.name, "input.value": c.arguments["city"], "output.value": result}
		},
	},
	"OpenLLMetry": {
		agent: agentBy("traceloop.span.kind", "agent"), ends: [2]string{"traceloop.entity.input", "traceloop.entity.output"},
		model: flattened(object{"llm.request.type": "chat"}, "gen_ai.prompt.%d.", "gen_ai.completion.%d.",
			[3]string{"tool_calls.%d.id", "tool_calls.%d.name", "tool_calls.%d.arguments"}),
		tool: func(c call, result string) object {
			return object{
				"traceloop.span.kind": "tool", "traceloop.entity.name": c.name, "traceloop.entity.output": toJSON(result),
				"traceloop.entity.input": toJSON(object{"args": list{}, "kwargs": c.arguments}),
			}
		},
	},
	"Langfuse": {
		agent: agentBy("langfuse.observation.type", "agent"), ends: [2]string{"langfuse.observation.input", "langfuse.observation.output"},
		model: inJSON(object{"langfuse.observation.type": "generation"},
			"langfuse.observation.input", func(prompt []said) any { return object{"messages": each(prompt, openAI), "tools": list{}} },
			"langfuse.observation.output", openAI),
		tool: func(c call, result string) object {
			return object{"langfuse.observation.type": "tool", "langfuse.observation.input": toJSON(c.arguments), "langfuse.observation.output": result}
		},
	},
	"LangSmith": {
		agent: agentBy("gen_ai.operation.name", "invoke_agent"), ends: [2]string{"gen_ai.prompt", "gen_ai.completion"},
		model: inJSON(object{"langsmith.span.kind": "llm"},
			"gen_ai.prompt", func(prompt []said) any { return object{"messages": list{each(prompt, langChain)}} },
			"gen_ai.completion", func(m said) any {
				return object{"generations": list{list{object{"text": m.text, "message": langChain(m)}}}}
			}),
		tool: func(c call, result string) object {
			message := object{"output": langChain(said{"tool", result, []call{c}})}
			return object{"langsmith.span.kind": "tool", "gen_ai.prompt": toJSON(c.arguments), "gen_ai.completion": toJSON(message)}
		},
	},
	"MLflow with Anthropic": {
		agent: agentBy("mlflow.spanType", `"AGENT"`), ends: [2]string{"mlflow.spanInputs", "mlflow.spanOutputs"},
		model: inJSON(object{"mlflow.spanType": `"CHAT_MODEL"`},
			"mlflow.spanInputs", func(prompt []said) any {
				return object{"system": prompt[0].text, "messages": each(prompt[1:], anthropic)}
			},
			"mlflow.spanOutputs", anthropic),
		tool: func(c call, result string) object {
			return object{"mlflow.spanType": `"TOOL"`, "mlflow.spanInputs": toJSON(c.arguments), "mlflow.spanOutputs": toJSON(result)}
		},
	},
	"Pydantic AI with OpenAI's Responses": {
		agent: agentBy("gen_ai.operation.name", "invoke_agent"), ends: [2]string{"request_data", "final_result"},
		model: inJSON(object{"gen_ai.operation.name": "chat"},
			"request_data", func(prompt []said) any {
				return object{"instructions": prompt[0].text, "input": each(prompt[1:], responses)}
			},
			"response_data", func(m said) any { return object{"output": responses(m)} }),
		tool: func(c call, result string) object {
			return object{"gen_ai.tool.name": c.name, "gen_ai.tool.call.id": c.id, "tool_arguments": toJSON(c.arguments), "tool_response": result}
		},
	},
	"Google ADK": {
		withoutIDs: true, agent: agentBy("gen_ai.operation.name", "invoke_agent"), ends: [2]string{"input.value", "output.value"},
		model: inJSON(object{"gen_ai.operation.name": "generate_content"},
			"gcp.vertex.agent.llm_request", func(prompt []said) any {
				return object{"config": object{"system_instruction": prompt[0].text}, "contents": each(prompt[1:], gemini)}
			},
			"gcp.vertex.agent.llm_response", func(m said) any { return object{"content": gemini(m)} }),
		tool: func(c call, result string) object {
			return object{"gen_ai.tool.name": c.name, "gcp.vertex.agent.tool_call_args": toJSON(c.arguments), "gcp.vertex.agent.tool_response": result}
		},
	},
	"Genkit": {
		agent: agentBy("genkit:metadata:subtype", "flow"), ends: [2]string{"genkit:input", "genkit:output"},
		model: inJSON(object{"genkit:metadata:subtype": "model"},
			"genkit:input", func(prompt []said) any { return object{"messages": each(prompt, genkit)} },
			"genkit:output", func(m said) any { return object{"message": genkit(m)} }),
		tool: func(c call, result string) object {
			return object{"genkit:metadata:subtype": "tool", "genkit:input": toJSON(c.arguments), "genkit:output": toJSON(result)}
		},
	},
	"Vercel AI SDK": {
		agent: agentBy("ai.operationId", "ai.generateText"), ends: [2]string{"ai.prompt", "ai.response.text"},
		model: func(prompt []said, reply *said) object {
			attrs := object{"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.messages": toJSON(each(prompt, vercel))}
			if reply != nil {
				if attrs["ai.response.text"] = reply.text; reply.calls != nil {
					attrs["ai.response.toolCalls"] = toJSON(partsOf(said{calls: reply.calls}, nil, vercelCall, nil))
				}
			}
			return attrs
		},
		tool: func(c call, result string) object {
			return object{
				"ai.operationId": "ai.toolCall", "ai.toolCall.name": c.name, "ai.toolCall.id": c.id,
				"ai.toolCall.args": toJSON(c.arguments), "ai.toolCall.result": toJSON(result),
			}
		},
	},
}
