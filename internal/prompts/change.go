package prompts

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Draft is a version to be saved. Its type may be left out.
type Draft struct {
	Name string `json:"name"`
	Template
	// Labels move to it. Tags replace the prompt's, unless they are nil.
	Labels        []string `json:"labels,omitempty"`
	Tags          []string `json:"tags,omitzero"`
	CommitMessage string   `json:"commitMessage,omitempty"`

	// Version is given only for a copy from elsewhere, which also keeps its Author and Created. Copies may come in any
	// order and more than once, so what they include need not be there yet. A copy leaves the labels and tags that
	// were last changed here, and does not bring back a version that was deleted here.
	Version int       `json:"version,omitzero"`
	Author  string    `json:"author,omitempty"`
	Created time.Time `json:"createdAt,omitzero"`

	Source dataset.Source `json:"-"`
	SeenAs string         `json:"-"`
}

func (d *Draft) check() error {
	switch {
	case d.Version < 0 || d.Version > math.MaxInt32:
		return refusal.Invalid("the number of a version is from 1 to %d", math.MaxInt32)
	case d.Version == 0 && (d.Author != "" || !d.Created.IsZero()):
		return refusal.Invalid("only a copy, which gives its version, may give its author and its date")
	case len(d.CommitMessage) > limits.PromptNoteBytes || len(d.Author) > limits.PromptNoteBytes:
		return refusal.Invalid("a commit message and an author have at most %d bytes each", limits.PromptNoteBytes)
	}
	return cmp.Or(checkName("a prompt", d.Name), d.Template.check())
}

// edit is one transaction's change to one prompt.
type edit struct {
	*stored
	reader
	tx           *records.Tx
	instance, by string
	now          time.Time
	copying      bool
	// mustResolve lists the versions that have to be usable afterwards.
	mustResolve []int
}

// change applies an edit, and returns the version that it names, if any.
func (k *Keeper) change(instance, by, name string, creates bool, apply func(*edit) (int, error)) (v *Version, err error) {
	ref, commit := prompts.At(instance, name), k.Records.Update
	if creates {
		commit = k.Records.Admit
	}
	err = commit(func(tx *records.Tx) (err error) {
		e := &edit{reader: within(tx, instance), tx: tx, instance: instance, by: by, now: time.Now().UTC()}
		if e.stored, err = e.existing(name); creates && errors.Is(err, refusal.ErrNotFound) {
			e.stored, err = ref.GetOrZero(tx)
		}
		if err != nil {
			return err
		}
		e.Name = name
		before := e.Prompt
		e.Versions, e.Labels = slices.Clone(e.Versions), map[string]int{}
		maps.Copy(e.Labels, before.Labels)
		number, err := apply(e)
		if err != nil {
			return err
		}
		if slices.Equal(e.Versions, before.Versions) && maps.Equal(e.Labels, before.Labels) && slices.Equal(e.Tags, before.Tags) {
			e.now = e.Updated // a version that is copied again changes nothing
		}
		if e.store(); len(e.Labels) > limits.PromptLabels || len(e.Tags) > limits.PromptLabels {
			return refusal.Invalid("a prompt has at most %d labels, and as many tags", limits.PromptLabels)
		}
		for _, number := range e.mustResolve {
			if err := e.checkIncludes(Ref{Name: name, Version: number}); err != nil {
				return err
			}
		}
		if number != 0 {
			v, err = e.get(Ref{Name: name, Version: number})
		}
		return cmp.Or(err, keepsIncluders(tx, instance, &before, &e.Prompt))
	}, ref)
	return v, err
}

func (e *edit) store() {
	if e.Updated = e.now; len(e.Versions) == 0 {
		*e.stored = stored{Prompt: Prompt{Name: e.Name}, Highest: e.Highest}
	} else {
		e.Labels[Latest] = slices.Max(e.Versions)
		e.Moves = e.Moves[max(0, len(e.Moves)-limits.PromptMoves):]
	}
	prompts.At(e.instance, e.Name).Put(e.tx, e.stored)
}

// Save adds a version. by is a person's address or a key's id.
func (k *Keeper) Save(instance, by string, d Draft) (*Version, error) {
	if d.Type == "" && len(d.Messages) > 0 {
		d.Type = Chat
	}
	d.Type = cmp.Or(d.Type, Text)
	if err := d.check(); err != nil {
		return nil, err
	}
	return k.change(instance, by, d.Name, true, func(e *edit) (int, error) {
		v := &Version{
			Name: d.Name, Version: cmp.Or(d.Version, e.Highest+1), Template: d.Template, CommitMessage: d.CommitMessage,
			Author: cmp.Or(d.Author, by), Created: cmp.Or(d.Created.UTC(), e.now), Source: d.Source, SeenAs: d.SeenAs,
		}
		if err := e.add(v); err != nil {
			return 0, err
		}
		if e.now = v.Created; e.now.Before(e.Updated) {
			e.now = e.Updated
		}
		labels := d.Labels
		if e.copying = d.Version != 0; e.copying {
			labels = slices.DeleteFunc(slices.Clone(labels), e.wasMovedHere)
		}
		if err := cmp.Or(e.addLabels(v.Version, labels), e.setTags(d.Tags)); err != nil {
			return 0, err
		}
		if e.mustResolve = nil; d.Version == 0 {
			e.mustResolve = []int{v.Version}
		}
		return v.Version, nil
	})
}

func (e *edit) add(v *Version) error {
	i, taken := slices.BinarySearch(e.Versions, v.Version)
	switch {
	case taken:
		old, err := e.version(v.Ref())
		if err == nil && !old.equal(v.Template) {
			err = refusal.Conflict("the prompt %q has another version %d already, and a version never changes", v.Name, v.Version)
		}
		return err
	case slices.Contains(e.Deleted, v.Version):
		return refusal.Conflict("it was deleted here, and a copy does not bring version %d back", v.Version)
	case len(e.Versions) > 0 && e.Type != v.Type:
		return refusal.Invalid("%q is a %s prompt, and so are all its versions: save a %s prompt under another name", v.Name, e.Type, v.Type)
	case len(e.Versions) >= limits.PromptVersions:
		return refusal.Conflict("a prompt has at most %d versions: delete some first", limits.PromptVersions)
	}
	e.Type, e.Versions, e.Highest = v.Type, slices.Insert(e.Versions, i, v.Version), max(e.Highest, v.Version)
	versions.At(e.instance, versionID(v.Ref())).Put(e.tx, v)
	if v.FromTurn() {
		fromTurns.At(e.instance, versionID(v.Ref())).Put(e.tx, &fromTurn{v.Ref(), v.Source})
	}
	return noteIncluder(e.tx, e.instance, v, true)
}

// SetTags replaces a prompt's tags.
func (k *Keeper) SetTags(instance, name string, tags []string) error {
	_, err := k.change(instance, "", name, false, func(e *edit) (int, error) { return 0, e.setTags(append([]string{}, tags...)) })
	return err
}

func (e *edit) setTags(tags []string) (err error) {
	if tags == nil || e.copying && e.TaggedHere {
		return nil
	}
	before := e.Tags
	e.Tags = nil
	for _, tag := range tags[:min(len(tags), 2*limits.PromptLabels)] {
		if err = cmp.Or(err, checkName("a tag", tag)); !slices.Contains(e.Tags, tag) {
			e.Tags = append(e.Tags, tag)
		}
	}
	e.TaggedHere = e.TaggedHere || !e.copying && !slices.Equal(e.Tags, before)
	return err
}

// Delete removes the version that a number or a label names. With neither, it removes them all.
func (k *Keeper) Delete(instance, by string, ref Ref) error {
	// One transaction takes only so many. The newest go last, so one that is cut short leaves the prompt in use.
	const atOnce = 100
	for more := true; more; {
		_, err := k.change(instance, by, ref.Name, false, func(e *edit) (int, error) {
			number, err := e.numberOf(ref)
			numbers := []int{number}
			if more = false; ref == (Ref{Name: ref.Name}) {
				numbers, more = slices.Clone(e.Versions[:min(len(e.Versions), atOnce)]), len(e.Versions) > atOnce
				err = keepsIncluders(e.tx, instance, &e.Prompt, &Prompt{})
			}
			for i := 0; i < len(numbers) && err == nil; i++ {
				err = e.remove(numbers[i])
			}
			return 0, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) remove(number int) error {
	ref := Ref{Name: e.Name, Version: number}
	v, err := e.version(ref)
	if errors.Is(err, records.ErrMalformed) {
		v = &Version{}
	} else if err != nil {
		return err
	}
	for _, label := range e.LabelsOf(number) {
		e.move(label, 0, false)
	}
	e.Versions = slices.DeleteFunc(e.Versions, func(n int) bool { return n == number })
	e.Deleted = append(e.Deleted[max(0, len(e.Deleted)+1-limits.PromptVersions):], number)
	versions.At(e.instance, versionID(ref)).Delete(e.tx)
	fromTurns.At(e.instance, versionID(ref)).Delete(e.tx)
	return noteIncluder(e.tx, e.instance, v, false)
}
