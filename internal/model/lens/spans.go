package lens

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

var (
	spanKinds = [...]SpanKind{
		otlp.KindInternal: SpanKindINTERNAL, otlp.KindServer: SpanKindSERVER, otlp.KindClient: SpanKindCLIENT,
		otlp.KindProducer: SpanKindPRODUCER, otlp.KindConsumer: SpanKindCONSUMER,
	}
	spanStatuses = [...]SpanStatus{otlp.StatusUnset: SpanStatusUNSET, otlp.StatusOK: SpanStatusOK, otlp.StatusError: SpanStatusERROR}
)

// spanNodes returns the trees under spans that stand at a depth. At the limit it lists all that is left.
func spanNodes(spans []*turn.Span, depth int) []SpanNode {
	if depth == limits.SpanTreeDepth {
		return each(withDescendants(spans), spanNode)
	}
	nodes := each(spans, spanNode)
	for i, span := range spans {
		if len(span.Children) > 0 {
			nodes[i].Children = spanNodes(span.Children, depth+1)
		}
	}
	return nodes
}

// withDescendants lists spans and all below them by start, and parents first among equals.
func withDescendants(spans []*turn.Span) []*turn.Span {
	all := slices.Clone(spans)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Children...)
	}
	slices.SortStableFunc(all, func(a, b *turn.Span) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func spanNode(span *turn.Span) SpanNode {
	c := callOf(span)
	node := SpanNode{
		SpanID: span.ID.String(), Name: span.Name, Kind: spanKinds[span.Kind], Status: spanStatuses[span.Status],
		Component: cmp.Or(string(c.component), dialect.FitID(c.text(dialect.GroupComponent, "component"))),
		Tool:      c.tool(), Content: contentOf(span),
	}
	node.StartedAt, node.EndedAt, node.DurationMs = period(span.Start, span.End)
	if !span.ParentID.IsZero() {
		node.ParentSpanID = span.ParentID.String()
	}
	return node
}
