package auth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// OwnerKeyID is the KeyID of the owner.
const OwnerKeyID = "owner"

// cacheFor is how long another process may go on accepting a revoked key.
const cacheFor = 2 * time.Second

var (
	// keys is under the digest of each key's secret.
	keys = records.Declare(records.Type[Key]{Name: "key", Table: store.TableAuth, Tag: "k"})
	salt = records.Declare(records.Type[[]byte]{Name: "salt", Table: store.TableAuth, Tag: "p", Codec: &records.Codec[[]byte]{
		Encode: func(value *[]byte) []byte { return *value },
		Decode: func(value []byte) (*[]byte, error) { return new(bytes.Clone(value)), nil },
	}}).At(records.WholeStore, "")
)

// digest stands for a secret. Secrets are random, so a fast hash is enough.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

func (d digest) id() string { return string(d[:]) }

// NewSecret returns a new random key.
func NewSecret() string { return "lens_" + strings.ToLower(rand.Text()) }

// Key describes a key, without its secret.
type Key struct {
	ID        string    `json:"id"`
	Instance  string    `json:"instance"`
	Name      string    `json:"name"`
	Scope     Scope     `json:"scope"`
	CreatedAt time.Time `json:"createdAt"`
	// CreatedBy is the person who made it, with whom it ends.
	CreatedBy  string    `json:"createdBy,omitzero"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
	LastUsedAt time.Time `json:"lastUsedAt,omitzero"`
	Allowance
}

// Keyring holds the instances, keys and sessions of one store. Several processes may share it.
type Keyring struct {
	db    *records.DB
	owner digest
	now   func() time.Time

	// cache maps a digest to a cached. It holds only keys that exist, so guesses cannot grow it.
	cache sync.Map
	// revoking keeps a look-up that began before a revocation from caching the key after it.
	revoking sync.RWMutex
}

type cached struct {
	principal Principal
	until     time.Time
}

// New returns the keyring of a store. The owner's key is configuration and is not stored.
func New(db *records.DB, ownerSecret string) *Keyring {
	return &Keyring{db: db, owner: digestOf(ownerSecret), now: time.Now}
}

// Authenticate returns the holder of a key, or ErrNoKey, ErrWrongKey or the store's failure.
func (k *Keyring) Authenticate(ctx context.Context, secret string) (Principal, error) {
	if secret == "" {
		return Principal{}, ErrNoKey
	}
	return k.holder(ctx, digestOf(secret))
}

func (k *Keyring) holder(ctx context.Context, d digest) (Principal, error) {
	if d == k.owner {
		return Principal{Instance: DefaultInstance, KeyID: OwnerKeyID, Scope: Full, Owner: true}, nil
	}
	if entry, ok := k.cache.Load(d); ok {
		if entry, _ := entry.(cached); k.now().Before(entry.until) {
			return entry.principal, nil
		}
	}

	k.revoking.RLock()
	defer k.revoking.RUnlock()
	until := k.now().Add(cacheFor)
	ref := keys.At(records.WholeStore, d.id())
	key, err := ref.Read(ctx, k.db)
	if err == nil {
		err = k.checkMaker(ctx, key)
	}
	if errors.Is(err, records.ErrNotFound) || err == nil && key.Expired(k.now()) {
		k.cache.Delete(d)
		return Principal{}, ErrWrongKey
	} else if err != nil {
		return Principal{}, err
	}
	if k.noteUse(ref, key); key.Expired(until) {
		until = key.ExpiresAt
	}
	principal := Principal{Instance: key.Instance, KeyID: key.ID, Scope: key.Scope}
	if key.Scope == Gateway {
		principal.KeyName, principal.Allowance = key.Name, &key.Allowance
	}
	k.cache.Store(d, cached{principal, until})
	return principal, nil
}

// AddKey makes a key for an instance. The secret cannot be had again.
// It fails with ErrInvalid, or with ErrNotFound for an unknown instance.
func (k *Keyring) AddKey(ctx context.Context, key Key) (_ Key, secret string, err error) {
	if key.Expired(k.now()) {
		return Key{}, "", fmt.Errorf("the key's expiry is %w: it has passed", ErrInvalid)
	}
	if key.Scope, err = ParseScope(string(key.Scope)); err != nil {
		return Key{}, "", err
	}
	if err := key.check(key.Scope); err != nil {
		return Key{}, "", err
	}
	if utf8.RuneCountInString(key.Name) > limits.KeyNameChars {
		return Key{}, "", fmt.Errorf("the key's name is %w: it is longer than %d characters", ErrInvalid, limits.KeyNameChars)
	}
	if err := k.CheckInstance(ctx, key.Instance); err != nil {
		return Key{}, "", err
	}
	secret = NewSecret()
	d := digestOf(secret)
	key.ID, key.CreatedAt = fmt.Sprintf("key_%x", d[:6]), k.now().UTC()
	return key, secret, k.db.Update(func(tx *records.Tx) error {
		keys.At(records.WholeStore, d.id()).Put(tx, &key)
		return nil
	})
}

// Keys lists an instance's keys, oldest first. It fails with ErrNotFound for an unknown instance.
func (k *Keyring) Keys(ctx context.Context, instance string) ([]Key, error) {
	if err := k.CheckInstance(ctx, instance); err != nil {
		return nil, err
	}
	own := []Key{}
	err := keys.Scan(ctx, k.db, records.Range{}, func(_ string, key *Key) error {
		if key.Instance == instance {
			own = append(own, *key)
		}
		return nil
	})
	slices.SortFunc(own, func(a, b Key) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return own, err
}

// Revoke ends a key and the sessions opened with it. It fails with ErrNotFound.
func (k *Keyring) Revoke(ctx context.Context, instance, keyID string) error {
	return k.change(ctx, instance, keyID, func(tx *records.Tx, key records.Ref[Key]) error {
		key.Delete(tx)
		return nil
	})
}

// Allow replaces a key's allowance. What it has spent stays. It fails with ErrNotFound or ErrInvalid.
func (k *Keyring) Allow(ctx context.Context, instance, keyID string, allowance Allowance) (key *Key, err error) {
	err = k.change(ctx, instance, keyID, func(tx *records.Tx, ref records.Ref[Key]) (err error) {
		if key, err = ref.Get(tx); err != nil {
			return err
		}
		key.Allowance = allowance
		ref.Put(tx, key)
		return allowance.check(key.Scope)
	})
	return key, err
}

// change takes effect at once here, and within seconds in other processes.
func (k *Keyring) change(ctx context.Context, instance, keyID string, apply func(*records.Tx, records.Ref[Key]) error) error {
	var found *digest
	// A malformed key lets nobody in, and must not keep another from being revoked.
	err := keys.Scan(ctx, k.db, records.Range{Malformed: func(string, error) {}}, func(id string, key *Key) error {
		if key.Instance == instance && key.ID == keyID {
			found = new(digest([]byte(id)))
		}
		return store.StopIf(found != nil)
	})
	if err != nil {
		return err
	}
	if found == nil {
		return fmt.Errorf("the key %q was %w in the instance %q", keyID, ErrNotFound, instance)
	}
	err = k.db.Update(func(tx *records.Tx) error { return apply(tx, keys.At(records.WholeStore, found.id())) })

	k.revoking.Lock()
	defer k.revoking.Unlock()
	k.cache.Delete(*found)
	return err
}

// Salt returns the key with which a store of format 1 masked ids, or nil if it masked none.
func (k *Keyring) Salt(ctx context.Context) ([]byte, error) {
	stored, err := salt.Read(ctx, k.db)
	if errors.Is(err, records.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return *stored, nil
}
