package budget

import (
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
)

// pace is a bucket each for an account's requests and tokens. A bucket holds a minute's allowance and fills
// steadily, so all that needs keeping is when it will be full again, in Unix nanoseconds.
type pace struct{ requests, tokens int64 }

var paces = records.Declare(records.Type[pace]{Name: "rate limit", Codec: &records.Codec[pace]{
	Encode: func(p *pace) []byte { return encodePair(p.requests, p.tokens) },
	Decode: func(value []byte) (*pace, error) {
		requests, tokens, err := decodePair(value)
		return &pace{requests, tokens}, err
	},
}})

// tokenPace names a bucket of tokens.
type tokenPace struct {
	ID        string `json:"id"`
	PerMinute int64  `json:"per_minute"`
}

// TooFast refuses a request that is over a rate limit.
type TooFast struct {
	Account Account
	// PerMinute of Unit is the limit.
	PerMinute  int64
	Unit       string
	RetryAfter time.Duration
}

func (e *TooFast) Error() string {
	return fmt.Sprintf("%s is over its limit of %d %s a minute", e.Account.Name, e.PerMinute, e.Unit)
}

// refill is how long a bucket takes to regain an amount.
func refill(amount, perMinute int64) int64 {
	return int64(max(min(float64(amount)/float64(perMinute), 24*60), -24*60) * float64(time.Minute))
}

// take returns when a bucket is full again after an amount is taken, and how long it is until it holds that much.
// A full bucket lets any amount through, or a large prompt could never pass.
func take(full, now, amount, perMinute int64) (int64, time.Duration) {
	after := max(full, now) + refill(amount, perMinute)
	return after, time.Duration(min(after-now-int64(time.Minute), full-now))
}

func (c *Claim) pace(tx *records.Tx, hold *Hold) error {
	for _, a := range c.Accounts {
		if a.RequestsPerMinute+a.TokensPerMinute == 0 {
			continue
		}
		id, now := Month.id(a.ID, c.At), c.At.UnixNano()
		p, err := paces.At(c.Instance, id).GetOrZero(tx)
		if err != nil {
			return err
		}
		var wait time.Duration
		if a.RequestsPerMinute > 0 && !c.IsRetry {
			if p.requests, wait = take(p.requests, now, 1, a.RequestsPerMinute); wait > 0 {
				return &TooFast{a, a.RequestsPerMinute, "requests", wait}
			}
		}
		if a.TokensPerMinute > 0 {
			if p.tokens, wait = take(p.tokens, now, c.Tokens, a.TokensPerMinute); wait > 0 && !c.IsRetry {
				return &TooFast{a, a.TokensPerMinute, "tokens", wait}
			}
			hold.Tokens, hold.Paces = c.Tokens, append(hold.Paces, tokenPace{id, a.TokensPerMinute})
		}
		paces.At(c.Instance, id).Put(tx, p)
	}
	return nil
}

// settleTokens replaces the estimate by the count.
func (h *Hold) settleTokens(tx *records.Tx, instance string, tokens int64) error {
	for _, bucket := range h.Paces {
		ref := paces.At(instance, bucket.ID)
		p, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		}
		p.tokens = max(0, p.tokens+refill(tokens-h.Tokens, bucket.PerMinute))
		ref.Put(tx, p)
	}
	return nil
}
