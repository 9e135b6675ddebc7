package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// OwnerKeyID is the KeyID of the owner.
const OwnerKeyID = "owner"

// cacheFor is how long another process may go on accepting a revoked key.
const cacheFor = 2 * time.Second

// The second byte of a key in store.TableAuth.
const (
	rowInstance = 'i' // + id
	rowKey      = 'k' // + digest
	rowSalt     = 'p'
	rowSession  = 's' // + digest
	rowSignIn   = 't' // + digest
)

// digest stands for a secret. Secrets are random, so a fast hash is enough.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

func row(kind byte, id []byte) []byte { return append([]byte{byte(store.TableAuth), kind}, id...) }

// NewSecret returns a new random key.
func NewSecret() string { return "lens_" + strings.ToLower(rand.Text()) }

// Key describes a key, without its secret.
type Key struct {
	ID        string    `json:"id"`
	Instance  string    `json:"instance"`
	Name      string    `json:"name"`
	Scope     Scope     `json:"scope"`
	CreatedAt time.Time `json:"createdAt"`
}

// Keyring holds the instances, keys and sessions of one store. Several processes may share it.
type Keyring struct {
	engine store.Engine
	owner  digest
	now    func() time.Time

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
func New(engine store.Engine, ownerSecret string) *Keyring {
	return &Keyring{engine: engine, owner: digestOf(ownerSecret), now: time.Now}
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
	var key Key
	raw, err := k.load(ctx, row(rowKey, d[:]), &key)
	if err != nil {
		return Principal{}, err
	}
	if raw == nil {
		k.cache.Delete(d)
		return Principal{}, ErrWrongKey
	}
	principal := Principal{Instance: key.Instance, KeyID: key.ID, Scope: key.Scope}
	k.cache.Store(d, cached{principal, until})
	return principal, nil
}

// CreateKey makes a key for an instance. The secret cannot be had again.
// It fails with ErrInvalid, or with ErrNotFound for an unknown instance.
func (k *Keyring) CreateKey(ctx context.Context, instance, name string, scope Scope) (key Key, secret string, err error) {
	if scope, err = ParseScope(string(scope)); err != nil {
		return Key{}, "", err
	}
	if utf8.RuneCountInString(name) > limits.KeyNameChars {
		return Key{}, "", fmt.Errorf("the key's name is %w: it is longer than %d characters", ErrInvalid, limits.KeyNameChars)
	}
	if err := k.CheckInstance(ctx, instance); err != nil {
		return Key{}, "", err
	}
	secret = NewSecret()
	d := digestOf(secret)
	key = Key{ID: fmt.Sprintf("key_%x", d[:6]), Instance: instance, Name: name, Scope: scope, CreatedAt: k.now().UTC()}
	var batch store.Batch
	batch.Put(row(rowKey, d[:]), encode(key))
	return key, secret, k.engine.Write(ctx, &batch)
}

// Keys lists an instance's keys, oldest first. It fails with ErrNotFound for an unknown instance.
func (k *Keyring) Keys(ctx context.Context, instance string) ([]Key, error) {
	if err := k.CheckInstance(ctx, instance); err != nil {
		return nil, err
	}
	keys := []Key{}
	err := scan(ctx, k.engine, rowKey, func(_ []byte, key Key) {
		if key.Instance == instance {
			keys = append(keys, key)
		}
	})
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return keys, err
}

// Revoke ends a key and the sessions opened with it: at once here, and within seconds in other
// processes. It fails with ErrNotFound.
func (k *Keyring) Revoke(ctx context.Context, instance, keyID string) error {
	var found *digest
	err := scan(ctx, k.engine, rowKey, func(id []byte, key Key) {
		if key.Instance == instance && key.ID == keyID {
			found = new(digest(id))
		}
	})
	if err != nil {
		return err
	}
	if found == nil {
		return fmt.Errorf("the key %q was %w in the instance %q", keyID, ErrNotFound, instance)
	}
	var batch store.Batch
	batch.Delete(row(rowKey, found[:]))
	err = k.engine.Write(ctx, &batch)

	k.revoking.Lock()
	defer k.revoking.Unlock()
	k.cache.Delete(*found)
	return err
}

// Salt returns a random value that stays the same for the store, whichever process asks.
func (k *Keyring) Salt(ctx context.Context) ([]byte, error) {
	var batch store.Batch
	batch.Swap(row(rowSalt, nil), nil, []byte(rand.Text()))
	if err := k.engine.Write(ctx, &batch); err != nil && !errors.Is(err, store.ErrConflict) {
		return nil, err
	}
	return store.GetOne(ctx, k.engine, row(rowSalt, nil))
}

// load decodes a row and returns its bytes, which are nil if it is absent.
func (k *Keyring) load(ctx context.Context, key []byte, into any) ([]byte, error) {
	raw, err := store.GetOne(ctx, k.engine, key)
	if raw == nil || err != nil {
		return nil, err
	}
	return raw, json.Unmarshal(raw, into)
}

// scan decodes every row of a kind. The id is valid only during the call.
func scan[T any](ctx context.Context, engine store.Engine, kind byte, visit func(id []byte, value T)) error {
	prefix := row(kind, nil)
	return engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, raw []byte) error {
		var value T
		if err := json.Unmarshal(raw, &value); err != nil {
			return err
		}
		visit(key[len(prefix):], value)
		return nil
	})
}

func encode[T Key | Instance | grant](value T) []byte {
	raw, _ := json.Marshal(value) // these types always encode
	return raw
}
