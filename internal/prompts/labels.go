package prompts

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/evals/refusal"
)

// Label moves labels to a version, which keeps those that it has. Latest among them is passed over.
func (k *Keeper) Label(instance, by string, ref Ref, labels ...string) (*Version, error) {
	return k.change(instance, by, ref.Name, false, func(e *edit) (int, error) {
		number, err := e.numberOf(ref)
		if err != nil {
			return 0, err
		}
		return number, e.addLabels(number, labels)
	})
}

// Unlabel takes a label off whichever version has it.
func (k *Keeper) Unlabel(instance, by, name, label string) error {
	_, err := k.change(instance, by, name, false, func(e *edit) (int, error) {
		_, err := e.numberOf(Ref{Label: label})
		e.move(label, 0, false)
		return 0, cmp.Or(CheckMovable(label), err)
	})
	return err
}

// RollBack moves a label to where it was before. Doing so again goes further back.
func (k *Keeper) RollBack(instance, by, name, label string) (*Version, error) {
	return k.change(instance, by, name, false, func(e *edit) (int, error) {
		number := e.Previous(label)
		if number == 0 {
			return 0, cmp.Or(CheckMovable(label), refusal.Conflict("the label %q of the prompt %q has no earlier version to go back to", label, name))
		}
		e.move(label, number, true)
		return number, nil
	})
}

// Previous returns the version that a label would be rolled back to, or 0.
func (p *Prompt) Previous(label string) int {
	var trail []int
	for _, m := range p.Moves {
		if m.Label != label {
			continue
		} else if !m.Back {
			trail = append(trail, m.From)
			continue
		}
		for len(trail) > 0 {
			last := trail[len(trail)-1]
			if trail = trail[:len(trail)-1]; last == m.To {
				break
			}
		}
	}
	for _, number := range slices.Backward(trail) {
		if number != p.Labels[label] && slices.Contains(p.Versions, number) {
			return number
		}
	}
	return 0
}

// CheckMovable refuses what is no label, and Latest.
func CheckMovable(label string) error {
	if label == Latest {
		return refusal.Invalid("the label %s is always on the highest version", Latest)
	}
	return checkLabel(label)
}

func (e *edit) addLabels(number int, labels []string) error {
	labels = slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return label == Latest })
	if len(labels) == 0 {
		return nil
	}
	v, err := e.version(Ref{Name: e.Name, Version: number})
	if err != nil {
		return err
	} else if v.FromTurn() {
		return v.NotKept("it gets a label")
	}
	for _, label := range labels {
		if err := checkLabel(label); err != nil {
			return err
		}
		e.move(label, number, false)
	}
	return nil
}

func (e *edit) wasMovedHere(label string) bool {
	for _, m := range slices.Backward(e.Moves) {
		if m.Label == label {
			return !m.Copied
		}
	}
	return false
}

func (e *edit) move(label string, to int, back bool) {
	if from := e.Labels[label]; from != to && label != Latest {
		e.Moves = append(e.Moves, Move{label, from, to, e.by, e.now, back, e.copying})
	}
	if to == 0 {
		delete(e.Labels, label)
	} else if e.Labels[label] = to; !slices.Contains(e.mustResolve, to) {
		e.mustResolve = append(e.mustResolve, to)
	}
}
