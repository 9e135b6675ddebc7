package limits

const (
	// Alerts bounds those of one instance.
	Alerts = 1000
	// Destinations bounds the places that one instance's alerts are sent to.
	Destinations = 50
	// AlertNameChars bounds the name of an alert or a destination.
	AlertNameChars = 100
	// AlertGroups is how many groups an alert watches: those with the most turns.
	AlertGroups = 100_000
	// FiringGroups is how many groups of one alert fire at a time. The worst go first.
	FiringGroups = 50
	// BacktestChecks bounds a backtest, which looks less far back if its window is short.
	BacktestChecks = 10_000
)
