package tracefile

import (
	"errors"
	"fmt"
	"io"
)

const unknownFormat = "this is not a format that lenscol reads, which are OTLP, Jaeger's JSON, " +
	"Langfuse's traces, observations and scores, and the span dumps of OpenTelemetry's Python SDK"

// heldProblems are those from before anything was recognised. A file of another kind has one on every line, and
// none of them is the cause.
type heldProblems struct {
	count    int
	from, to Place
	first    string
	// foreign says that the first was no damage to a known format.
	foreign bool
}

// note reports the error, if there is one, that ended a file or a message early.
func (r *reader) note(err error) {
	switch {
	case err == nil || r.stopped != nil:
	case errors.Is(err, errNotProtobuf):
		r.foreign(err.Error())
	case errors.Is(err, io.ErrUnexpectedEOF):
		r.problem("the data ends too early")
	default:
		r.problem("%v", err)
	}
}

// problem reports what is wrong at the current place.
func (r *reader) problem(format string, args ...any) {
	if r.recognised {
		r.sink.Problem(r.at, fmt.Sprintf(format, args...))
		return
	}
	if r.held.count++; r.held.count == 1 {
		r.held.from, r.held.first = r.at, fmt.Sprintf(format, args...)
	}
	r.held.to = r.at
}

// foreign is problem for something that may be of another format altogether.
func (r *reader) foreign(what string) {
	r.held.foreign = r.held.foreign || r.held.count == 0
	r.problem("%s", what)
}

// recognise says that the file is in a known format, so that what came before was damage.
func (r *reader) recognise() {
	if r.recognised {
		return
	}
	r.recognised = true
	if r.held.to != r.held.from {
		r.held.first += "; nothing can be read from there to " + r.held.to.String()
	}
	if r.held.count > 0 {
		r.sink.Problem(r.held.from, r.held.first)
	}
}

func (r *reader) finish() {
	if !r.recognised && r.held.foreign {
		r.sink.Problem(Place{}, unknownFormat)
	} else {
		r.recognise()
	}
}
