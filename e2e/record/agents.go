package main

// agent is a program that plays the script. Its other members say what its library leaves unsaid.
type agent struct {
	file string
	// note says that in words, for the case.
	note string
	// sends changes a reply's counts to those that the library sends.
	sends                     func(*served)
	noFirstToken, noRetrieval bool
	// noRefusedPrompt says that it keeps the prompt only of a call that was answered.
	noRefusedPrompt bool
	// noErrors says that it marks no span as failed, and ownInstructions that it adds to the agent's.
	noErrors, ownInstructions bool
	// garbled says that its messages are too lossy to give the script's conversation. The case then needs a
	// transcript in testdata/conversations.
	garbled bool
}

const noHourNote = "It does not say how long a cache write is kept."

func noHour(s *served) { s.hour = 0 }

var agents = []agent{
	{file: "python/anthropic_by_openinference.py", noFirstToken: true},
	{file: "python/anthropic_by_openllmetry.py", noFirstToken: true, note: noHourNote + " It adds an output token to a streamed call.",
		sends: func(s *served) {
			if noHour(s); s.streamed {
				s.tokens.Output++
			}
		}},
	{file: "python/langchain_and_client.py", note: "Each call is in two traces."},
	{file: "python/langchain_by_langfuse.py"},
	{file: "python/langchain_by_langsmith.py", noFirstToken: true},
	{file: "python/langchain_by_mlflow.py"},
	{file: "python/langchain_by_openinference.py", noFirstToken: true},
	{file: "python/langchain_by_openllmetry.py", noFirstToken: true},
	{file: "python/litellm_by_otel.py", noFirstToken: true, note: "It does not say how long a streamed call's cache write is kept.",
		sends: func(s *served) {
			if s.streamed {
				noHour(s)
			}
		}},
	{file: "python/llamaindex_by_openinference.py"},
	{file: "python/openai_agents_by_logfire.py", noFirstToken: true, noRefusedPrompt: true, note: "A call that failed has no prompt."},
	{file: "python/openai_agents_by_openinference.py", noFirstToken: true, noRefusedPrompt: true, note: "A call that failed has no prompt."},
	{file: "python/openai_by_langfuse.py"},
	{file: "python/openai_by_openinference.py"},
	{file: "python/pydantic_ai_on_anthropic.py", noFirstToken: true, note: noHourNote, sends: noHour},

	{file: "node/adk_on_gemini.mjs", noFirstToken: true, noRefusedPrompt: true, noErrors: true, ownInstructions: true,
		note: "A call or a tool that failed has neither attributes nor an error."},
	{file: "node/langchain_by_openinference.mjs", note: "Each call is in two traces."},
	{file: "node/langchain_by_openllmetry.mjs", noRetrieval: true, garbled: true,
		note: "It names tools by their class, and has no tool calls of a reply, no usage of a streamed one, and no span for a retriever."},
	{file: "node/vercel_on_anthropic.mjs", note: noHourNote, sends: noHour},
}
