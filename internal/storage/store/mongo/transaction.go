package mongo

import (
	"context"
	"encoding/hex"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// A transaction whose process dies keeps its locks until MongoDB aborts it, by default after 60 to 90 seconds,
// and no client can ask for less. So a session that is in a transaction gives a sign of life every second, and a
// write that is held up kills the sessions that have fallen silent. That aborts their transactions, and takes no
// privilege beyond being the same user.
const (
	signEvery = time.Second
	silence   = 4 * time.Second
	// signPrefix sorts before every hex digit, so that no scan of keys meets a sign.
	signPrefix = "!"
)

// sign says when a session was last known to be in use, by the server's clock.
type sign struct {
	ID      string    `bson:"_id"`
	Session bson.Raw  `bson:"session"`
	At      time.Time `bson:"at"`
}

// session is kept for transactions alone, so that killing it when it is idle ends no read.
type session struct {
	*driver.Session
	signed time.Time
}

// idleSessions is a stack, so that few sessions need to give signs.
type idleSessions struct {
	mu  sync.Mutex
	all []*session
}

func (i *idleSessions) take() *session {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.all) == 0 {
		return nil
	}
	last := i.all[len(i.all)-1]
	i.all = i.all[:len(i.all)-1]
	return last
}

func (i *idleSessions) put(s *session) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.all = append(i.all, s)
}

func (s *session) signFilter() bson.M {
	return bson.M{"_id": signPrefix + hex.EncodeToString(s.ID()), "p": int32(0)}
}

// transact runs do in a transaction, and again for as long as it meets another.
func (e *Engine) transact(ctx context.Context, do func(inTransaction context.Context) error) error {
	s := e.idle.take()
	if s == nil {
		started, err := e.client.StartSession(options.Session().SetCausalConsistency(false))
		if err != nil {
			return err
		}
		s = &session{Session: started}
	}
	defer e.idle.put(s)
	filter, update := s.signFilter(), bson.M{"$set": bson.M{"session": s.ID()}, "$currentDate": bson.M{"at": true}}
	giveSign := func(ctx context.Context) error {
		now := time.Now()
		_, err := e.entries.UpdateOne(ctx, filter, update, options.UpdateOne().SetUpsert(true))
		if err == nil {
			s.signed = now
		}
		return err
	}
	if time.Since(s.signed) > signEvery {
		if err := giveSign(ctx); err != nil {
			return err
		}
	}
	defer repeat(ctx, giveSign)()
	_, err := s.WithTransaction(ctx, func(ctx context.Context) (any, error) { return nil, do(ctx) })
	return err
}

// repeat calls do every signEvery until stop is called. A call that fails is made up for by the next.
func repeat(ctx context.Context, do func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(signEvery); ; {
			select {
			case <-ticks:
				_ = do(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// killSilentSessions is done by one of the writes that are held up.
func (e *Engine) killSilentSessions(ctx context.Context) error {
	if !e.killing.TryLock() {
		return nil
	}
	defer e.killing.Unlock()
	silent := bson.M{
		"_id":   idsFrom(signPrefix),
		"p":     int32(0),
		"$expr": bson.M{"$lt": bson.A{"$at", bson.M{"$subtract": bson.A{"$$NOW", silence.Milliseconds()}}}},
	}
	return eachDocument(ctx, e.entries, silent, options.Find(), func(s sign) (bool, error) {
		err := e.client.Database("admin").RunCommand(ctx, bson.M{"killSessions": bson.A{s.Session}}).Err()
		if err == nil {
			_, err = e.entries.DeleteOne(ctx, bson.M{"_id": s.ID, "p": int32(0), "at": s.At})
		}
		return true, err
	})
}

// endSessions takes back their signs. One that stays is removed by the next write that is held up.
func (e *Engine) endSessions(ctx context.Context) {
	for s := e.idle.take(); s != nil; s = e.idle.take() {
		_, _ = e.entries.DeleteOne(ctx, s.signFilter())
		s.EndSession(ctx)
	}
}
