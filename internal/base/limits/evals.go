package limits

// Data sets, evaluators and experiments.
const (
	// DatasetItems bounds a data set, counting the items that only old versions have. A run holds them all in memory.
	DatasetItems = 100_000

	// DatasetFileBytes bounds a file of items, which is read whole before any is stored.
	DatasetFileBytes = 128 << 20

	// ItemBytes bounds an item, with room for a phone's photo in base64.
	ItemBytes = 8 << 20

	// ItemAnswerBytes bounds an answer to one: about 250,000 tokens.
	ItemAnswerBytes = 1 << 20

	// CheckBytes bounds a check's text, pattern, schema or rubric.
	CheckBytes = 64 << 10

	// Evaluators bounds those of an instance, and the checks of an experiment.
	Evaluators = 50

	// ExperimentRepeats bounds how often an experiment runs each item.
	ExperimentRepeats = 100

	// ExperimentTries bounds an experiment's items times its repeats. A report holds all their figures in memory.
	ExperimentTries = 200_000
	// ListedTries bounds the turns that a list of experiments reads, for the totals of runs that clients made.
	ListedTries = 20_000

	// ExperimentConcurrency bounds the items that an experiment runs at once.
	ExperimentConcurrency = 256
)
