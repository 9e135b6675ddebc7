package budget

import (
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/task"
)

// Claim asks for a reservation.
type Claim struct {
	Instance string
	Accounts []Account
	At       time.Time
	// Least is the lowest reservation with which the call can be made.
	Least task.Money
	// Amount, if it is set, chooses the reservation from the room that there is, which has Least unspent.
	// More than is free makes the claim wait. It may be called several times, and the last call counts.
	Amount func(Room) task.Money
	// Tokens is the likely size of the prompt. IsRetry is set when the request has already been counted.
	Tokens  int64
	IsRetry bool

	limits []limit
}

// limit is one account's limit for one period.
type limit struct {
	account *Account
	period  Period
	most    task.Money
	id      string
	total   records.Ref[Total]
}

func (c *Claim) allLimits() []limit {
	if c.limits == nil {
		c.limits = make([]limit, 0, 2*len(c.Accounts))
		for i := range c.Accounts {
			a := &c.Accounts[i]
			for _, l := range [...]limit{{period: Day, most: a.PerDay}, {period: Month, most: a.PerMonth}, {period: Ever, most: a.InAll}} {
				if l.period != Ever || l.most < task.Unlimited {
					l.account, l.id = a, l.period.id(a.ID, c.At)
					l.total = totals.At(c.Instance, l.id)
					c.limits = append(c.limits, l)
				}
			}
		}
	}
	return c.limits
}

// Reads names the totals that the claim's reservation reads, and its settlement too.
func (c *Claim) Reads() []records.Key {
	keys := make([]records.Key, 0, len(c.allLimits())+2)
	for _, l := range c.limits {
		keys = append(keys, l.total)
	}
	return keys
}

// Room is what the tightest limit leaves. Free is that less the reservations of the calls in flight.
type Room struct{ Unspent, Free task.Money }

// Exceeded refuses a reservation. Unless Spent is set, there may be room once other calls are settled.
type Exceeded struct {
	Room
	// Account and Period say which limit it is, and Limit how high.
	Account Account
	Period  Period
	Limit   task.Money
	Needed  task.Money
	Spent   bool
	// ResetsAt is the zero time for a limit that is never renewed.
	ResetsAt time.Time
}

// RenewalFormat is how messages write the time at which a budget is renewed. A month's name would make a
// refusal a new problem each month.
const RenewalFormat = "15:04 MST on 2006-01-02"

func (e *Exceeded) Error() string {
	budget := fmt.Sprintf("%s's budget of %s", e.Account.Name, e.Limit)
	if e.Period != Ever {
		budget += " a " + string(e.Period)
	}
	if !e.Spent {
		return "calls in flight have reserved what is left of " + budget
	}
	message := fmt.Sprintf("the call could cost %s, and %s is left of %s", e.Needed, e.Unspent, budget)
	if e.Period != Ever {
		message += ", which is renewed at " + e.ResetsAt.Format(RenewalFormat)
	}
	return message
}

// Hold is a reservation, in the form that whoever holds it stores.
type Hold struct {
	At       time.Time  `json:"at"`
	Reserved task.Money `json:"reserved"`
	// Totals holds the ids of those that it is part of. Format 1 had only the instance's day.
	Totals []string `json:"totals,omitzero"`
	// Tokens is what was counted against the limits on tokens in Paces.
	Tokens int64       `json:"tokens,omitzero"`
	Paces  []tokenPace `json:"paces,omitzero"`
}

// Reserve makes the reservation in a transaction, which must also store the hold. It fails with *Exceeded or
// *TooFast, and with records.ErrMalformed where it cannot tell what was spent.
func (c *Claim) Reserve(tx *records.Tx) (Hold, error) {
	limits := c.allLimits()
	current := make([]*Total, len(limits))
	room := Room{task.Unlimited, task.Unlimited}
	leastUnspent, leastFree := &limits[0], &limits[0]
	for i := range limits {
		l := &limits[i]
		total, err := l.total.GetOrZero(tx)
		if err != nil {
			return Hold{}, err
		}
		if current[i] = total; l.most-total.Spent < room.Unspent {
			room.Unspent, leastUnspent = l.most-total.Spent, l
		}
		if free := l.most - total.Spent - total.Reserved; free < room.Free {
			room.Free, leastFree = free, l
		}
	}
	room = Room{max(0, room.Unspent), max(0, room.Free)}
	if c.Least > room.Unspent {
		return Hold{}, c.exceeded(leastUnspent, room, c.Least)
	}
	hold := Hold{At: c.At, Reserved: c.Least, Totals: make([]string, len(limits))}
	if err := c.pace(tx, &hold); err != nil {
		return Hold{}, err
	}
	if c.Amount != nil {
		hold.Reserved = c.Amount(room)
	}
	if hold.Reserved > room.Free {
		return Hold{}, c.exceeded(leastFree, room, hold.Reserved)
	}
	for i, l := range limits {
		current[i].Reserved += hold.Reserved
		l.total.Put(tx, current[i])
		hold.Totals[i] = l.id
	}
	return hold, nil
}

func (c *Claim) exceeded(l *limit, room Room, needed task.Money) *Exceeded {
	return &Exceeded{Room: room, Account: *l.account, Period: l.period, Limit: l.most, Needed: needed, Spent: needed > room.Unspent, ResetsAt: l.period.End(c.At)}
}

// Used is what a call turned out to take.
type Used struct {
	Cost   task.Money
	Tokens int64
}

// Settle turns the reservation into what was used, in a transaction that must also remove the hold.
func (h *Hold) Settle(tx *records.Tx, instance string, used Used) error {
	ids := h.Totals
	if ids == nil {
		ids = []string{Day.id("", h.At)}
	}
	for _, id := range ids {
		ref := totals.At(instance, id)
		total, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		}
		ref.Put(tx, &Total{Spent: min(total.Spent+used.Cost, task.Unlimited), Reserved: max(0, total.Reserved-h.Reserved)})
	}
	return h.settleTokens(tx, instance, used.Tokens)
}
