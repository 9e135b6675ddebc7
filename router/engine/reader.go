package engine

import (
	"slices"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/task"
)

// NoReader is the reader that leaves every task to the rules.
const NoReader = "none"

// readers returns the backends that may read a task which the rules could not. One that the operator names
// reads any such task. Otherwise the cheapest model reads those that are not in English.
func (r *run) readers() (ids []string) {
	o := &r.record.Options
	if !r.spec.Unread || len(r.record.Attempts) > 0 || o.Compare {
		return nil
	}
	for _, b := range r.Backends {
		if b.Model != "" && (len(r.Readers) == 0 || slices.Contains(r.Readers, b.ID)) && (len(o.Only) == 0 || slices.Contains(o.Only, b.ID)) {
			ids = append(ids, b.ID)
		}
	}
	// A caller who names the capability needs no more read from English.
	if ids == nil || (len(r.Readers) == 0 || o.Capability != "") && !r.spec.IsForeign() {
		return nil
	}
	return ids
}

// planReading returns the step that reads the task, under the same tests of privacy and budget as any other.
// It has no backend if the task is not to be read.
func (r *run) planReading(situation plan.Situation) plan.Step {
	readers := r.readers()
	if readers == nil {
		return plan.Step{}
	}
	o := &r.record.Options
	situation.Options = &task.Options{Mode: task.Cheapest, KeepPrivate: o.IsPrivate(), Only: readers, Exclude: o.Exclude, MaxMillis: o.MaxMillis}
	// Reading must leave enough for the work itself.
	situation.Spec, situation.Figures, situation.TaskRoom = r.spec.ForReader(), nil, situation.TaskRoom/2
	step := r.planner.Next(&situation)
	if step.Backend != nil {
		step.Placement.Reasons[0], step.Placement.Reasons[1] = "the rules cannot tell what the task asks for", "it is the cheapest reader"
	}
	return step
}

// adoptReading makes a reader's reply the task's meaning, and reports whether it is one. The task stays as
// the rules left it if no backend could do it as it was read, as with a search where nothing searches.
func (r *run) adoptReading(reply string) bool {
	read := r.spec.AsRead(reply, r.record.Options.Capability)
	if read != nil && slices.ContainsFunc(r.Backends, func(b *backend.Backend) bool {
		return b.Declines(read) == "" && (b.Private || !r.record.Options.IsPrivate())
	}) {
		r.spec, r.record.Capability, r.record.Kind = read, read.Capability, read.Kind()
	}
	return read != nil
}

func (r *run) checkReading(a *task.Attempt, reply *backend.Reply) {
	if reply.Unfinished != "" || !r.adoptReading(reply.Text) {
		a.Status, a.Detail = task.Rejected, "the reply is no reading of the task"
		return
	}
	a.Status, a.Answer, a.Detail = task.Read, reply.Text, "the task's capability is "+r.spec.Capability
}

// restoreSpec reads a stored task again.
func (r *run) restoreSpec() {
	record := r.record
	r.spec = intent.Parse(record.Text, record.Options.Capability)
	if len(record.Attempts) > 0 && record.Attempts[0].Status == task.Read {
		r.adoptReading(record.Attempts[0].Answer)
	}
}
