package limits

// Managed prompts and the playground.
const (
	// Prompts' names, labels and tags are bounded no lower than Langfuse's, in characters.
	PromptNameChars  = 255
	PromptLabelChars = 64

	// PromptBytes bounds a version's template with its settings, also once the prompts that it includes are put in.
	PromptBytes = 4 << 20

	// PromptRequestBytes leaves room for the escapes of JSON.
	PromptRequestBytes = 4 * PromptBytes

	// PromptNoteBytes bounds a version's commit message, and the name of its author.
	PromptNoteBytes = 4 << 10

	// PromptVersions bounds the versions of one prompt, and PromptLabels its labels and its tags. They are listed
	// in the record that every fetch reads, as are its latest PromptMoves moves of a label.
	PromptVersions = 10_000
	PromptLabels   = 500
	PromptMoves    = 200

	// PromptInclusions bounds the other prompts that a version includes, at any depth. Each is a read.
	PromptInclusions = 200
)
