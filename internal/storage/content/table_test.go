package content

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATableThatCanGrowForgetsNothing(t *testing.T) {
	small := table{most: 256, epoch: 1}
	const alike = bucketSlots + 1 // in one bucket of the first 32
	for i := range byte(alike) {
		small.put(Address{32 * i, 1: i}, Source{Offset: uint32(i)})
	}
	for i := range byte(alike) {
		source, found := small.get(Address{32 * i, 1: i})
		require.True(t, found)
		require.EqualValues(t, i, source.Offset)
	}
}
