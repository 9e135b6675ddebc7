package web

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

func TestOnlyASenderWithNoRecordsIsCalledRefused(t *testing.T) {
	require.Equal(t, "Refused before it was read", senderName(diagnostics.Report{}))
	require.Equal(t, "Unnamed service", senderName(diagnostics.Report{Spans: 1}))
}
