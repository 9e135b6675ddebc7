package diagnostics

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

type testSender struct {
	board           *Board
	client, service string
}

func (s testSender) request() context.Context {
	time.Sleep(time.Microsecond) // so that it begins after the last one ended, on a coarse clock too
	return WithClient(context.Background(), Sender{"http", s.client}, ClientAt("127.0.0.1:1", ""))
}

func (s testSender) sends(droppedAttributes uint32) {
	origin := &otlp.Origin{RawResource: []byte(s.service), Resource: otlp.Attrs{{Key: "service.name", Value: otlp.StringValue(s.service)}}}
	s.board.Stored(s.request(), "default", []otlp.Record{{
		Origin: origin, TraceID: otlp.TraceID{1}, ParentID: otlp.SpanID{1}, Start: time.Now().UnixNano(), DroppedAttrs: droppedAttributes,
	}})
}

func (b *Board) shows(code Code) bool {
	for _, report := range b.Reports("default") {
		for _, problem := range report.Problems {
			if problem.Code == code {
				return true
			}
		}
	}
	return false
}

func TestAHealthyNeighbourMendsNoLastingProblem(t *testing.T) {
	board := &Board{}
	neighbour, broken := testSender{board, "sdk", "neighbour"}, testSender{board, "sdk", "broken"}
	neighbour.sends(0)
	board.Refused(testSender{board, "", ""}.request(), "default", WrongPort, "")
	for range 2 {
		board.Refused(broken.request(), "default", WrongPath, "")
		for range 2 * mostProof {
			neighbour.sends(0)
		}
	}
	require.True(t, board.shows(WrongPath))
	require.True(t, board.shows(WrongPort))
	for range relapseFactor {
		broken.sends(0)
	}
	require.False(t, board.shows(WrongPath))
}

func TestAnIntermittentProblemStaysInView(t *testing.T) {
	board := &Board{}
	s := testSender{board, "sdk", "shop"}
	s.sends(1)
	s.sends(0)
	require.False(t, board.shows(DroppedAttributes))
	for range 5 {
		s.sends(1)
		s.sends(0)
		s.sends(0)
		require.True(t, board.shows(DroppedAttributes))
	}
}
