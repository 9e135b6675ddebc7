package query

import (
	"errors"
	"strings"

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

// Invalid lists what is wrong with a request. It never repeats a value that was sent.
type Invalid []lens.FieldError

func (e Invalid) Error() string {
	faults := make([]string, len(e))
	for i, fault := range e {
		faults[i] = fault.Parameter + strings.TrimPrefix(fault.Pointer, "/") + " " + fault.Detail
	}
	return strings.Join(faults, "; ")
}

func invalid(parameter, detail string) Invalid {
	return Invalid{{Parameter: parameter, Detail: detail}}
}

func (e Invalid) orNil() error {
	if len(e) == 0 {
		return nil
	}
	return e
}
