package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// pseudonymKey is the same for every store, so that an id is still found after an export and import.
const pseudonymKey = "lenscol pseudonym"

// Pseudonym masks an id so that different ones stay different, but for letter case. Otherwise all
// users known by e-mail address would become one, and erasing one would erase them all.
func Pseudonym(id string) string { return pseudonym(id, []byte(pseudonymKey)) }

func pseudonym(id string, key []byte) string {
	if isPseudonym(id) {
		return id
	}
	digest := hmac.New(sha256.New, key)
	digest.Write([]byte(strings.ToLower(dialect.PlainText(id))))
	return fmt.Sprintf("%s-%x", dialect.MarkerMasked, digest.Sum(nil)[:8])
}

func isPseudonym(text string) bool {
	digest, found := strings.CutPrefix(text, dialect.MarkerMasked+"-")
	return found && len(digest) == 16 && strings.Trim(digest, "0123456789abcdef") == ""
}

// Aliases returns the ids that one may be stored as, whatever is masked now. A store of format 1 keyed its
// pseudonyms with a salt of its own.
func Aliases(id string, salt []byte) []string {
	if id == "" || isPseudonym(id) {
		return []string{id}
	}
	if salt == nil {
		return []string{id, Pseudonym(id)}
	}
	return []string{id, Pseudonym(id), pseudonym(id, salt)}
}
