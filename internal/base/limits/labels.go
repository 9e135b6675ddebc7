package limits

// Labels and stats.
const (
	// LabelBytes bounds a label's key and its value. Filters still find longer ones, by opening the turn's spans.
	LabelBytes = 200

	// ValuesPerLabel and LabelsPerTurn bound what the columns keep of one turn, whose spans may each have ids of
	// their own. Filters open the spans of a turn past them.
	ValuesPerLabel = 32
	LabelsPerTurn  = 512

	// MetadataBytes bounds the JSON that is read for labels at ingest, and MetadataDepth its nesting.
	MetadataBytes = 16 << 10
	MetadataDepth = 3

	// LabelGroups bounds the groups of one label in stats, since each turn may have a value of its own.
	LabelGroups = 10_000

	// GroupPairs bounds the pairs of two groupings' values that turns have, each of which needs a counter.
	GroupPairs = 4_000_000

	// MetricGroups bounds the agents, and the pairs of agent and model, that have Prometheus series. MetricScores
	// bounds an agent's scores.
	MetricGroups = 100
	MetricScores = 10

	// Groupings bounds those of one request, each of which is a pass over its turns.
	Groupings = 16
)
