package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Retention says how long an instance keeps what arrives. A zero member sets no bound.
type Retention struct {
	// Turns counts from the arrival of a turn's latest record.
	Turns time.Duration `json:"turns,omitempty"`
	// Content counts from the arrival of each record.
	Content time.Duration `json:"content,omitempty"`
	// MaxBytes is the size past which the oldest turns go.
	MaxBytes int64 `json:"maxBytes,omitempty"`
}

// Validate names what is wrong with a retention.
func (r Retention) Validate() error {
	switch {
	case r.Turns < 0 || r.Content < 0 || r.MaxBytes < 0:
		return errors.New("a retention cannot be negative")
	case r.Turns > 0 && r.Content > r.Turns:
		return errors.New("content cannot be kept longer than its turns")
	}
	return nil
}

// Settings is what the packs cannot tell of an instance. Each that has held data has them.
type Settings struct {
	Instance  string     `json:"instance"`
	Retention *Retention `json:"retention,omitempty"`
}

// Put adds the settings to a batch.
func (s Settings) Put(batch *store.Batch) {
	batch.Put(store.SpaceOf(s.Instance).Key(store.TableSettings), marshal(s))
}

func decodeSettings(value []byte) (*Settings, error) {
	s := new(Settings)
	if err := json.Unmarshal(value, s); err != nil {
		return nil, fmt.Errorf("%w: an instance's settings: %w", store.ErrDamaged, err)
	}
	return s, nil
}

func (k *Keeper) settings(ctx context.Context) (*Settings, error) {
	value, err := store.GetOne(ctx, k.Engine, k.Space.Key(store.TableSettings))
	if value == nil {
		return nil, err
	}
	return decodeSettings(value)
}

func (k *Keeper) putSettings(s *State, batch *store.Batch) {
	Settings{k.Instance, s.Retention}.Put(batch)
}

// Instances returns the ids of the instances that have held data.
func Instances(ctx context.Context, engine store.Engine) (ids []string, err error) {
	err = engine.Scan(ctx, store.Range{Prefix: []byte{byte(store.TableSettings)}}, func(_, value []byte) error {
		s, err := decodeSettings(value)
		if err == nil {
			ids = append(ids, s.Instance)
		}
		return err
	})
	return ids, err
}

// SetRetention gives the instance a retention of its own.
func (k *Keeper) SetRetention(ctx context.Context, retention Retention) error {
	if err := retention.Validate(); err != nil {
		return err
	}
	return k.Update(ctx, func(s *State, batch *store.Batch) error {
		s.Retention = &retention
		k.putSettings(s, batch)
		return nil
	})
}

// Retention returns the instance's own retention, or else the default.
func (k *Keeper) Retention(s *State) Retention { return *cmp.Or(s.Retention, &k.Default) }

// Cutoff returns the time of arrival before which a period has run out, or 0 for no period.
func (k *Keeper) Cutoff(period time.Duration) int64 {
	if period == 0 {
		return 0
	}
	return k.Now() - period.Milliseconds()
}

// ContentCutoff returns the time of arrival before which content has expired.
func (k *Keeper) ContentCutoff(s *State) int64 { return k.Cutoff(k.Retention(s).Content) }
