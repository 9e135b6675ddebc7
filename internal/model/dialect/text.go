package dialect

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// FitID returns a copy of id that fits the Lens schema. One that is too long, or not UTF-8, ends in
// a digest of the whole, so that different ids stay different.
func FitID(id string) string {
	if utf8.ValidString(id) && (len(id) <= limits.IDLength || utf8.RuneCountInString(id) <= limits.IDLength) {
		return strings.Clone(id)
	}
	sum := sha256.Sum256([]byte(id))
	suffix := "~" + hex.EncodeToString(sum[:12])
	return Clip(id, limits.IDLength-len(suffix)) + suffix
}

// Clip returns a copy of the first characters of text, as valid UTF-8.
func Clip(text string, characters int) string {
	if len(text) > characters {
		for at := range text {
			if characters == 0 {
				text = text[:at]
				break
			}
			characters--
		}
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}
