package wordindex_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

func TestIndexListsEveryPage(t *testing.T) {
	for _, vocabulary := range []int{1, 300, 20_000} {
		random := rand.New(rand.NewPCG(3, uint64(vocabulary)))
		var index wordindex.Postings
		want := map[uint64][]uint32{}
		for number := range uint32(200) {
			page := number*number ^ 5 // far apart, and not all in order
			for range 150 {
				words.Each(fmt.Sprint("w", random.IntN(vocabulary)), func(word words.Word) {
					index.Add(page, word.Hash)
					want[word.Hash] = append(want[word.Hash], page)
				})
			}
		}
		shards, extra := index.Shards(), 0
		for hash, pages := range want {
			stored, err := wordindex.PagesIn(shards[wordindex.ShardOf(hash, len(shards))], hash, len(shards))
			require.NoError(t, err)
			live := index.Pages(hash)
			require.Subset(t, live, pages)
			require.Subset(t, stored, live)
			extra += min(len(stored)-len(live), 1)
		}
		require.LessOrEqual(t, extra, len(want)/30)
	}
}
