package ledger

import (
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/task"
)

// hold is the reservation of the attempt with that number.
type hold struct {
	Attempt     int `json:"attempt"`
	budget.Hold `json:",embed"`
}

// claimOf returns what a task's attempt is reserved against.
func (l *Ledger) claimOf(r *task.Record, attempt *task.Attempt) *budget.Claim {
	whole := budget.Whole(r.Options.Budget.PerDay, l.PerMonth)
	return &budget.Claim{Instance: r.Instance, At: attempt.StartedAt, Accounts: []budget.Account{whole}, Least: attempt.Reserved}
}

// account brings the budget, and the open task's hold, in line with the record.
func (l *Ledger) account(tx *records.Tx, r *task.Record, open *openTask) error {
	if hold := open.Hold; hold != nil {
		// A hold with no attempt was written by a save that seemed to fail, so nothing was sent.
		var cost task.Money
		if hold.Attempt <= len(r.Attempts) {
			if r.Attempts[hold.Attempt-1].Status == task.InFlight {
				return nil
			}
			cost = r.Attempts[hold.Attempt-1].Cost
		}
		if err := hold.Settle(tx, r.Instance, budget.Used{Cost: cost}); err != nil {
			return err
		}
		open.Hold = nil
	}
	attempt := r.InFlight()
	if attempt == nil || attempt.Reserved == 0 {
		return nil
	}
	held, err := l.claimOf(r, attempt).Reserve(tx)
	if err == nil {
		open.Hold = &hold{len(r.Attempts), held}
	}
	return err
}
