package intent

import (
	"slices"
	"strings"

	"github.com/abadojack/whatlanggo"

	"github.com/lenscol/lenscol/router/prose"
)

// Language is one that the router can recognise in a text.
type Language struct {
	Name string
	// Code is its ISO 639-1 code.
	Code string
	Lang whatlanggo.Lang
}

// languages maps names and codes, in lower case.
var languages = func() map[string]*Language {
	byName := map[string]*Language{}
	for lang, name := range whatlanggo.Langs {
		language := &Language{Name: name, Code: lang.Iso6391(), Lang: lang}
		byName[strings.ToLower(name)] = language
		if language.Code != "" {
			byName[language.Code] = language
		}
	}
	byName["persian"].Code = "fa"
	for alias, name := range map[string]string{
		"chinese": "mandarin", "farsi": "persian", "fa": "persian", "norwegian": "bokmal", "slovenian": "slovene", "filipino": "tagalog",
		"français": "french", "deutsch": "german", "español": "spanish", "italiano": "italian", "português": "portuguese",
	} {
		byName[alias] = byName[name]
	}
	return byName
}()

var varieties = prose.Set("simplified traditional brazilian european british american canadian mexican swiss formal informal plain simple")

// languageAfter returns the last language that follows one of the prepositions.
func languageAfter(text string, prepositions ...string) *Language {
	words := slices.DeleteFunc(prose.Words(text), func(word string) bool { return varieties[word] })
	for i := len(words) - 1; i > 0; i-- {
		// A code is also often an English word, so it counts only at the end or before "to".
		isCode := len(words[i]) == 2 && i < len(words)-1 && words[i+1] != "to"
		if language := languages[words[i]]; language != nil && !isCode && slices.Contains(prepositions, words[i-1]) {
			return language
		}
	}
	return nil
}
