// Package query answers every question about stored turns, and changes nothing. The HTTP API, the MCP server and the web
// UI are thin doors over it.
package query

import (
	"time"

	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

// Sources is what queries read.
type Sources struct {
	Archive *archive.Archive
	Prices  *price.Table
	// Aliases returns an id and the forms that masking stores it in.
	Aliases func(id string) []string
	Scores  *scores.Keeper
}

// The sizes of the caches, which all instances share.
const (
	turnCacheBytes       = 32 << 20
	previewCacheBytes    = 8 << 20
	transcriptCacheBytes = 24 << 20
	rankedSessionsKept   = 200_000
)

// Service answers for every instance of a store. It is safe for concurrent use.
type Service struct {
	store       Sources
	now         func() time.Time
	turns       *lru.Cache[turnKey, *assembled]
	previews    *lru.Cache[turnKey, *previews]
	transcripts *lru.Cache[turnKey, transcribed]
	// rankings is under the cursor of a list, without its place.
	rankings *lru.Cache[cursor, ranking]
}

// turnKey names a turn in a cache. What is cached under it holds the version that it was made from.
type turnKey struct {
	instance string
	id       otlp.TraceID
}

// New returns the service of a store.
func New(store Sources) *Service {
	return &Service{
		store:       store,
		now:         time.Now,
		turns:       lru.New[turnKey, *assembled](turnCacheBytes),
		previews:    lru.New[turnKey, *previews](previewCacheBytes),
		transcripts: lru.New[turnKey, transcribed](transcriptCacheBytes),
		rankings:    lru.New[cursor, ranking](rankedSessionsKept),
	}
}

// Instance answers for one instance.
type Instance struct {
	service *Service
	id      string
	archive *archive.Instance
}

// Instance returns the queries of one instance. It is cheap, and checks neither that the instance
// exists nor that the caller may read it.
func (s *Service) Instance(id string) *Instance {
	return &Instance{s, id, s.store.Archive.Instance(id)}
}

func (in *Instance) now() time.Time { return in.service.now() }
