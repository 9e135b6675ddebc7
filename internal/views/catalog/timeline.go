package catalog

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Entries returns the entry filed at each ref, or nil where there is none.
func (c *Catalog) Entries(ctx context.Context, refs ...Ref) ([]*Entry, error) {
	keys := make([][]byte, len(refs))
	for i, ref := range refs {
		keys[i] = c.entryKey(ref)
	}
	return getAll(ctx, c, keys, func(i int, value []byte) (*Entry, error) { return decodeEntry(refs[i], value) })
}

// getAll decodes the value of each key that has one.
func getAll[T any](ctx context.Context, c *Catalog, keys [][]byte, decode func(int, []byte) (*T, error)) ([]*T, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	values, err := c.engine.Get(ctx, keys...)
	if err != nil {
		return nil, c.OnDamage.Check(ctx, err)
	}
	decoded := make([]*T, len(values))
	for i, value := range values {
		if value == nil {
			continue
		}
		if decoded[i], err = decode(i, value); err != nil {
			return nil, c.OnDamage.Check(ctx, err)
		}
	}
	return decoded, nil
}

func (c *Catalog) scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	return c.OnDamage.Check(ctx, c.engine.Scan(ctx, r, visit))
}

// Walk describes a pass over the timeline.
type Walk struct {
	// Window bounds the turns' start times.
	Window      Window
	NewestFirst bool
	// After, if set, is the last turn of an earlier pass over the same window.
	After *Ref
	// Expect is about how many turns will be visited, or 0 for all.
	Expect int
}

// Scan visits turns in order of their start, until visit returns false. visit may keep them.
func (c *Catalog) Scan(ctx context.Context, walk Walk, visit func(*Entry) bool) error {
	r := during(c.space.Key(store.TableTimeline), walk.Window)
	r.Reverse, r.Expect = walk.NewestFirst, walk.Expect
	if walk.After != nil && walk.NewestFirst {
		r.To = c.entryKey(*walk.After)
	} else if walk.After != nil {
		r.From = append(c.entryKey(*walk.After), 0)
	}
	return c.scan(ctx, r, func(key, value []byte) error {
		e, err := decodeEntry(refFrom(key), value)
		if err != nil {
			return err
		}
		return store.StopIf(!visit(e))
	})
}

// Oldest returns the turn that started first, or nil if there is none.
func (c *Catalog) Oldest(ctx context.Context) (oldest *Entry, err error) {
	err = c.Scan(ctx, Walk{Window: Always, Expect: 1}, func(e *Entry) bool {
		oldest = e
		return false
	})
	return oldest, err
}

// SessionRefs returns where a session's turns are filed, oldest first.
func (c *Catalog) SessionRefs(ctx context.Context, session string) (refs []Ref, err error) {
	err = c.scan(ctx, store.Range{Prefix: c.space.Key(store.TableSessionTurns, hashOf(session))}, func(key, _ []byte) error {
		refs = append(refs, refFrom(key))
		return nil
	})
	return refs, err
}

// SessionTurns returns a session's turns, oldest first.
func (c *Catalog) SessionTurns(ctx context.Context, session string) ([]Entry, error) {
	// A late span can refile a turn between the two reads.
	const tries = 5
	for try := 1; ; try++ {
		refs, err := c.SessionRefs(ctx, session)
		if err != nil {
			return nil, err
		}
		entries, err := c.Entries(ctx, refs...)
		if err != nil {
			return nil, err
		}
		if try < tries && slices.Contains(entries, nil) {
			continue
		}
		turns := make([]Entry, 0, len(entries))
		for _, e := range entries {
			if e != nil && e.Session == session {
				turns = append(turns, *e)
			}
		}
		return turns, nil
	}
}
