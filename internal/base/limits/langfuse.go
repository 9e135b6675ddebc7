package limits

// Langfuse's API.
const (
	// MediaBytes bounds an uploaded file, which as base64 must fit in one OTLP request.
	MediaBytes = 32 << 20

	// TurnsOpened bounds the turns that one request reads to find observations, or traces by a name.
	TurnsOpened = 10_000

	// LangfusePage bounds a page of a list.
	LangfusePage = 1000
)
