package dialect

// Terms is what a call's price depends on, besides its model, provider, time and tokens.
type Terms struct {
	// RequestedModel is the model that was asked for, if the reply named another.
	RequestedModel string
	// Tier is the provider's service tier in lower case, such as "flex", "priority", "fast" or "batch".
	// It is empty for the standard one, whatever the provider calls that.
	Tier string
	// Host is the server that was called, in lower case and without a port. It tells the provider
	// where a client of one provider calls another.
	Host string
	// Region is where the call was served, if the provider says so: a cloud's region, or Anthropic's
	// inference_geo.
	Region string
}

// Extras counts what a provider bills at a rate of its own.
type Extras struct {
	// CacheWrite1h is the part of Tokens.CacheWrite that is kept for an hour.
	CacheWrite1h int32
	// InputAudio and InputImage are parts of Tokens.Input, cached or not.
	InputAudio, InputImage int32
	// CacheReadAudio is the part of Tokens.CacheRead that is also in InputAudio.
	CacheReadAudio int32
	// OutputAudio and OutputImage are parts of Tokens.Output.
	OutputAudio, OutputImage int32
	// WebSearches and FileSearches count the searches that the provider ran, each for a fee.
	WebSearches, FileSearches int32
}

// Counts lists the members, in the order that they are stored.
func (x *Extras) Counts() [8]*int32 {
	return [...]*int32{&x.CacheWrite1h, &x.InputAudio, &x.InputImage, &x.CacheReadAudio, &x.OutputAudio, &x.OutputImage, &x.WebSearches, &x.FileSearches}
}
