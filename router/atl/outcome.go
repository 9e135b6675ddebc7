package atl

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// observed is how one provider did: the members that an outcome shares with each of its attempts.
type observed struct {
	Provider    string   `json:"provider_id,omitzero"`
	Status      string   `json:"outcome_status"`
	ErrorCode   string   `json:"error_code,omitzero"`
	FailureType string   `json:"failure_type,omitzero"`
	HTTPStatus  int      `json:"http_status,omitzero"`
	Cost        *float64 `json:"observed_cost,omitzero"`
	Millis      *float64 `json:"observed_latency_ms,omitzero"`
}

// outages holds the words of an error code or failure type that mean no answer came.
var outages = prose.Set("timeout 5xx auth payment rate unavailable network")

// observation checks the members. prefix is their place in the call.
func (o observed) observation(prefix string) (seen engine.Observation, cancelled bool, err error) {
	seen = engine.Observation{Provider: o.Provider, Cost: o.Cost, Millis: o.Millis, Outage: o.HTTPStatus >= http.StatusBadRequest}
	for _, word := range prose.Words(o.ErrorCode + " " + o.FailureType) {
		seen.Outage = seen.Outage || outages[word]
	}
	// The bound keeps one wild report from making the averages infinite.
	const largest = 1e9
	for member, figure := range map[string]*float64{"observed_cost": o.Cost, "observed_latency_ms": o.Millis} {
		if figure != nil && (*figure < 0 || *figure > largest) {
			return seen, false, invalid(prefix+member, "must be from 0 to 1,000,000,000")
		}
	}
	switch strings.ToUpper(o.Status) {
	case "SUCCESS", "SUCCEEDED":
		seen.Success = true
	case "FAILURE", "FAILED":
	case "CANCELLED":
		cancelled = true
	default:
		err = invalid(prefix+"outcome_status", "must be SUCCESS, FAILURE or CANCELLED")
	}
	return seen, cancelled, err
}

// report is what atl_outcome takes besides the reference and its secret token.
type report struct {
	observed
	Cancelled     bool             `json:"cancelled,omitzero"`
	FinalProvider string           `json:"final_provider_id,omitzero"`
	Attempts      []jsontext.Value `json:"attempt_outcomes,omitzero"`
	RequestID     string           `json:"request_id,omitzero"`
	CorrelationID string           `json:"correlation_id,omitzero"`
	SessionID     string           `json:"session_id,omitzero"`
}

func (d door) outcome(ctx context.Context, caller engine.Caller, arguments []byte) (any, error) {
	var in struct {
		reference
		report
	}
	if err := engine.DecodeRequest(arguments, &in); err != nil {
		return nil, err
	}
	if most := len(d.engine.Backends) * limits.TaskAttempts; len(in.Attempts) > most {
		return nil, invalid("attempt_outcomes", fmt.Sprintf("must be at most %d", most))
	}
	final, cancelled, err := in.observation("")
	if err != nil {
		return nil, err
	}
	final.Provider = cmp.Or(in.FinalProvider, final.Provider)
	outcome := engine.Outcome{Caller: caller, Reference: in.parse(), Final: final, Cancelled: cancelled || in.Cancelled, Sent: in.report}
	for i, item := range in.Attempts {
		// The contract leaves the items open, so one in another form is only recorded.
		var attempt observed
		if task.Decode(item, &attempt) != nil || attempt.Status == "" {
			continue
		}
		seen, cancelled, err := attempt.observation(fmt.Sprintf("attempt_outcomes[%d].", i))
		if err != nil {
			return nil, err
		}
		if !cancelled {
			outcome.Attempts = append(outcome.Attempts, seen)
		}
	}
	reported, err := d.engine.Report(ctx, outcome)
	return struct {
		OK bool `json:"ok"`
		reference
		Provider  string        `json:"provider_id"`
		Duplicate bool          `json:"duplicate"`
		Turn      task.TurnLink `json:"turn"`
	}{true, reference{Reference: in.Reference}, reported.Provider, reported.Repeated, caller.Turn.Link(caller.Instance, outcome.ID)}, err
}
