package packs

import (
	"sync"

	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	storedBytes  = 64 << 20
	decodedBytes = 32 << 20
	// widenedBytes of decoded sections hold the histories of some 15,000 open chats.
	widenedBytes = 320 << 20
)

// Cache holds what all instances have read lately.
type Cache struct {
	stored  *lru.Cache[sectionKey, *content.Pack]
	decoded *lru.Cache[sectionKey, section]

	mu sync.Mutex
	// passes counts those that have widened it.
	passes int
}

type sectionKey struct {
	space store.Space
	at    content.Location
	// section is a page's number, or one of the constants.
	section int32
}

const (
	recipesSection = -1 - iota
	recordsSection
)

type section struct {
	recipes *content.Recipes
	records *content.Records
	page    *content.Page
}

// NewCache returns an empty one.
func NewCache() *Cache {
	return &Cache{stored: lru.New[sectionKey, *content.Pack](storedBytes), decoded: lru.New[sectionKey, section](decodedBytes)}
}

// Widen lends the cache more memory for a pass that loads all of a raw volume's records. Each copies from the
// earlier blocks of its conversation, which would otherwise be decoded again for every one.
func (c *Cache) Widen() (done func()) {
	c.addPasses(1)
	return func() { c.addPasses(-1) }
}

func (c *Cache) addPasses(more int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.passes += more; c.passes > 0 {
		c.decoded.Resize(widenedBytes)
	} else {
		c.decoded.Resize(decodedBytes)
	}
}
