package verify

import (
	"slices"
	"unicode"

	"github.com/abadojack/whatlanggo"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

type certainty int

const (
	unsure certainty = iota
	yes
	no
)

func (v *Verdict) translation(spec *intent.Spec) {
	v.skip("whether the translation keeps the meaning")
	if spec.Target == nil {
		v.skip("target_language: the task names none that the router can recognise")
		return
	}
	v.language(spec.Target, spec.Material)
}

// language checks that the answer is in the target language, and is not just the original again.
func (v *Verdict) language(target *intent.Language, original string) {
	words := prose.Words(v.Answer)
	verdict := writtenIn(v.Answer, target)
	switch {
	case verdict != yes && len(words) > 1 && slices.Equal(words, prose.Words(original)):
		// A single word may well be the same in both languages.
		v.check("target_language", false, "the reply repeats the text untranslated")
	case verdict == unsure:
		v.skip("target_language: the reply is too short to tell")
	default:
		v.check("target_language", verdict == yes, "the reply is not in %s", target.Name)
	}
}

// english holds common words that are no words of the other languages written in Latin letters.
var english = prose.Set("the and with this that you your have from what which they there their would about is are was of it here not")

// writtenIn judges a text's language. Trigrams confuse neighbouring languages in a short text, so only
// a wrong script, a confident detection or plain English counts against it.
func writtenIn(text string, language *intent.Language) certainty {
	text = prose.Clip(text, 2000)
	detected := whatlanggo.Detect(text)
	if detected.Lang == language.Lang {
		return yes
	}
	if detected.Script == nil {
		return unsure
	}
	alone := whatlanggo.DetectWithOptions(text, whatlanggo.Options{Whitelist: map[whatlanggo.Lang]bool{language.Lang: true}})
	// Japanese with few kana is mostly Han.
	if language.Lang == whatlanggo.Jpn && detected.Script == unicode.Han {
		return unsure
	}
	const longEnough = 8
	words := prose.Words(text)
	isEnglish := len(prose.Distinct(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !english[word] })))
	switch {
	case alone.Lang != language.Lang, detected.IsReliable() && len(words) >= longEnough:
		return no
	case language.Lang != whatlanggo.Eng && isEnglish >= 2 && (detected.Lang == whatlanggo.Eng || isEnglish >= 3):
		return no
	case language.Lang == whatlanggo.Eng && isEnglish >= 2:
		return yes
	}
	return unsure
}
