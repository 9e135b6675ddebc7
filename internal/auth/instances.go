package auth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Instance is a tenant. The default one has no CreatedAt.
type Instance struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

var instanceID = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9][A-Za-z0-9._-]{0,%d}$`, limits.InstanceIDChars-1))

// CheckInstanceID fails with ErrInvalid for an id that no instance can have.
func CheckInstanceID(id string) error {
	if !instanceID.MatchString(id) {
		return fmt.Errorf("the instance id %q is %w: start with a letter or digit, and use up to %d of those, dots, hyphens and underscores",
			id, ErrInvalid, limits.InstanceIDChars)
	}
	return nil
}

// CreateInstance adds an instance. It fails with ErrInvalid or ErrExists.
func (k *Keyring) CreateInstance(ctx context.Context, id string) (Instance, error) {
	if err := CheckInstanceID(id); err != nil {
		return Instance{}, err
	}
	instance := Instance{ID: id, CreatedAt: k.now().UTC()}
	err := store.ErrConflict
	if id != DefaultInstance {
		var batch store.Batch
		batch.Swap(row(rowInstance, []byte(id)), nil, encode(instance))
		err = k.engine.Write(ctx, &batch)
	}
	if errors.Is(err, store.ErrConflict) {
		return Instance{}, fmt.Errorf("the instance %q %w", id, ErrExists)
	}
	return instance, err
}

// Instances lists the default instance, then the others by id.
func (k *Keyring) Instances(ctx context.Context) ([]Instance, error) {
	instances := []Instance{{ID: DefaultInstance}}
	err := scan(ctx, k.engine, rowInstance, func(_ []byte, instance Instance) { instances = append(instances, instance) })
	return instances, err
}

// CheckInstance fails with ErrNotFound unless the instance exists.
func (k *Keyring) CheckInstance(ctx context.Context, id string) error {
	if id == DefaultInstance {
		return nil
	}
	if instanceID.MatchString(id) {
		if raw, err := store.GetOne(ctx, k.engine, row(rowInstance, []byte(id))); raw != nil || err != nil {
			return err
		}
	}
	return fmt.Errorf("the instance %q was %w", id, ErrNotFound)
}
