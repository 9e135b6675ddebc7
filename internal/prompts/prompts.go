// Package prompts keeps managed prompts: templates in versions that never change, under labels that move.
package prompts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Prompt is what all of a name's versions share.
type Prompt struct {
	Name string   `json:"name"`
	Type Type     `json:"type"`
	Tags []string `json:"tags"`
	// Versions are in rising order.
	Versions []int `json:"versions"`
	// Labels has the version of each label, Latest included.
	Labels map[string]int `json:"labels"`
	// Moves are the most recent, oldest first.
	Moves   []Move    `json:"moves,omitempty"`
	Updated time.Time `json:"updatedAt"`
}

// Move is a label's step from one version to another. Zero is no version.
type Move struct {
	Label string    `json:"label"`
	From  int       `json:"from,omitzero"`
	To    int       `json:"to,omitzero"`
	By    string    `json:"by,omitempty"`
	At    time.Time `json:"at"`
	// Back says that it rolled an earlier move back.
	Back bool `json:"back,omitzero"`
	// Copied says that it came with a copy from elsewhere.
	Copied bool `json:"copied,omitzero"`
}

// Version is a template as it was saved, with the labels and the tags that it has now.
type Version struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	Template
	CommitMessage string    `json:"commitMessage,omitempty"`
	Author        string    `json:"author,omitempty"`
	Created       time.Time `json:"createdAt"`
	// Source is the turn that its text came from. Until the version is kept, erasing that turn erases it.
	Source dataset.Source `json:"source,omitzero"`
	// SeenAs is the `prompt` label that turns with these instructions had before it was saved.
	SeenAs string `json:"seenAs,omitempty"`

	// The rest is worked out as it is read.
	Labels []string `json:"labels"`
	Tags   []string `json:"tags"`
	// Updated is when a label last came or went, or else Created.
	Updated   time.Time `json:"updatedAt,omitzero"`
	Variables []string  `json:"variables"`
	// Includes lists the versions that Resolve put in.
	Includes []Inclusion `json:"includes,omitempty"`
}

// Ref names the version by its number.
func (v *Version) Ref() Ref { return Ref{Name: v.Name, Version: v.Version} }

// Title names the version with its labels.
func (v *Version) Title() string {
	if len(v.Labels) == 0 {
		return v.Ref().String()
	}
	return fmt.Sprintf("%s (%s)", v.Ref(), strings.Join(v.Labels, ", "))
}

// stored outlives a prompt's last version, so that no number is given twice: old turns still name it.
type stored struct {
	Prompt
	Highest int `json:"highest"`
	// TaggedHere and Deleted are what a later copy must not undo. Deleting the whole prompt clears both.
	TaggedHere bool  `json:"taggedHere,omitzero"`
	Deleted    []int `json:"deleted,omitempty"`
}

var (
	prompts  = records.Declare(records.Type[stored]{Name: "prompt"})
	versions = records.Declare(records.Type[Version]{Name: "prompt version"})
)

func versionID(r Ref) string { return fmt.Sprintf("%s%010d", records.ID(r.Name), r.Version) }

// Keeper reads and changes every instance's prompts. It refuses with the errors of package refusal.
type Keeper struct {
	Records *records.DB
	Queries *query.Service
}

// List returns an instance's prompts by name, without their moves.
func (k *Keeper) List(ctx context.Context, instance string) ([]Prompt, error) {
	all := []Prompt{}
	err := prompts.Scan(ctx, k.Records, records.Range{Instance: instance}, func(_ string, p *stored) error {
		if p.Moves = nil; len(p.Versions) > 0 {
			all = append(all, p.Prompt)
		}
		return nil
	})
	return all, err
}

// Prompt returns the one of a name.
func (k *Keeper) Prompt(ctx context.Context, instance, name string) (*Prompt, error) {
	p, err := k.committed(ctx, instance).existing(name)
	if err != nil {
		return nil, err
	}
	return &p.Prompt, nil
}

// Get returns a version as it was written. Resolve returns it ready for use.
func (k *Keeper) Get(ctx context.Context, instance string, ref Ref) (*Version, error) {
	return k.committed(ctx, instance).get(ref)
}

// Versions returns at most limit of a prompt's versions, newest first: those below a number, or from the latest if
// that is 0. A limit of 0 is none.
func (k *Keeper) Versions(ctx context.Context, instance, name string, below, limit int) ([]*Version, error) {
	p, err := k.Prompt(ctx, instance, name)
	if err != nil {
		return nil, err
	}
	r := records.Range{Instance: instance, Prefix: records.ID(name), Reverse: true, Limit: limit}
	if below > 0 {
		r.To = versionID(Ref{Name: name, Version: below})
	}
	found, err := versions.List(ctx, k.Records, r)
	for _, v := range found {
		p.describe(v)
	}
	return found, err
}

func (p *Prompt) describe(v *Version) *Version {
	v.Labels, v.Tags, v.Updated, v.Variables = p.LabelsOf(v.Version), p.Tags, v.Created, v.Template.Variables()
	for _, move := range p.Moves {
		if move.From == v.Version || move.To == v.Version {
			v.Updated = move.At
		}
	}
	return v
}

// LabelsOf returns a version's labels, sorted.
func (p *Prompt) LabelsOf(version int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Labels)), func(label string) bool { return p.Labels[label] != version })
}

func (p *Prompt) numberOf(ref Ref) (int, error) {
	switch {
	case ref.Version != 0 && ref.Label != "":
		return 0, refusal.Invalid("name a version by its number or by a label, not by both")
	case ref.Label != "" && p.Labels[ref.Label] == 0:
		return 0, refusal.NotFound("no version of the prompt %q has the label %q", p.Name, ref.Label)
	case ref.Version != 0 && !slices.Contains(p.Versions, ref.Version):
		return 0, refusal.NotFound("the prompt %q has no version %d", p.Name, ref.Version)
	}
	return cmp.Or(ref.Version, p.Labels[ref.Label], p.Labels[Production], p.Labels[Latest]), nil
}

// reader reads an instance's prompts, either as they were committed or as a transaction sees them.
type reader struct {
	prompt  func(name string) (*stored, error)
	version func(Ref) (*Version, error)
}

func (k *Keeper) committed(ctx context.Context, instance string) reader {
	return reader{
		func(name string) (*stored, error) { return prompts.At(instance, name).Read(ctx, k.Records) },
		func(r Ref) (*Version, error) { return versions.At(instance, versionID(r)).Read(ctx, k.Records) },
	}
}

func within(tx *records.Tx, instance string) reader {
	return reader{
		func(name string) (*stored, error) { return prompts.At(instance, name).Get(tx) },
		func(r Ref) (*Version, error) { return versions.At(instance, versionID(r)).Get(tx) },
	}
}

func (r reader) existing(name string) (*stored, error) {
	if err := checkName("a prompt", name); err != nil {
		return nil, err
	}
	p, err := r.prompt(name)
	if errors.Is(err, records.ErrNotFound) || err == nil && len(p.Versions) == 0 {
		return nil, refusal.NotFound("there is no prompt named %q", name)
	}
	return p, err
}

func (r reader) get(ref Ref) (*Version, error) {
	p, err := r.existing(ref.Name)
	if err != nil {
		return nil, err
	}
	number, err := p.numberOf(ref)
	if err != nil {
		return nil, err
	}
	v, err := r.version(Ref{Name: ref.Name, Version: number})
	if errors.Is(err, records.ErrNotFound) {
		return nil, refusal.NotFound("version %d of the prompt %q has just been deleted", number, ref.Name)
	} else if err != nil {
		return nil, err
	}
	return p.describe(v), nil
}
