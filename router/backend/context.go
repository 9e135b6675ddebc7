package backend

import "regexp"

// contexts gives families of models a context that none of them exceeds. The price catalogue has figures too,
// but some are lower than what the provider takes, and a budget could be passed by the difference.
var contexts = []struct {
	models *regexp.Regexp
	tokens int64
}{
	{regexp.MustCompile(`(^|/)gpt-4o`), 128_000},
	{regexp.MustCompile(`(^|/)o[134](-|$)|claude-(3|(haiku|sonnet|opus)-4([-.][015])?(-\d{8}|$))`), 200_000},
	{regexp.MustCompile(`(^|/)gpt-5(\.[1-3])?(-|$)`), 400_000},
	{regexp.MustCompile(`(^|/)gpt-(4\.1|5)|claude-|gemini-[23]`), 1_050_000},
}

func contextOf(model string) int64 {
	for _, family := range contexts {
		if family.models.MatchString(model) {
			return family.tokens
		}
	}
	return 2_000_000
}
