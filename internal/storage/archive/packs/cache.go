package packs

import (
	"sync"

	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	storedBytes  = 64 << 20
	recipesBytes = 32 << 20
	decodedBytes = 24 << 20
	// Widened, the last two hold the histories of some 15,000 open chats.
	widenedRecipes, widenedDecoded = 64 << 20, 256 << 20
)

// Cache holds what all instances have read lately.
type Cache struct {
	stored *lru.Cache[sectionKey, *content.Pack]
	// recipes are apart, as a read needs those of every block that a history has grown through.
	recipes, decoded *lru.Cache[sectionKey, section]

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
	return &Cache{
		stored:  lru.New[sectionKey, *content.Pack](storedBytes),
		recipes: lru.New[sectionKey, section](recipesBytes), decoded: lru.New[sectionKey, section](decodedBytes),
	}
}

func (c *Cache) holding(number int32) *lru.Cache[sectionKey, section] {
	if number == recipesSection {
		return c.recipes
	}
	return c.decoded
}

const sectionOverhead = 400

func (c *Cache) put(key sectionKey, decoded section, size int) {
	c.holding(key.section).Put(key, decoded, size+sectionOverhead)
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
		c.recipes.Resize(widenedRecipes)
		c.decoded.Resize(widenedDecoded)
	} else {
		c.recipes.Resize(recipesBytes)
		c.decoded.Resize(decodedBytes)
	}
}
