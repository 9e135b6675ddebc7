package lens

import "strings"

// Invalid lists what is wrong with a request. It never repeats a value that was sent.
type Invalid []FieldError

func (e Invalid) Error() string {
	faults := make([]string, len(e))
	for i, fault := range e {
		faults[i] = fault.Parameter + strings.TrimPrefix(fault.Pointer, "/") + " " + fault.Detail
	}
	return strings.Join(faults, "; ")
}
