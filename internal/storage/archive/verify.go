package archive

import (
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Report is what Verify checked and found.
type Report struct {
	Packs, Records int64
	Damage         []Damage
}

// Damage is a pack that is missing or fails its checksum.
type Damage struct {
	Instance, Pack string
	// SpansLost says that the pack's records are gone too, and not only their bodies.
	SpansLost bool
	// Turns are those that lost something in it.
	Turns []otlp.TraceID
}

// Verify checks each pack against its checksums, rebuilds every record, and checks that the index
// and the packs agree.
func (a *Archive) Verify(ctx context.Context, progress Progress) (report Report, err error) {
	err = a.eachInstance(ctx, func(in *Instance) error {
		in.upkeep.Lock()
		defer in.upkeep.Unlock()
		_, volumes, err := in.currentVolumes(ctx)
		if err != nil {
			return err
		}
		v := verifier{in: in, report: &report, found: map[location]int{}, packs: map[volumeID]uint32{}}
		var done, total int64
		for _, volume := range volumes {
			v.packs[volume.ID], total = volume.Packs, total+int64(volume.Packs)
		}
		for _, volume := range volumes {
			for number := range volume.Packs {
				if err := v.checkPack(ctx, location{volume.ID, number}); err != nil {
					return err
				}
				done++
				progress.tell(done, total)
			}
		}
		return v.checkEntries(ctx, volumes)
	})
	return report, err
}

type verifier struct {
	in     *Instance
	report *Report
	packs  map[volumeID]uint32
	// found holds each damaged pack's place in the report.
	found  map[location]int
	buffer []byte
}

func (v *verifier) damage(at location, turns ...otlp.TraceID) *Damage {
	if _, known := v.found[at]; !known {
		v.found[at] = len(v.report.Damage)
		v.report.Damage = append(v.report.Damage, Damage{Instance: v.in.name, Pack: at.String()})
	}
	damage := &v.report.Damage[v.found[at]]
	for _, id := range turns {
		if !slices.Contains(damage.Turns, id) {
			damage.Turns = append(damage.Turns, id)
		}
	}
	return damage
}

func (v *verifier) checkPack(ctx context.Context, at location) error {
	v.report.Packs++
	if _, err := v.in.textAt(ctx, at); isLost(err) {
		v.damage(at)
	} else if err != nil {
		return err
	}
	pack, err := v.in.recordsAt(ctx, at)
	if isLost(err) {
		v.damage(at).SpansLost = true
		return nil
	} else if err != nil {
		return err
	}
	for i := range pack.records.Len() {
		v.report.Records++
		turn := pack.records.Head(i).Turn
		loaded, _, err := pack.records.Load(i, v.buffer, func(number uint32) (*content.Text, error) {
			source := location{at.volume, number}
			text, err := v.in.textAt(ctx, source)
			if isLost(err) {
				v.damage(source, turn)
				return nil, ErrDamaged
			}
			return text, err
		})
		switch {
		case errors.Is(err, ErrDamaged):
			v.damage(at, turn).SpansLost = true
		case err != nil:
			return err
		default:
			v.buffer = loaded.Raw
		}
	}
	return nil
}

func (v *verifier) checkEntries(ctx context.Context, volumes []volume) error {
	named := map[volumeID]int{}
	prefix := v.in.space.Key(store.TableLocations)
	err := v.in.engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, value []byte) error {
		if isPointer(value) {
			return nil
		}
		e, err := decodeEntry(otlp.TraceID(key[len(prefix):]), value)
		if err != nil {
			return err
		}
		for _, at := range e.locations {
			named[at.volume]++
			if i, damaged := v.found[at]; at.pack >= v.packs[at.volume] || damaged && v.report.Damage[i].SpansLost {
				v.damage(at, e.id).SpansLost = true
			}
		}
		return nil
	})
	return errors.Join(err, v.in.checkNamed(ctx, volumes, named))
}
