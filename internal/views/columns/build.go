package columns

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// build adds to batch as few blocks as hold some entries.
func (c *Columns) build(entries []*catalog.Entry, batch *store.Batch) (blocks []*block) {
	refs := make([]catalog.Ref, len(entries))
	for i, e := range entries {
		refs[i] = e.Ref()
	}
	for order := orderOf(refs); len(order) > 0; {
		d, rows, cells := newDraft(min(len(order), mostRows)), 0, 0
		for ; rows < d.rows && cells < mostCells; rows++ {
			d.addTurn(uint32(rows), entries[order[rows]])
			cells += cellsIn(entries[order[rows]])
		}
		w := c.newBlock(rows, cells, refs[order[0]].Start, refs[order[rows-1]].Start, batch)
		for _, name := range slices.Sorted(maps.Keys(d.columns)) {
			if column := d.columns[name]; len(column.rows) > 0 {
				w.write(column)
			}
		}
		blocks, order = append(blocks, w.close()), order[rows:]
	}
	return blocks
}

// orderOf returns the indexes of some refs, in the order of the refs.
func orderOf(refs []catalog.Ref) []uint32 {
	order := ascending(len(refs))
	slices.SortFunc(order, func(i, j uint32) int {
		if a, b := refs[i].Start, refs[j].Start; a != b {
			return cmp.Compare(a, b)
		}
		return refs[i].Compare(refs[j])
	})
	return order
}

// draft is the columns of new rows.
type draft struct {
	rows    int
	columns map[string]*draftColumn
	// These are among columns.
	starts, ids, turns, agents, users, sessions, models, tools *draftColumn
	// recent are the columns of the last turn's labels, which the next turn's mostly repeat.
	recent []*draftColumn
	// offer is that of the last model call, and offerText its text.
	offer     price.Offer
	offerText string
}

func newDraft(rows int) *draft {
	d := &draft{rows: rows, columns: map[string]*draftColumn{}}
	d.starts, d.ids, d.turns, d.agents = d.column(startColumn), d.column(idColumn), d.column(turnColumn), d.column(Agent)
	d.users, d.sessions, d.models, d.tools = d.column(User), d.column(namedSession), d.column(Model), d.column(Tool)
	return d
}

func (d *draft) column(name string) *draftColumn {
	c := d.columns[name]
	if c == nil {
		c = &draftColumn{name: name, blockRows: d.rows}
		d.columns[name] = c
	}
	return c
}

func cellsIn(e *catalog.Entry) int {
	return 6 + len(e.Labels) + len(e.Charges) + len(e.ToolCalls) + len(e.Sources) + len(e.Scores)
}

func (d *draft) addTurn(row uint32, e *catalog.Entry) {
	d.starts.add(row, "", uint64(e.Start)^startBias)
	d.ids.add(row, "", binary.BigEndian.Uint64(e.ID[:8]), binary.BigEndian.Uint64(e.ID[8:]))
	took, ended := e.Duration()
	d.turns.add(row, "", uint64(took.Microseconds())+uint64(one(ended)), uint64(e.Outcome), uint64(e.Findings),
		uint64(one(e.Plain)), uint64(e.Spans))
	d.agents.add(row, e.Agent)
	d.users.add(row, e.User)
	if len(e.Session) != 2*len(e.ID) || e.Session != e.ID.String() {
		d.sessions.add(row, e.Session)
	}
	d.addLabels(row, e.Labels)
	d.addCalls(row, e)
	for _, s := range e.Sources {
		d.column(Source).add(row, s.Name, uint64(s.Fetched), uint64(s.Judged), uint64(s.Used))
	}
	for _, s := range e.Scores {
		d.column(scoreColumn).add(row, joinTexts(s.Name, s.Label), uint64(one(s.HasValue)), math.Float64bits(s.Value))
	}
}

func (d *draft) addLabels(row uint32, labels []turn.Label) {
	for i, label := range labels {
		if i == len(d.recent) {
			d.recent = append(d.recent, d.column(label.Key))
		} else if d.recent[i].name != label.Key {
			d.recent[i] = d.column(label.Key)
		}
		d.recent[i].add(row, label.Value)
	}
}

const nanosPerMilli = 1e6

func (d *draft) addCalls(row uint32, e *catalog.Entry) {
	var room [callExtras + 8]uint64
	timing := func(t turn.Timing) []uint64 {
		return append(room[:0], protowire.EncodeZigZag(t.Start/nanosPerMilli-e.Start/nanosPerMilli), uint64(t.Nanos/1000+int64(one(t.Nanos >= 0))),
			uint64(one(t.Failed)), uint64(t.FirstToken/1000+int64(one(t.FirstToken > 0))))
	}
	for _, call := range e.ToolCalls {
		d.tools.add(row, call.Name, timing(call.Timing)...)
	}
	for i := range e.Charges {
		c, t := &e.Charges[i], &e.Charges[i].Tokens
		if d.offerText == "" || c.Offer != d.offer {
			d.offer, d.offerText = c.Offer, joinTexts(c.Model, c.Provider, c.RequestedModel, c.Tier, c.Host, c.Region)
		}
		numbers := append(timing(e.Timings[i]), uint64(c.Basis), uint64(one(c.NoCall)), uint64(c.ReportedNanoUSD),
			uint64(t.Input), uint64(t.Output), uint64(t.CacheRead), uint64(t.CacheWrite), uint64(t.Reasoning))
		if c.Extras != (dialect.Extras{}) {
			for _, count := range c.Extras.Counts() {
				numbers = append(numbers, uint64(*count))
			}
		}
		d.models.add(row, d.offerText, numbers...)
	}
}

// separator is a byte that is in no name, since names are valid UTF-8.
const separator = "\xff"

func joinTexts(texts ...string) string { return strings.Join(texts, separator) }

func offerIn(text string) price.Offer {
	parts := append(strings.SplitN(text, separator, 6), make([]string, 5)...)
	return price.Offer{Model: parts[0], Provider: parts[1], Terms: dialect.Terms{RequestedModel: parts[2], Tier: parts[3], Host: parts[4], Region: parts[5]}}
}

// nameIn returns the name that a column's text stands for.
func nameIn(column, text string) string {
	if column == Model {
		text, _, _ = strings.Cut(text, separator)
	}
	return text
}

func ascending(count int) []uint32 {
	numbers := make([]uint32, count)
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}
