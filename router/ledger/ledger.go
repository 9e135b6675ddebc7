// Package ledger keeps the router's tasks, decisions and learning as records, for any number of processes at once.
package ledger

import (
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

var (
	// ErrNotFound is a task or decision that the instance does not have.
	ErrNotFound = records.ErrNotFound
	// ErrLost means that the task is no longer this process's: it was taken over, erased, or has ended.
	ErrLost = jobs.ErrLost
)

// The ledger's records. Unless it says otherwise, each is under the id of its task.
var (
	tasks     = records.Declare(records.Type[task.Record]{Name: "task", Table: store.TableTasks})
	decisions = records.Declare(records.Type[task.Decision]{Name: "decision", Table: store.TableRouter, Tag: "c"})
	trials    = records.Declare(records.Type[learn.Trial]{Name: "trial", Table: store.TableRouter, Tag: "x"})
	// An instance has one table of figures.
	figures = records.Declare(records.Type[learn.Table]{Name: "learned figures", Table: store.TableRouter, Tag: "f"})
	// firstRequests is under the hash of an idempotency key.
	firstRequests = records.Declare(records.Type[firstRequest]{Name: "idempotency key", Table: store.TableRouter, Tag: "k"})
	// turnLinks is under a turn's trace id in hex, and then the id of a task or decision that joined it.
	turnLinks = records.Declare(records.Type[struct{}]{Name: "turn's task", Table: store.TableRouter, Tag: "j", Codec: records.Mark})
	leases    = jobs.DeclareLeases(records.Type[jobs.Lease[openTask]]{Name: "open task", Table: store.TableRouter, Tag: "o"})
)

// Ledger is one runner's access to the router's state.
type Ledger struct {
	// PerMonth is what each instance may spend in a month. It starts unlimited.
	PerMonth task.Money

	db     *records.DB
	runner *jobs.Runner
}

// New returns a ledger whose open tasks are the runner's.
func New(db *records.DB, runner *jobs.Runner) *Ledger {
	return &Ledger{PerMonth: task.Unlimited, db: db, runner: runner}
}

func recordID(id task.ID) string { return string(id[:]) }

// taskID reads the task's id that ends a record's.
func taskID(id string) task.ID { return task.ID([]byte(id[len(id)-len(task.ID{}):])) }

// link notes a task or decision under the caller's turn that it joined, so that erasing the turn finds it.
// A turn of its own needs no link, as its session is the task's id.
func link(tx *records.Tx, instance string, turn task.Turn, id task.ID) {
	if turn.Parent != "" {
		turnLinks.At(instance, turn.TraceID+recordID(id)).Put(tx, &struct{}{})
	}
}

func unlink(tx *records.Tx, instance string, turn task.Turn, id task.ID) {
	if turn.Parent != "" {
		turnLinks.At(instance, turn.TraceID+recordID(id)).Delete(tx)
	}
}
