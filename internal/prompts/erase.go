package prompts

import (
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// FromTurn reports that the version would be erased with a turn. Until it is kept it takes no label, so that an
// erasure never takes away what an application runs on.
func (v *Version) FromTurn() bool { return v.Source.TurnID != "" }

// NotKept refuses a use of such a version.
func (v *Version) NotKept(use string) error {
	return refusal.Conflict("%s holds text from a turn, and would be erased with it: check that it holds nobody's data and keep it, before %s", v.Ref(), use)
}

type fromTurn struct {
	Version Ref            `json:"version"`
	Source  dataset.Source `json:"source"`
}

// fromTurns lists such versions, so that an erasure need not read the others.
var fromTurns = records.Declare(records.Type[fromTurn]{Name: "prompt version from a turn"})

// Keep parts a version from the turn that it came from, on someone's word that it holds nobody's data.
func (k *Keeper) Keep(instance string, ref Ref) (*Version, error) {
	return k.change(instance, "", ref.Name, false, func(e *edit) (int, error) {
		number, err := e.numberOf(ref)
		if err != nil {
			return 0, err
		}
		v, err := e.version(Ref{Name: e.Name, Version: number})
		if err == nil {
			v.Source = dataset.Source{}
			versions.At(instance, versionID(v.Ref())).Put(e.tx, v)
			fromTurns.At(instance, versionID(v.Ref())).Delete(e.tx)
		}
		return number, err
	})
}

// Owned returns the versions that came from the turns of any of some owners, and were not kept.
func (k *Keeper) Owned(ctx context.Context, instance string, owners []dataset.Owner) (found []Ref, err error) {
	wanted := dataset.SetOf(owners)
	err = fromTurns.Scan(ctx, k.Records, records.Range{Instance: instance}, func(_ string, v *fromTurn) error {
		if slices.ContainsFunc(v.Source.Owners(), func(o dataset.Owner) bool { return wanted[o] }) {
			found = append(found, v.Version)
		}
		return nil
	})
	return found, err
}

// Erase removes the versions that Owned returns.
func (k *Keeper) Erase(ctx context.Context, instance string, owners []dataset.Owner) error {
	all, err := k.Owned(ctx, instance, owners)
	for _, ref := range all {
		// Unlike Delete, this goes ahead whatever includes the version.
		err = errors.Join(err, k.Records.Update(func(tx *records.Tx) (err error) {
			e := &edit{reader: within(tx, instance), tx: tx, instance: instance}
			if still, err := fromTurns.At(instance, versionID(ref)).Exists(tx); !still {
				return err
			} else if e.stored, err = e.existing(ref.Name); err != nil {
				return err
			}
			e.now, err = e.Updated, e.remove(ref.Version)
			e.store()
			new(holders.Instance).Scrub(tx)
			return err
		}))
	}
	return err
}
