package turn

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strings"
	"unsafe"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Ref refers to a body.
type Ref struct {
	Kind         dialect.Kind
	Availability dialect.Availability
	// Hash is the hex SHA-256 of the body, and Bytes its length, if it has text.
	Hash  string
	Bytes int
}

const (
	// block is the step in which prompts are compared, and at which a hash can resume.
	block = 2048
	// conversations is how many can take turns, as an agent and its helpers do, and each still resume.
	conversations = 4
)

// digester hashes a turn's bodies. Each prompt repeats the one before, and comparing the two is far
// cheaper than hashing, so it resumes from their common prefix.
type digester struct {
	recent []*hashed // the latest first
}

type hashed struct {
	text  string
	after []checkpoint // each whole block
}

type checkpoint struct {
	state  hash.Hash
	masked bool
}

func (d *digester) ref(body dialect.Body) Ref {
	ref := Ref{Kind: body.Kind, Availability: dialect.Absence(body.Text)}
	switch {
	case ref.Availability != dialect.Available:
		return ref
	case body.Kind == dialect.KindPrompt && len(body.Text) >= block:
		var masked bool
		if ref.Hash, masked = d.resume(body.Text); masked {
			ref.Availability = dialect.Masked
		}
	default:
		ref.Hash, ref.Availability = hashText(body.Text), body.Availability()
	}
	ref.Bytes = len(body.Text)
	return ref
}

func (d *digester) resume(text string) (sum string, masked bool) {
	h, blocks := d.closest(text)
	h.text, h.after = text, h.after[:blocks]
	at := checkpoint{state: sha256.New()}
	if blocks > 0 {
		at = h.after[blocks-1].clone()
	}
	for from := blocks * block; from < len(text); from += block {
		to := min(from+block, len(text))
		at.state.Write(bytesOf(text[from:to]))
		at.masked = at.masked || strings.Contains(text[max(from-len(dialect.MarkerMasked), 0):to], dialect.MarkerMasked)
		if to-from == block {
			h.after = append(h.after, at.clone())
		}
	}
	return hex.EncodeToString(at.state.Sum(nil)), at.masked
}

// closest returns the recent prompt that shares the most blocks with text, or else one to overwrite.
func (d *digester) closest(text string) (best *hashed, blocks int) {
	place := len(d.recent) - 1
	for i, h := range d.recent {
		if shared := sharedBlocks(h.text, text); shared > blocks {
			place, blocks = i, shared
		}
	}
	if blocks == 0 && len(d.recent) < conversations {
		place, d.recent = len(d.recent), append(d.recent, new(hashed))
	}
	best = d.recent[place]
	d.recent = slices.Insert(slices.Delete(d.recent, place, place+1), 0, best)
	return best, blocks
}

func (c checkpoint) clone() checkpoint {
	c.state, _ = c.state.(hash.Cloner).Clone() // SHA-256 always can
	return c
}

func sharedBlocks(a, b string) (blocks int) {
	for len(a) >= block && len(b) >= block && a[:block] == b[:block] {
		a, b, blocks = a[block:], b[block:], blocks+1
	}
	return blocks
}

func hashText(text string) string {
	sum := sha256.Sum256(bytesOf(text))
	return hex.EncodeToString(sum[:])
}

// bytesOf saves copying a body only to hash it.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
