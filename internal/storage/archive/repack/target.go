package repack

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/addresses"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

const (
	// packBytes is the size of a repacked pack before compression. A larger one compresses better, but a read
	// that misses the cache decompresses all of it.
	packBytes = 320 << 10
	// idleTurn is how long after its latest record a turn's running facts are dropped with its move.
	idleTurn = 10 * time.Minute
)

// target is a volume being written.
type target struct {
	addresses *content.Addresses
	encoder   *content.Encoder
	outliner  content.Outliner
	buffer    []byte
	moves     []move
	// plainBytes is its size so far, and oldest when its first session was left.
	plainBytes int
	oldest     int64
	// mayBeListed says that a write which publishes it has been tried.
	mayBeListed bool

	// packing compresses, indexes and writes packs beside the copy.
	packing  errgroup.Group
	mu       sync.Mutex
	volume   state.Volume
	postings wordindex.Postings
	out      store.Loader
}

// move is where a turn's records now are.
type move struct {
	from *turn
	to   []content.Location
	lost bool
}

func (j *job) copyAll(ctx context.Context, sessions []*session) error {
	expiredBefore := j.Keeper.ContentCutoff(j.began)
	for done := 0; done < len(sessions); {
		some := j.together(sessions[done:])
		var turns []*turn
		for _, s := range some {
			turns = append(turns, s.turns...)
		}
		x, err := j.readExcerpt(ctx, turns, expiredBefore)
		if err != nil {
			return err
		}
		oldest := some[0].last
		x.orderByLikeness(some)
		for _, s := range some {
			if err := j.makeRoom(ctx, oldest, expiredBefore); err != nil {
				return err
			}
			if err := j.copySession(ctx, x, s, expiredBefore); err != nil {
				return err
			}
			done++
			j.Progress.Tell(done, len(sessions))
		}
	}
	return j.finishTarget(ctx)
}

// together returns the first sessions: as many as fit in an excerpt and are of one age, and at least one.
func (j *job) together(sessions []*session) []*session {
	var plain, inExcerpt int
	for i, s := range sessions {
		for _, t := range s.turns {
			morePlain, more := j.sizeOf(t)
			plain, inExcerpt = plain+morePlain, inExcerpt+more
		}
		if i > 0 && (inExcerpt >= excerptBytes || j.isLargeShare(plain) || !j.ofOneAge(sessions[0].last, s.last)) {
			return sessions[:i]
		}
	}
	return sessions
}

// ofOneAge keeps ages apart under a retention, since a volume gives its space back only when most of it has expired.
func (j *job) ofOneAge(earlier, later int64) bool {
	retention := j.Keeper.Retention(j.began)
	period := cmp.Or(retention.Content, retention.Turns)
	return period == 0 || later-earlier < period.Milliseconds()/4
}

// isLargeShare does the same under a cap on size. Compression takes such a volume to about an eighth of the cap.
func (j *job) isLargeShare(plainBytes int) bool {
	maxBytes := j.Keeper.Retention(j.began).MaxBytes
	return maxBytes > 0 && int64(plainBytes) > maxBytes/2
}

// copySession reads more into the excerpt if the session is too long for one.
func (j *job) copySession(ctx context.Context, x *excerpt, s *session, expiredBefore int64) error {
	j.target.encoder.StartGroup()
	for i, t := range s.turns {
		if x.turns[t] == nil {
			*x = excerpt{} // or two would be in memory
			more, err := j.readExcerpt(ctx, s.turns[i:], expiredBefore)
			if err != nil {
				return err
			}
			*x = *more
		}
		if err := j.copyTurn(ctx, x, x.turns[t]); err != nil {
			return err
		}
	}
	return j.finishPack(ctx, packBytes)
}

// makeRoom starts another volume if this one is full, or too old for sessions that were left at that time.
func (j *job) makeRoom(ctx context.Context, left, expiredBefore int64) error {
	if t := j.target; t != nil {
		if t.plainBytes < 2*j.VolumeBytes && j.ofOneAge(t.oldest, left) && !j.isLargeShare(t.plainBytes) {
			return nil
		}
		if err := j.finishTarget(ctx); err != nil {
			return err
		}
	}
	secret := content.Secret(j.began.Secret)
	t := &target{
		volume:    state.Volume{ID: content.NewVolumeID(j.Keeper.Now()), Effort: j.Effort, StrippedBefore: expiredBefore},
		addresses: content.NewAddresses(content.RecentAddresses / 2), outliner: content.Outliner{IsSearchable: dialect.IsSearchable, Secret: secret},
		oldest: left, out: store.Loader{To: j.Keeper.Engine},
	}
	t.encoder, j.target = content.NewEncoder(t.volume.ID, 0, content.Coarse, secret, t.addresses), t
	if t.packing.SetLimit(1); j.Effort == content.Utmost { // nothing else needs the processor
		t.packing.SetLimit(2)
	}
	return j.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		s.Garbage = append(s.Garbage, state.Volume{ID: t.volume.ID, Retired: state.Retirement{Erasures: j.began.Erasures}})
		return nil
	})
}

func (j *job) copyTurn(ctx context.Context, x *excerpt, source *excerptedTurn) error {
	t, moved := j.target, move{from: source.turn, lost: source.lost}
	for _, stored := range packs.InOrder(packs.LatestCopies(source.records)) {
		loaded, _, err := stored.Build(x.skeletons[stored], t.buffer, x)
		if packs.IsLost(err) {
			moved.lost = true
			continue
		} else if err != nil {
			return err
		}
		if at := t.encoder.Next(); len(moved.to) == 0 || moved.to[len(moved.to)-1] != at {
			moved.to = append(moved.to, at)
		}
		t.outliner.Reset()
		t.encoder.Add(stored.Header, loaded, t.outliner.Outline(loaded))
		t.buffer = loaded.Raw
		if err := j.finishPack(ctx, 2*packBytes); err != nil {
			return err
		}
	}
	t.moves = append(t.moves, moved)
	return nil
}

// finishPack writes the pack being built, if it has at least that many bytes.
func (j *job) finishPack(ctx context.Context, atLeast int) error {
	t := j.target
	if t.encoder.PackBytes() < atLeast {
		return nil
	}
	t.plainBytes += t.encoder.PackBytes()
	at := t.encoder.Next()
	plain := t.encoder.Finish()
	t.packing.Go(func() error {
		stored := plain.Compress(content.Making{Effort: j.Effort})
		pack := plain.Open(at.Volume, at.Pack, len(stored))
		block, err := packs.Decode(pack, at)
		if err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.volume.Packs, t.volume.Bytes = t.volume.Packs+1, t.volume.Bytes+int64(len(stored))
		t.volume.AddBlock(block.Records)
		t.postings.AddBlock(block)
		return t.out.Add(ctx, j.Directory.Shelf.Key(at.Volume, at.Pack), stored)
	})
	return cmp.Or(ctx.Err(), j.Pause(ctx))
}

func (j *job) finishTarget(ctx context.Context) error {
	t := j.target
	if t == nil {
		return nil
	}
	if err := cmp.Or(j.finishPack(ctx, 1), t.packing.Wait()); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{j.publish, j.moveTurns, j.saveAddresses} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	j.target = nil
	return nil
}

// publish lists the new volume. It and the sources are unsettled until every turn has moved.
func (j *job) publish(ctx context.Context) error {
	t := j.target
	for _, m := range t.moves {
		t.volume.Locations += len(m.to)
	}
	t.volume.Unsettled = true
	err := cmp.Or(t.out.Add(ctx, j.Directory.Shelf.Key(t.volume.ID, t.volume.Packs), packs.SealMark), t.out.Flush(ctx))
	if err = cmp.Or(err, j.Index.WriteShards(ctx, &t.volume, t.postings.Shards())); err != nil {
		return err
	}
	err = j.Lease.Update(ctx, func(s *state.State, batch *store.Batch) error {
		t.mayBeListed = true
		s.Garbage = slices.DeleteFunc(s.Garbage, func(v state.Volume) bool { return v.ID == t.volume.ID })
		s.AddDead(t.volume.ID, t.volume.Locations)
		err := j.Keeper.EditSealed(ctx, s, batch, func(v *state.Volume) bool {
			changed := !v.Unsettled && j.Sources.Find(v.ID) != nil
			v.Unsettled = true
			return changed
		})
		j.Keeper.PutSealed(s, batch, t.volume)
		return err
	})
	t.mayBeListed = t.mayBeListed && !errors.Is(err, state.ErrLeaseHeld)
	return err
}

func (j *job) moveTurns(ctx context.Context) error {
	t := j.target
	slices.SortFunc(t.moves, func(a, b move) int { return directory.CompareIDs(a.from.ID, b.from.ID) })
	var hurt, gone []otlp.TraceID
	err := state.InPortions(ctx, j.Lease.Update, t.moves, filing.Portion, func(s *state.State, batch *store.Batch, moves []move, last bool) error {
		ids := make([]otlp.TraceID, len(moves))
		for i, m := range moves {
			ids[i] = m.from.ID
		}
		volumes, err := j.Keeper.Volumes(ctx, s)
		if err != nil {
			return err
		}
		live := volumes.Live()
		listings, err := j.Directory.Get(ctx, ids...)
		for i, l := range listings {
			switch m := moves[i]; {
			case l == nil || l.First > m.from.newest: // removed since it was copied, and perhaps begun again
				if s.Expired[t.volume.ID] = true; s.Erasures != j.began.Erasures {
					s.MarkErased(t.volume.ID, j.Keeper.Now())
				}
			case len(m.to) == 0 && len(l.Locations) <= len(m.from.locations):
				gone = append(gone, l.ID)
			default:
				if j.move(s, batch, l, m, live); m.lost {
					hurt = append(hurt, l.ID)
				}
			}
		}
		if t.volume.Unsettled = false; last {
			j.Keeper.PutSealed(s, batch, t.volume)
		}
		return err
	})
	if err != nil {
		return err
	}
	return cmp.Or(j.Expire(ctx, gone, math.MaxInt64), j.Refresh(ctx, hurt, func(*directory.Listing) bool { return true }))
}

func (j *job) move(s *state.State, batch *store.Batch, l *directory.Listing, m move, live state.Volumes) {
	target := j.target.volume.ID
	if l.Window != nil && (m.from.window == nil || *l.Window != *m.from.window) {
		s.MarkErased(target, j.Keeper.Now()) // it has copies of another turn's events, which no erasure would find
	}
	l.Drop(s, m.from.listing().Has)
	l.Leftovers = slices.DeleteFunc(l.Leftovers, func(id content.VolumeID) bool {
		return j.Sources.Find(id) != nil || live.Find(id) == nil
	})
	for _, at := range m.to {
		l.Add(at)
	}
	if s.AddDead(target, -len(m.to)); j.Effort == content.Utmost || l.Newest < j.Keeper.Cutoff(idleTurn) {
		j.Directory.DropRunning(batch, l)
	}
	j.Directory.Put(batch, l)
}

// saveAddresses keeps where each conversation left off, and where each document is, for whenever they come again.
func (j *job) saveAddresses(ctx context.Context) error {
	const shortestHistory, shortestDocument = 1 << 10, 4 << 10
	var last content.BodyID
	known := slices.DeleteFunc(j.target.addresses.TakeUnsaved(true, func(content.BodyID) bool { return true }), func(k content.Known) bool {
		if !k.Source.Tip {
			return k.Bytes < shortestDocument
		}
		second := k.Source.Body == last
		last = k.Source.Body
		return second || k.Bytes < shortestHistory
	})
	return addresses.Table{Keeper: j.Keeper}.SaveRepacked(ctx, j.target.volume.ID, known)
}
