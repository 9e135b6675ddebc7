// Package offline holds the backends that need no config, network or model. Each abstains from what it
// cannot do well.
package offline

import (
	"time"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
)

// Type is the type of these backends.
const Type = "builtin"

// Backends returns the offline backends. Search covers folder, and declines if that is empty.
func Backends(folder string) []*backend.Backend {
	// Extraction by form is exact. The others are rougher than a model, which balanced and best then prefer.
	return []*backend.Backend{
		builtin(intent.Summarize, 0.3, summarizer{}),
		builtin(intent.Extract, 0.95, extractor{}),
		builtin(intent.Classify, 0.3, classifier{}),
		builtin(intent.Search, 0.7, &searcher{folder: folder}),
	}
}

func builtin(capability string, quality float64, caller backend.Caller) *backend.Backend {
	return backend.New(backend.Info{
		ID: Type + "-" + capability, Type: Type, Private: true, Capabilities: []string{capability}, Quality: quality, Timeout: time.Minute,
	}, caller)
}
