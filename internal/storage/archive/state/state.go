// Package state keeps the one record that orders an instance's writes. Every write but a pack's or an
// address's is conditional on it, which lets any number of processes share a store: whoever loses the race
// reads again.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// ErrRebuilding answers what needs derived data that is being made again.
var ErrRebuilding = fmt.Errorf("%w: it is being rebuilt", store.ErrUnavailable)

// ErrAstray reports derived data that disagrees with the packs, which only a repair mends.
var ErrAstray = fmt.Errorf("%w: the index does not match the packs", store.ErrDamaged)

// State is where an instance stands. All of it can be made again from the packs and the settings.
type State struct {
	Version uint64 `json:"version"`
	Secret  []byte `json:"secret"`
	// Generation counts the repacks, from 1. See Volume.Generation.
	Generation uint32 `json:"generation"`
	// Open lists the volumes whose seal has not been folded.
	Open []Volume `json:"open,omitempty"`
	// SealedVersion is the Version that last changed the table of sealed volumes.
	SealedVersion uint64 `json:"sealedVersion,omitempty"`

	Logged  changelog.Position `json:"logged,omitempty"`
	Trimmed changelog.Position `json:"trimmed,omitempty"`
	Turns   int64              `json:"turns,omitempty"`
	// Libraries are those that the table of sightings keeps apart.
	Libraries []uint32 `json:"libraries,omitempty"`

	// Dead counts each volume's locations that no turn names any more.
	Dead map[content.VolumeID]int `json:"dead,omitempty"`
	// Erased holds the volumes with erased records, each with the time of the first erasure, and Expired
	// those with expired ones. Times are Unix milliseconds.
	Erased  map[content.VolumeID]int64 `json:"erased,omitempty"`
	Expired map[content.VolumeID]bool  `json:"expired,omitempty"`
	// Garbage lists volumes that were never finished, or are no longer needed, until their keys are dropped.
	Garbage []Volume `json:"garbage,omitempty"`

	Erasures int64 `json:"erasures,omitempty"`
	// OwnersErased is the time of the latest mark of an erased session or user.
	OwnersErased int64 `json:"ownersErased,omitempty"`
	// Removed counts the turns removed since the engine last reclaimed its space.
	Removed int64 `json:"removed,omitempty"`
	Purge   Purge `json:"purge,omitzero"`
	// Stripped is the time of arrival up to which turns were summarised again without their expired content.
	Stripped int64 `json:"stripped,omitempty"`

	Repair Repair          `json:"repair,omitzero"`
	Views  map[string]View `json:"views,omitempty"`
	Sweep  *Sweep          `json:"sweep,omitempty"`

	// Retention is a copy of the instance's own, from its settings.
	Retention *Retention `json:"retention,omitempty"`
	Lease     lease      `json:"lease,omitzero"`
}

// Purge says that the engine's files may still hold what was erased.
type Purge struct {
	// Since is when the first of it was deleted, or 0.
	Since int64 `json:"since"`
	// Count tells whether more was deleted while the files were being rewritten.
	Count int64 `json:"count"`
}

// Repair is how far the index has been made again from the packs.
type Repair struct {
	// Wanted says that nothing derived can be trusted. Spans are still taken.
	Wanted bool `json:"wanted,omitempty"`
	// Volumes is how many were to be folded again, while some still are.
	Volumes int `json:"volumes,omitempty"`
}

// View is where a view stands.
type View struct {
	Version int   `json:"version"`
	Phase   Phase `json:"phase,omitempty"`
}

// Phase is a step in the rebuilding of a view.
type Phase int

// A stale view is left alone until its keys are dropped. A filling one gets every change, and a sweep.
const (
	Ready Phase = iota
	Stale
	Filling
)

// Sweep is a pass that summarises every turn again. No repack runs meanwhile.
type Sweep struct {
	// Next is the first volume that is left, of Total.
	Next        content.VolumeID `json:"next"`
	Done, Total int
}

func decode(value []byte) (*State, error) {
	s := &State{
		Dead: map[content.VolumeID]int{}, Erased: map[content.VolumeID]int64{}, Expired: map[content.VolumeID]bool{}, Views: map[string]View{},
	}
	if value == nil {
		return s, nil
	}
	if err := json.Unmarshal(value, s); err != nil || len(s.Secret) != len(content.Secret{}) {
		return nil, errors.Join(ErrAstray, err)
	}
	return s, nil
}

// OpenVolume returns nil unless the volume is open.
func (s *State) OpenVolume(id content.VolumeID) *Volume {
	if i := slices.IndexFunc(s.Open, func(v Volume) bool { return v.ID == id }); i >= 0 {
		return &s.Open[i]
	}
	return nil
}

// LiveShare is how much of a volume some turn still names.
func (s *State) LiveShare(v Volume) float64 {
	if v.Locations <= 0 {
		return 0
	}
	return min(1, max(0, float64(v.Locations-s.Dead[v.ID]))/float64(v.Locations))
}

// AddDead changes a volume's count of dead locations.
func (s *State) AddDead(id content.VolumeID, count int) {
	if s.Dead[id] += count; s.Dead[id] == 0 {
		delete(s.Dead, id)
	}
}

// MarkErased has a volume repacked soon.
func (s *State) MarkErased(id content.VolumeID, now int64) {
	if _, marked := s.Erased[id]; !marked {
		s.Erased[id] = now
	}
}

// WantPurge has the engine's files rewritten soon.
func (s *State) WantPurge(now int64) {
	if s.Purge.Count++; s.Purge.Since == 0 {
		s.Purge.Since = now
	}
}

// Repairing fails with ErrRebuilding unless the index says where every turn is.
func (s *State) Repairing() error {
	if s.Repair == (Repair{}) {
		return nil
	}
	return Rebuilding("the index", max(0, s.Repair.Volumes-len(s.Open)), s.Repair.Volumes)
}

// Rebuilding returns an ErrRebuilding that says how far the work has come.
func Rebuilding(what string, done, total int) error {
	return rebuilding{what, 100 * done / max(total, 1)}
}

type rebuilding struct {
	what    string
	percent int
}

func (r rebuilding) Error() string {
	return fmt.Sprintf("%s is being rebuilt from the stored spans, and is %d%% done", r.what, r.percent)
}

// ForCaller says that the message is fit for whoever asked.
func (r rebuilding) ForCaller() string { return r.Error() }

func (rebuilding) Unwrap() error { return ErrRebuilding }
