// Package deletion decides what leaves an instance, by erasure or by retention, and says so before anything does.
package deletion

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

// Store is what deletion works on.
type Store struct {
	Archive *archive.Archive
	// Aliases returns an id and the forms that masking stores it in.
	Aliases func(id string) []string
	// Erased returns once all else that is kept about an instance's erased turns and sessions has gone too.
	Erased func(ctx context.Context, instance string) error
	// ForgetUsers removes what is kept of users after their turns have expired.
	ForgetUsers func(ctx context.Context, instance string, users []string) error
	// CountDerived counts what would go with some turns, sessions and users.
	CountDerived func(ctx context.Context, instance string, turns []otlp.TraceID, owners archive.Owners) (Derived, error)
}

// Instance deletes from one instance.
type Instance struct {
	store   Store
	id      string
	archive *archive.Instance
}

// In returns an instance's deletions. It checks neither that the instance exists nor that the caller may change it.
func In(store Store, instance string) *Instance {
	return &Instance{store, instance, store.Archive.Instance(instance)}
}
