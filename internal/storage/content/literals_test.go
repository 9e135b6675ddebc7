package content

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFrameOfLiteralsIsReadAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []int{1, 5, 11, 12, 13, 255, 256, 1023, 1024, 24 << 10, blockMaximumSize - 1, blockMaximumSize, blockMaximumSize + 1, 3*blockMaximumSize + 40}
	for _, size := range sizes {
		for _, letters := range []int{1, 2, 27, 200, 256} {
			plain := make([]byte, size)
			for i := range plain {
				plain[i] = byte(random.IntN(letters))
			}
			frame := appendLiterals([]byte("before"), plain)[len("before"):]
			read, err := Decompress(frame)
			require.NoError(t, err, "%d bytes of %d letters", size, letters)
			require.Equal(t, plain, read)
			if letters == 27 && size > 1000 {
				require.Less(t, len(frame), size*2/3)
			}

			frame[len(frame)/2] ^= 1
			read, err = Decompress(frame)
			require.True(t, err != nil || string(read) == string(plain), "a flipped bit changed the text unseen")
		}
	}
}
