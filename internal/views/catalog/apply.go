package catalog

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Change files a new turn (Old is nil), replaces one, or removes one (New is nil).
type Change struct {
	Old *Ref
	New *Entry
	// Purge says that the turn has lost its content, so that nothing of the old entry may stay on disk.
	Purge bool
}

// revision is a change whose old entry has been read.
type revision struct {
	old, next *Entry
}

// Apply adds to batch the writes that make the changes, of which each turn has at most one. Nothing
// else may change the catalog until the batch is written or given up.
func (c *Catalog) Apply(ctx context.Context, changes []Change, batch *store.Batch) error {
	revisions, err := c.revisions(ctx, changes)
	if err != nil {
		return err
	}
	for _, r := range revisions {
		c.refile(r, batch)
	}
	return c.updateSessions(ctx, revisions, batch)
}

func (c *Catalog) revisions(ctx context.Context, changes []Change) ([]revision, error) {
	var refs []Ref
	for _, change := range changes {
		if change.Old != nil {
			refs = append(refs, *change.Old)
		}
	}
	olds, err := c.Entries(ctx, refs...)
	if err != nil {
		return nil, err
	}
	revisions := make([]revision, len(changes))
	for i, change := range changes {
		revisions[i].next = change.New
		if change.Old != nil {
			revisions[i].old, olds = olds[0], olds[1:]
		}
	}
	return revisions, nil
}

// refile writes the keys that belong to one turn.
func (c *Catalog) refile(r revision, batch *store.Batch) {
	samePlace := r.old != nil && r.next != nil && r.old.Start == r.next.Start
	sameMember := samePlace && r.old.Session == r.next.Session
	if r.old != nil && !samePlace {
		batch.Delete(c.entryKey(r.old.Ref()))
	}
	if r.old != nil && !sameMember {
		batch.Delete(c.memberKey(r.old.Session, r.old.Ref()))
	}
	if r.next != nil {
		batch.Put(c.entryKey(r.next.Ref()), encodeEntry(r.next))
	}
	if r.next != nil && !sameMember {
		batch.Put(c.memberKey(r.next.Session, r.next.Ref()), nil)
	}
}

// bySession groups revisions by the session that they change. A turn that moves leaves one session
// and joins another.
func bySession(revisions []revision) (ids []string, grouped map[string][]revision) {
	grouped = map[string][]revision{}
	add := func(id string, r revision) {
		if grouped[id] == nil {
			ids = append(ids, id)
		}
		grouped[id] = append(grouped[id], r)
	}
	for _, r := range revisions {
		if r.old != nil && r.next != nil && r.old.Session == r.next.Session {
			add(r.next.Session, r)
			continue
		}
		if r.old != nil {
			add(r.old.Session, revision{old: r.old})
		}
		if r.next != nil {
			add(r.next.Session, revision{next: r.next})
		}
	}
	return ids, grouped
}

func (c *Catalog) updateSessions(ctx context.Context, revisions []revision, batch *store.Batch) error {
	ids, grouped := bySession(revisions)
	names := make([][]byte, len(ids))
	for i, id := range ids {
		names[i] = nameOf(id)
	}
	sessions, err := c.sessionsNamed(ctx, names)
	if err != nil {
		return err
	}
	agents := map[string]int{}
	for i, before := range sessions {
		if before == nil {
			before = &Session{ID: ids[i]}
		}
		after, err := c.revise(ctx, before, grouped[ids[i]])
		if err != nil {
			return err
		}
		c.relist(names[i], before, after, batch)
		c.refileUsers(names[i], before, after, batch)
		for _, agent := range before.liveAgents() {
			agents[agent.ID]--
		}
		for _, agent := range after.liveAgents() {
			agents[agent.ID]++
		}
		if key := c.space.Key(store.TableSessions, names[i]); after.Turns() == 0 {
			batch.Delete(key)
		} else {
			batch.Put(key, encodeSession(after))
		}
	}
	return c.updateAgents(ctx, agents, batch)
}

// revise returns a session as the revisions leave it. It reads its other turns only if it shrinks.
func (c *Catalog) revise(ctx context.Context, before *Session, revisions []revision) (*Session, error) {
	after := *before
	after.Agents, after.Users = slices.Clone(before.Agents), slices.Clone(before.Users)
	exact := true
	for _, r := range revisions {
		if r.old != nil && !after.remove(r.old, r.next) {
			exact = false
		}
		if r.next != nil {
			after.add(r.next)
		}
	}
	if exact || after.Turns() == 0 {
		return &after, nil
	}
	turns, err := c.SessionTurns(ctx, before.ID)
	if err != nil {
		return nil, err
	}
	replaced := map[otlp.TraceID]bool{}
	for _, r := range revisions {
		if r.old != nil {
			replaced[r.old.ID] = true
		}
	}
	turns = slices.DeleteFunc(turns, func(e Entry) bool { return replaced[e.ID] })
	for _, r := range revisions {
		if r.next != nil {
			turns = append(turns, *r.next)
		}
	}
	return SessionOf(before.ID, turns), nil
}

// relist moves a session to its place in each list that it is on.
func (c *Catalog) relist(name []byte, before, after *Session, batch *store.Batch) {
	was, is := listsOf(before), listsOf(after)
	moved := before.LastSeen != after.LastSeen
	for _, list := range was {
		if moved || !slices.Contains(is, list) {
			batch.Delete(c.listKey(list, before.LastSeen, name))
		}
	}
	for _, list := range is {
		if moved || before.Outcomes() != after.Outcomes() || !slices.Contains(was, list) {
			batch.Put(c.listKey(list, after.LastSeen, name), []byte{byte(after.Outcomes())})
		}
	}
}

func (c *Catalog) refileUsers(name []byte, before, after *Session, batch *store.Batch) {
	if slices.EqualFunc(before.Users, after.Users, func(a, b Member) bool { return a.ID == b.ID }) {
		return
	}
	was, is := foldedUsers(before), foldedUsers(after)
	for user := range was {
		if !is[user] {
			batch.Delete(c.space.Key(store.TableUsers, hashOf(user), name))
		}
	}
	for user := range is {
		if !was[user] {
			batch.Put(c.space.Key(store.TableUsers, hashOf(user), name), nil)
		}
	}
}

func foldedUsers(s *Session) map[string]bool {
	users := make(map[string]bool, len(s.Users))
	for _, user := range s.Users {
		users[Fold(user.ID)] = true
	}
	return users
}

// updateAgents changes each agent's count of sessions.
func (c *Catalog) updateAgents(ctx context.Context, gained map[string]int, batch *store.Batch) error {
	var ids []string
	var keys [][]byte
	for id, sessions := range gained {
		if sessions != 0 {
			ids, keys = append(ids, id), append(keys, c.space.Key(store.TableAgents, nameOf(id)))
		}
	}
	agents, err := getAll(ctx, c, keys, func(_ int, value []byte) (*agent, error) { return decodeAgent(value) })
	if err != nil {
		return err
	}
	for i, id := range ids {
		sessions := gained[id]
		if agents[i] != nil {
			sessions += agents[i].sessions
		}
		if sessions <= 0 {
			batch.Delete(keys[i])
			continue
		}
		var w writer
		w.count(sessions)
		w.text(id)
		batch.Put(keys[i], w)
	}
	return nil
}
