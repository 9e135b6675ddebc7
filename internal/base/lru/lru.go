// Package lru is a cache bounded by the total size of its values.
package lru

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache drops what was used longest ago. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu           sync.Mutex
	entries      *simplelru.LRU[K, sized[V]]
	size, budget int
}

type sized[V any] struct {
	value V
	size  int
}

// New returns a cache whose sizes add up to at most budget, but for its newest value.
func New[K comparable, V any](budget int) *Cache[K, V] {
	c := &Cache[K, V]{budget: budget}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, gone sized[V]) { c.size -= gone.size }) // fails only on a count below 1
	return c
}

// Get returns a key's value.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries.Get(key)
	return entry.value, ok
}

// Put sets a key's value.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, sized[V]{value, size})
	c.size += size
	c.fit()
}

// Resize sets the budget.
func (c *Cache[K, V]) Resize(budget int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budget = budget
	c.fit()
}

func (c *Cache[K, V]) fit() {
	for c.size > c.budget && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

// Remove forgets a key.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

// RemoveIf forgets the keys that match. It looks at every key.
func (c *Cache[K, V]) RemoveIf(matches func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.entries.Keys() {
		if matches(key) {
			c.entries.Remove(key)
		}
	}
}
