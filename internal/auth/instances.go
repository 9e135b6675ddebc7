package auth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Instance is a tenant. The default one has no CreatedAt.
type Instance struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

var instances = records.Declare(records.Type[Instance]{Name: "instance", Table: store.TableAuth, Tag: "i"})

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
	ref := instances.At(records.WholeStore, id)
	err := k.db.Update(func(tx *records.Tx) error {
		if taken, err := ref.Exists(tx); err != nil {
			return err
		} else if taken || id == DefaultInstance {
			return fmt.Errorf("the instance %q %w", id, ErrExists)
		}
		ref.Put(tx, &instance)
		return nil
	}, ref)
	if err != nil {
		return Instance{}, err
	}
	return instance, nil
}

// Instances lists the default instance, then the others by id.
func (k *Keyring) Instances(ctx context.Context) ([]Instance, error) {
	all := []Instance{{ID: DefaultInstance}}
	err := instances.Scan(ctx, k.db, records.Range{}, func(_ string, instance *Instance) error {
		all = append(all, *instance)
		return nil
	})
	return all, err
}

// CheckInstance fails with ErrNotFound unless the instance exists.
func (k *Keyring) CheckInstance(ctx context.Context, id string) error {
	if id == DefaultInstance {
		return nil
	}
	if instanceID.MatchString(id) {
		if _, err := instances.At(records.WholeStore, id).Read(ctx, k.db); !errors.Is(err, records.ErrNotFound) {
			return err
		}
	}
	return fmt.Errorf("the instance %q was %w", id, ErrNotFound)
}
