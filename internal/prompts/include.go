package prompts

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// reference is how a template includes a text prompt. The form is Langfuse's, so that its prompts work unchanged.
var reference = regexp.MustCompile(`@@@langfusePrompt:name=([^|\n]+)\|(?:version=([1-9]\d{0,8})|label=([a-z0-9_.-]+))@@@`)

func referenceIn(written string) Ref {
	match := reference.FindStringSubmatch(written)
	number, _ := strconv.Atoi(match[2]) // 0 beside a label
	return Ref{Name: match[1], Version: number, Label: match[3]}
}

func (t Template) references() (refs []Ref) {
	seen := map[string]bool{}
	for _, text := range t.texts() {
		for _, written := range reference.FindAllString(text, -1) {
			if !seen[written] {
				refs, seen[written] = append(refs, referenceIn(written)), true
			}
		}
	}
	return refs
}

// Inclusion says that one version includes another.
type Inclusion struct {
	By Ref `json:"by"`
	Of Ref `json:"of"`
}

// Resolve returns a version with the text of each prompt that it includes in place.
func (k *Keeper) Resolve(ctx context.Context, instance string, ref Ref) (*Version, error) {
	e := expansion{reader: k.committed(ctx, instance)}
	v, err := e.resolve(ref)
	if err == nil && e.fromTurn != nil && !v.FromTurn() {
		v.Source = e.fromTurn.Source
	}
	return v, err
}

// Include returns a text with that of each prompt that it includes in place.
func (k *Keeper) Include(ctx context.Context, instance, text string) (string, error) {
	e := expansion{reader: k.committed(ctx, instance), texts: map[Ref]string{}}
	t, err := e.expand(&Version{Template: Template{Type: Text, Text: text}}, nil)
	if err == nil && e.fromTurn != nil {
		err = e.fromTurn.NotKept("it is included")
	}
	return t.Text, err
}

func (r reader) checkIncludes(ref Ref) error {
	e := expansion{reader: r}
	_, err := e.resolve(ref)
	if err == nil && e.fromTurn != nil {
		return e.fromTurn.NotKept("it is included")
	}
	return err
}

func (e *expansion) resolve(ref Ref) (*Version, error) {
	v, err := e.get(ref)
	if err != nil {
		return nil, err
	}
	e.texts = map[Ref]string{}
	if v.Template, err = e.expand(v, nil); err != nil {
		return nil, err
	} else if v.Includes = e.made; e.made != nil {
		v.Variables = v.Template.Variables()
	}
	return v, nil
}

// expansion is the work of resolving one version.
type expansion struct {
	reader
	// texts has each version that was included, resolved.
	texts map[Ref]string
	made  []Inclusion
	// fromTurn is one of them that an erasure could take.
	fromTurn *Version
}

// expand is given the names of the prompts that lead to v.
func (e *expansion) expand(v *Version, above []string) (Template, error) {
	above = append(above, v.Name)
	texts, by := map[Ref]string{}, cmp.Or(v.Ref().String(), "the text")
	for _, ref := range v.references() {
		if slices.Contains(above, ref.Name) {
			return Template{}, refusal.Invalid("%s includes %s, so that prompt would include itself", by, ref)
		} else if len(e.made) == limits.PromptInclusions {
			return Template{}, refusal.Invalid("a prompt includes at most %d others", limits.PromptInclusions)
		}
		other, err := e.get(ref)
		switch {
		case errors.Is(err, refusal.ErrNotFound):
			return Template{}, refusal.Invalid("%s includes %s, but %s", by, ref, err)
		case err != nil:
			return Template{}, err
		case other.Type != Text:
			return Template{}, refusal.Invalid("%s includes %s, but only a text prompt can be included", by, ref)
		case other.FromTurn():
			e.fromTurn = other
		}
		e.made = append(e.made, Inclusion{v.Ref(), other.Ref()})
		if _, done := e.texts[other.Ref()]; !done {
			t, err := e.expand(other, above)
			if err != nil {
				return Template{}, err
			}
			e.texts[other.Ref()] = t.Text
		}
		texts[ref] = e.texts[other.Ref()]
	}
	added := 0
	t := v.rewritten(func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(written string) string {
			text := texts[referenceIn(written)]
			if added += len(text); added > limits.PromptBytes {
				return ""
			}
			return text
		})
	})
	if added > limits.PromptBytes {
		return t, errTooLarge
	}
	return t, t.check()
}

// includers is under the name of a prompt that others include. Of is as they wrote it.
var includers = records.Declare(records.Type[[]Inclusion]{Name: "prompt includers"})

// noteIncluder records that a version includes others, or that it no longer does.
func noteIncluder(tx *records.Tx, instance string, v *Version, includes bool) error {
	for _, of := range v.references() {
		ref, inclusion := includers.At(instance, of.Name), Inclusion{v.Ref(), of}
		all, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		}
		if *all = slices.DeleteFunc(*all, func(i Inclusion) bool { return i == inclusion }); includes {
			*all = append(*all, inclusion)
		}
		if len(*all) == 0 {
			ref.Delete(tx)
		} else {
			ref.Put(tx, all)
		}
	}
	return nil
}

// keepsIncluders refuses a change to a prompt that takes away what another one includes.
func keepsIncluders(tx *records.Tx, instance string, before, after *Prompt) error {
	all, err := includers.At(instance, before.Name).GetOrZero(tx)
	if err != nil {
		return err
	}
	for _, i := range *all {
		_, errBefore := before.numberOf(i.Of)
		if _, err := after.numberOf(i.Of); err != nil && errBefore == nil {
			return refusal.Conflict("%s includes %s: delete that version first", i.By, i.Of)
		}
	}
	return nil
}
