package content

import "strings"

const dictionaryID = 1

// dictionary is what nearly every small frame would otherwise spell out once. It is part of the stored format.
var dictionary = func() []byte {
	keys := strings.Fields(`service.name telemetry.sdk.language telemetry.sdk.name telemetry.sdk.version session.id user.id
		openinference.span.kind input.value input.mime_type output.value output.mime_type llm.model_name llm.invocation_parameters
		llm.token_count.prompt llm.token_count.completion llm.token_count.total llm.input_messages.0.message.role tool.name
		gen_ai.system gen_ai.system_instructions gen_ai.response.id gen_ai.response.model gen_ai.response.finish_reasons
		gen_ai.agent.name gen_ai.agent.id gen_ai.tool.name gen_ai.tool.call.id gen_ai.tool.call.arguments gen_ai.tool.call.result
		gen_ai.provider.name gen_ai.request.model gen_ai.input.messages gen_ai.output.messages gen_ai.usage.input_tokens
		gen_ai.usage.output_tokens gen_ai.conversation.id`)
	var all []byte
	for _, key := range keys { // as protobuf frames them
		all = append(append(append(all, '\n', byte(len(key))), key...), 0x12)
	}
	const operation = "\n\x15gen_ai.operation.name\x12"
	return append(all, operation+"\x0e\n\x0cinvoke_agentJ"+operation+"\x0e\n\x0cexecute_toolJ"+operation+"\x06\n\x04chatJ"+
		`","finish_reason":"stop"}]`+
		`]},{"role":"tool","parts":[{"type":"tool_call_response","id":"call_","response":"`+
		`[{"role":"assistant","parts":[{"type":"tool_call","id":"call_","name":"","arguments":"{\"`+
		`[{"role":"assistant","parts":[{"type":"text","content":"`+"\x00"+`"}]}]`+"\x00"+
		`]},{"role":"user","parts":[{"type":"text","content":"`...)
}()
