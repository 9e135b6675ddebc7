package query

import (
	"errors"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

// The failures that doors tell apart, beside Invalid and store.ErrUnavailable.
var (
	// ErrNotFound is wrapped by an error that says what was not found, in words fit for the caller.
	ErrNotFound      = errors.New("not found")
	ErrInvalidCursor = errors.New("the cursor is not one that these filters gave: start again without it")
	// ErrDamaged means that stored bytes failed their check.
	ErrDamaged = archive.ErrDamaged
)

// Invalid lists what is wrong with a request.
type Invalid = lens.Invalid

func invalid(parameter, detail string) Invalid {
	return Invalid{{Parameter: parameter, Detail: detail}}
}
