package lenstest

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Answered is a question of MMLU-Pro's, with the letters that some models were recorded to answer.
type Answered struct {
	ID               int
	Question, Answer string
	Models           map[string]struct{ Answer string }
}

// Questions returns the recorded questions that policies are scored on, which are those with odd ids.
func Questions(t testing.TB) (all []Answered) {
	file, err := os.Open(NeedShared(t, "routing", "mmlu-pro.jsonl.gz"))
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var q Answered
		if require.NoError(t, lines.Decode(&q)); q.ID%2 == 1 {
			all = append(all, q)
		}
	}
	return all
}
