package evaluator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRulesGiveWayOnlyToIngest(t *testing.T) {
	assert.Zero(t, restAfter(time.Second, 0))
	assert.Equal(t, 50*time.Millisecond, restAfter(time.Second, 10*time.Millisecond))
	assert.Equal(t, 5*time.Second, restAfter(time.Second, 8*time.Second), "eight senders leave them as much as one")
	assert.Equal(t, longestRest, restAfter(time.Minute, time.Minute))
}
