package dialect

import (
	"regexp"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// NoReason is the problem of a turn whose steps failed without saying why.
const NoReason = "(no reason given)"

// reasonMember matches a member of JSON or of a printed dict that says what went wrong, as in a provider's reply.
// Its groups are the name, and the value if that is a string.
const reasonMember = `(['"](?:error|message|msg|detail|reason|type|code|tool_name)['"]: *)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")?`

var (
	// varying matches what differs between two sightings of one error: addresses, quoted values, and words with a digit.
	// It matches a reasonMember first, so that its quotes are not taken for a value's.
	varying    = regexp.MustCompile(reasonMember + `|\bhttps?://\S+|\S+@\S+\.\w+|\B'[^']*'\B|"[^"]*"|[\w.:/-]*\d(?:[\w.:/-]*\w)?`)
	httpStatus = regexp.MustCompile(`^[45]\d\d$`)
	beforeCode = regexp.MustCompile(`(?i)(^|code|status|http|error)\W*$`)
)

func problemOf(r *otlp.Record) string {
	message, _, _ := strings.Cut(strings.TrimSpace(Open(r).ErrorMessage()), "\n")
	return cutLabel(withoutVarying(strings.ReplaceAll(message[:min(len(message), 2*limits.LabelBytes)], "\x00", "")))
}

// withoutVarying puts an ellipsis for all that varies, but for an HTTP status.
func withoutVarying(message string) string {
	var kept strings.Builder
	from := 0
	for _, at := range varying.FindAllStringSubmatchIndex(message, -1) {
		switch isMember, value := at[2] >= 0, at[4:6]; {
		case isMember && value[0] >= 0:
			kept.WriteString(message[from:value[0]+1] + withoutVarying(message[value[0]+1:value[1]-1]))
			from = value[1] - 1
		case isMember, httpStatus.MatchString(message[at[0]:at[1]]) && beforeCode.MatchString(message[:at[0]]):
		default:
			kept.WriteString(message[from:at[0]] + "…")
			from = at[1]
		}
	}
	return kept.String() + message[from:]
}
