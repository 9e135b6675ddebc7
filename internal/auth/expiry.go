package auth

import (
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// useNotedEvery keeps a busy key from costing a write for each request.
const useNotedEvery = time.Minute

// ExpiryIn returns the time that lies a period ahead, such as 90d, or no time for no period.
func ExpiryIn(period string) (time.Time, error) {
	length, err := units.Limit(period, units.ParsePeriod)
	if err != nil {
		return time.Time{}, fmt.Errorf("the key's life is %w: it %w", ErrInvalid, err)
	}
	if length == 0 {
		return time.Time{}, nil
	}
	return time.Now().Add(length).UTC(), nil
}

// Expired reports whether the key has stopped working by a time.
func (k Key) Expired(now time.Time) bool { return !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt) }

func (k *Keyring) noteUse(ref records.Ref[Key], key *Key) {
	if k.now().Sub(key.LastUsedAt) < useNotedEvery {
		return
	}
	// A store that cannot be written must still let its keys read.
	_ = k.db.Update(func(tx *records.Tx) error {
		key, err := ref.Get(tx)
		if err == nil {
			key.LastUsedAt = k.now().UTC()
			ref.Put(tx, key)
		}
		return err
	}, ref)
}
