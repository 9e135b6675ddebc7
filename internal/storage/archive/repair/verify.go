package repair

import (
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// Report is what Verify checked and found.
type Report struct {
	Packs, Records int64
	Damage         []Damage
}

// Damage is a pack that is missing or fails a checksum.
type Damage struct {
	Instance, Pack string
	// SpansLost says that records of the pack are gone too, and not only their bodies.
	SpansLost bool
	// Turns are those that lost something in it.
	Turns []otlp.TraceID
}

// Verifier reads one instance, and writes nothing.
type Verifier struct {
	Keeper    *state.Keeper
	Directory *directory.Directory
	Report    *Report

	// found holds each damaged pack's place in the report.
	found map[content.Location]int
	// whole holds the blocks whose records can be read.
	whole map[content.Location]bool
	// copied holds the blocks that others copy from.
	copied map[content.Location]bool
}

// Verify checks every pack against its checksums, that all copied text is there, and that the index and the
// packs agree. If they do not, it fails with state.ErrAstray.
func (v *Verifier) Verify(ctx context.Context, progress state.Progress) error {
	v.found, v.whole, v.copied = map[content.Location]int{}, map[content.Location]bool{}, map[content.Location]bool{}
	s, err := v.Keeper.Get(ctx)
	if err != nil {
		return err
	}
	volumes, astray, err := v.volumes(ctx, s)
	if err != nil {
		return err
	}
	done, total := 0, 0
	for _, volume := range volumes {
		total += int(volume.Packs)
	}
	for _, volume := range volumes {
		for number := range volume.Packs {
			if err := v.checkPack(ctx, volume, number); err != nil {
				return err
			}
			done++
			progress.Tell(done, total)
		}
	}
	for at := range v.copied {
		if !v.whole[at] {
			v.damage(at)
		}
	}
	if len(v.found) > 0 {
		err = v.blame(ctx, volumes.Live())
	}
	if err != nil || astray != nil {
		return errors.Join(err, astray)
	}
	return CheckDirectory(ctx, v.Keeper, v.Directory, func(l *directory.Listing) {
		for _, at := range l.Locations {
			if !v.whole[at] {
				v.damage(at, l.ID).SpansLost = true
			}
		}
	})
}

// volumes returns those that the index lists, as far as their packs go, and any others that have packs.
func (v *Verifier) volumes(ctx context.Context, s *state.State) (volumes state.Volumes, astray, err error) {
	volumes, astray = v.Keeper.Volumes(ctx, s)
	if astray != nil && !errors.Is(astray, state.ErrAstray) {
		return nil, nil, astray
	}
	if s.Repairing() != nil {
		astray = state.ErrAstray
	}
	found, err := v.Directory.Shelf.Survey(ctx)
	for _, volume := range found {
		if listed := volumes.Find(volume.ID); listed != nil {
			listed.Packs = max(listed.Packs, volume.Written)
		} else if volume.Packs = volume.Written; !slices.ContainsFunc(s.Garbage, func(g state.Volume) bool { return g.ID == volume.ID }) {
			volumes, astray = append(volumes, volume), state.ErrAstray
			volumes.Sort()
		}
	}
	return volumes, astray, err
}

func (v *Verifier) damage(at content.Location, turns ...otlp.TraceID) *Damage {
	at.Block = 0
	if _, known := v.found[at]; !known {
		v.found[at] = len(v.Report.Damage)
		v.Report.Damage = append(v.Report.Damage, Damage{Instance: v.Keeper.Instance, Pack: at.String()})
	}
	damage := &v.Report.Damage[v.found[at]]
	for _, id := range turns {
		if !slices.Contains(damage.Turns, id) {
			damage.Turns = append(damage.Turns, id)
		}
	}
	return damage
}

func (v *Verifier) checkPack(ctx context.Context, volume state.Volume, number uint32) error {
	v.Report.Packs++
	pack, err := v.Directory.Shelf.Fetch(ctx, volume.ID, number)
	if packs.IsLost(err) {
		v.damage(content.Location{Volume: volume.ID, Pack: number}).SpansLost = !volume.IsRetired()
		return nil
	} else if err != nil {
		return err
	}
	for _, at := range pack.Locations() {
		block, err := packs.Decode(pack, at)
		if v.whole[at] = err == nil; err != nil {
			v.damage(at).SpansLost = !volume.IsRetired()
			continue
		}
		for page := range pack.Pages(at) {
			if _, err := pack.Page(at, page); err != nil {
				v.damage(at)
			}
		}
		if volume.IsRetired() {
			continue
		}
		v.Report.Records += int64(block.Records.Len())
		for body := range uint32(block.Recipes.Len()) {
			for _, e := range block.Recipes.Extents(body) {
				if !e.Kind.IsOwn() {
					v.copied[e.Source.Location()] = true
				}
			}
		}
	}
	return nil
}

// blame rebuilds every record, to name the turns that each damaged pack has hurt.
func (v *Verifier) blame(ctx context.Context, volumes state.Volumes) error {
	library := &watchedLibrary{Library: v.Directory.Shelf.Library(ctx)}
	hurt := map[content.Location]*directory.Owners{}
	var buffer []byte
	for _, volume := range volumes {
		_, err := v.Directory.Shelf.EachBlock(ctx, volume, func(b packs.Block) error {
			for i := range b.Records.Len() {
				skeleton := b.Records.Skeleton(i)
				loaded, _, err := skeleton.Load(buffer, library)
				if err != nil && !packs.IsLost(err) {
					return err
				} else if err == nil {
					buffer = loaded.Raw
				}
				for _, at := range library.failed {
					if hurt[at] == nil {
						hurt[at] = new(directory.Owners)
					}
					hurt[at].Add(b.Records, i)
				}
				library.failed = nil
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for at, owners := range hurt {
		turns, err := v.Directory.Turns(ctx, owners)
		if err != nil {
			return err
		}
		v.damage(at, turns...)
	}
	return nil
}

// watchedLibrary notes the blocks that could not give their text.
type watchedLibrary struct {
	content.Library
	failed []content.Location
}

func (l *watchedLibrary) watch(id content.BodyID, err error) error {
	if err != nil {
		l.failed = append(l.failed, id.Location())
	}
	return err
}

func (l *watchedLibrary) Extents(id content.BodyID) ([]content.Extent, error) {
	extents, err := l.Library.Extents(id)
	return extents, l.watch(id, err)
}

func (l *watchedLibrary) Own(id content.BodyID, e *content.Extent) ([]byte, error) {
	own, err := l.Library.Own(id, e)
	return own, l.watch(id, err)
}

// CheckDirectory visits every listing, and fails with state.ErrAstray if some that should be there are not.
func CheckDirectory(ctx context.Context, keeper *state.Keeper, d *directory.Directory, visit func(*directory.Listing)) error {
	before, err := keeper.Get(ctx)
	if err != nil {
		return err
	}
	volumes, err := keeper.Volumes(ctx, before)
	if err != nil {
		return err
	}
	named := map[content.VolumeID]int{}
	err = d.Scan(ctx, func(l *directory.Listing) {
		for _, at := range l.Locations {
			named[at.Volume]++
		}
		visit(l)
	})
	if err != nil {
		return err
	}
	after, err := keeper.Get(ctx)
	for _, v := range volumes.Live() {
		if err == nil {
			err = state.CheckNamed(v, named[v.ID], before, after)
		}
	}
	return err
}
