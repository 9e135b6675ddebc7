package verify

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

// Agree reports whether two answers to a task say the same.
func Agree(spec *intent.Spec, a, b string) bool {
	if spec.Choices != "" {
		return choice(spec, a) == choice(spec, b)
	}
	a, b = conclusion(a), conclusion(b)
	if strings.EqualFold(a, b) {
		return true
	}
	if denies(a) != denies(b) {
		return false
	}
	// What the task itself says is no evidence: "The capital is Paris" and "Paris" must agree, and
	// "The capital is Lyon" must not.
	given := prose.SetOf(append(prose.Terms(spec.Text), prose.Numbers(spec.Text)...))
	isGiven := func(term string) bool { return given[term] }
	x, y := claims(a), claims(b)
	if newX, newY := slices.DeleteFunc(slices.Clone(x), isGiven), slices.DeleteFunc(slices.Clone(y), isGiven); len(newX)+len(newY) > 0 {
		x, y = newX, newY
	}
	if len(x) > len(y) {
		x, y = y, x
	}
	known := prose.SetOf(y)
	const short, overlap = 3, 0.6
	share := prose.Share(x, known)
	foreignFigure := slices.ContainsFunc(x, func(term string) bool { return isFigure(term) && !known[term] })
	return len(x) > 0 && !foreignFigure && (share == 1 || len(x) > short && share >= overlap)
}

var negativeFigure = regexp.MustCompile(`(?:^|[\s=(])[-−]\d`)

// claims returns an answer's distinct terms, with each number whole.
func claims(answer string) []string {
	return prose.Distinct(append(slices.DeleteFunc(prose.Terms(answer), isFigure), prose.Numbers(answer)...))
}

func isFigure(term string) bool { return term[0] >= '0' && term[0] <= '9' }

var denials = prose.Set("no not never t false")

// denies reports whether an answer is negated, by a word or by a minus sign.
func denies(answer string) bool {
	return negativeFigure.MatchString(answer) != slices.ContainsFunc(prose.Words(answer), func(word string) bool { return denials[word] })
}

// conclusion returns what follows a reply's last "answer:" or "answer is", or else the whole reply.
func conclusion(reply string) string {
	for end := len(reply); ; {
		at := max(strings.LastIndex(reply[:end], "nswer"), strings.LastIndex(reply[:end], "NSWER"))
		if at < 0 {
			return reply
		}
		rest := strings.TrimLeft(reply[at+len("nswer"):], `*" `)
		for _, link := range []string{":", "is:", "is ", "is\n"} {
			if answer, ok := strings.CutPrefix(rest, link); ok {
				return strings.Trim(answer, "* \n.")
			}
		}
		end = at
	}
}

var (
	leadingLetter = regexp.MustCompile(`^(?:[Oo]ption |[Cc]hoice |\\boxed)?[^\pL\d]*(?:([A-Za-z])(?:$|[^\pL\d '’])|([B-HJ-Z]) )`)
	markedLetter  = regexp.MustCompile(`(?:\(|\*\*|[Oo]ption |boxed\{)([A-Z])\b`)
)

// choice returns the letter of the option that a reply picks, or "".
func choice(spec *intent.Spec, reply string) string {
	answer, letter := conclusion(reply), ""
	if m := leadingLetter.FindStringSubmatch(prose.Clip(answer, 40)); m != nil {
		letter = strings.ToUpper(m[1] + m[2])
	} else if all := markedLetter.FindAllStringSubmatch(answer, -1); all != nil {
		letter = all[len(all)-1][1]
	} else {
		for line := range strings.Lines(spec.Text) {
			// The reply may give the option's text in place of its letter.
			if line = strings.Trim(line, " (.\n"); len(line) > 3 && strings.EqualFold(line[3:], strings.TrimRight(answer, ".")) {
				letter = strings.ToUpper(line[:1])
			}
		}
	}
	if !strings.Contains(spec.Choices, letter) {
		return ""
	}
	return letter
}
