package columns

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// IsLabel reports that a column holds a label: an attribute, or a built-in one.
func IsLabel(column string) bool {
	return isAttribute(column) || slices.Contains([]string{
		dialect.LabelEnvironment, dialect.LabelRelease, dialect.LabelTag, dialect.LabelPrompt, dialect.LabelExperiment, dialect.LabelProblem,
	}, column)
}

// Details returns what the catalog does not keep of each of some turns, or nil for one that is not there. A call's
// start is to the millisecond and its times are to the microsecond. Labels whose values were not kept are left out.
func (s *Snapshot) Details(ctx context.Context, refs []catalog.Ref, withCalls bool) ([]*turn.Detail, error) {
	order := orderOf(refs)
	sorted := make([]catalog.Ref, len(refs))
	for i, which := range order {
		sorted[i] = refs[which]
	}
	details := make([]*turn.Detail, len(refs))
	for _, b := range s.blocks {
		rows, which, err := b.find(ctx, sorted)
		if err != nil {
			return nil, err
		} else if len(rows) == 0 {
			continue
		}
		live, err := b.live(ctx)
		if err != nil {
			return nil, err
		}
		byRow := make([]*turn.Detail, b.rows)
		for i, row := range rows {
			if has(live, row) {
				byRow[row] = &turn.Detail{}
				details[order[which[i]]] = byRow[row]
			}
		}
		if err := b.fillDetails(ctx, byRow, withCalls); err != nil {
			return nil, err
		}
	}
	return details, nil
}

func (b *block) fillDetails(ctx context.Context, byRow []*turn.Detail, withCalls bool) error {
	listed, err := b.directory(ctx)
	if err != nil {
		return err
	}
	starts, err := b.starts(ctx)
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if isCall := name == Model || name == Tool; err != nil || !IsLabel(name) && (!isCall || !withCalls) {
			continue
		}
		var c *column
		c, err = b.column(ctx, name)
		for cell := uint32(0); err == nil && int(cell) < c.cells; cell++ {
			switch d := byRow[c.rowOf(cell)]; {
			case d == nil:
			case name == Model:
				d.Timings = append(d.Timings, c.timingOf(cell, starts))
			case name == Tool:
				d.ToolCalls = append(d.ToolCalls, turn.ToolCall{Name: c.textOf(cell), Timing: c.timingOf(cell, starts)})
			case c.textOf(cell) != dialect.ValueLong && c.textOf(cell) != dialect.ValueMany:
				d.Labels = append(d.Labels, turn.Label{Key: name, Value: c.textOf(cell)})
			}
		}
	}
	return err
}

func (c *column) timingOf(cell uint32, turns starts) turn.Timing {
	nanos := func(which int) int64 { return (int64(c.number(which).at(cell)) - 1) * int64(time.Microsecond) }
	return turn.Timing{
		Start: c.startOf(cell, turns), Nanos: max(nanos(callMicros), -1), FirstToken: max(nanos(callFirstToken), 0),
		Failed: c.number(callFailed).at(cell) != 0,
	}
}

// Lacks returns those of some labels that no block has and, if there are any, all the labels that there are, sorted.
func (s *Snapshot) Lacks(ctx context.Context, labels []string) (lacking, all []string, err error) {
	var read []directory
	for _, b := range slices.Backward(s.blocks) {
		listed, err := b.directory(ctx)
		if labels = slices.DeleteFunc(slices.Clone(labels), func(name string) bool { return listed[name].cells > 0 }); err != nil || len(labels) == 0 {
			return nil, nil, err
		}
		read = append(read, listed)
	}
	names := directory{}
	for _, listed := range read {
		maps.Copy(names, listed)
	}
	return labels, slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return !IsLabel(name) }), nil
}

// Labels returns how many of the turns have each label.
func (s *Selection) Labels(ctx context.Context) (map[string]int64, error) {
	turns := map[string]int64{}
	for i := range s.parts {
		part := &s.parts[i]
		listed, err := part.directory(ctx)
		if err != nil {
			return nil, err
		}
		for name, l := range listed {
			if !IsLabel(name) {
				continue
			}
			count := min(l.rows, len(part.rows))
			if !part.whole() && l.rows != part.block.rows {
				c, err := part.column(ctx, name)
				if err != nil {
					return nil, err
				}
				count = 0
				for cell, row := range c.rows {
					count += one((cell == 0 || row != c.rows[cell-1]) && has(part.rows, row))
				}
			}
			if count > 0 {
				turns[name] += int64(count)
			}
		}
	}
	return turns, nil
}

// EachUnpriced visits the calls that have tokens but no price.
func (s *Selection) EachUnpriced(ctx context.Context, visit func(offer *price.Offer, tokens turn.Tokens)) error {
	for i := range s.parts {
		part := &s.parts[i]
		spent, err := s.spending(ctx, part.block, false)
		if err != nil {
			return err
		} else if spent[unpricedCalls].size() == 0 {
			continue
		}
		calls, err := s.pricedCalls(ctx, part.block)
		if err != nil {
			return err
		}
		offers := make([]*price.Offer, calls.texts())
		for cell := range uint32(calls.cells) {
			if code := calls.codes.at(cell); calls.tariffs[code] == nil && has(part.rows, calls.rowOf(cell)) {
				if offers[code] == nil {
					offers[code] = new(offerIn(calls.text(uint32(code))))
				}
				if usage, _ := calls.bill(cell); usage.Basis == price.Metered {
					visit(offers[code], usage.Tokens)
				}
			}
		}
	}
	return nil
}
