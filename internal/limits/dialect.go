package limits

const (
	// IDLength bounds a session, thread, agent or user id, in characters, as the Lens schema does.
	// A longer one is cut, and ends in a digest of the whole.
	IDLength = 256

	// TextLength bounds a span's name and a preview, in characters, as the Lens schema does.
	TextLength = 512

	// Candidates bounds the documents listed for one retrieval, as in Iris. The true count is kept.
	Candidates = 100

	// NamesPerTurn bounds the models, tools, sources and scores that a turn's summary tells apart,
	// since each costs index keys in one atomic write. The rest of the first three are summed as "(other)".
	NamesPerTurn = 200

	// MessageDepth bounds the wrappers that are searched for messages in a JSON body. Each level is
	// a pass over the body; a body nested deeper is shown as text.
	MessageDepth = 8

	// CallTokens and CallUSD bound what one span can report. More is taken for a fault and left out,
	// which also keeps sums from overflowing.
	CallTokens = 1 << 40
	CallUSD    = 100_000
)
