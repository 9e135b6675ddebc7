package alerts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/netguard"
)

// Keeper holds the alerts and destinations of every instance.
type Keeper struct {
	Records *records.DB
	Queries *query.Service
	Keyring *auth.Keyring
	Guard   *netguard.Guard
	// Budgets returns the share that is spent of each of an instance's budgets, by name.
	Budgets func(ctx context.Context, instance string) (map[string]float64, error)
	// PublicURL is where the links in notices lead.
	PublicURL string
	Now       func() time.Time

	// worker may be delivering before Start has set this.
	worker atomic.Pointer[jobs.Worker[delivery]]
	// checking guards checked, which has when this process last checked each alert.
	checking sync.Mutex
	checked  map[string]time.Time
}

// stored is an alert with its state. The two change in one transaction, along with the notices that they owe.
type stored struct {
	Rule Rule `json:"rule"`
	// Revision lets a check see that another process, or a person, came first.
	Revision      int64             `json:"revision"`
	SavedAt       time.Time         `json:"savedAt"`
	SilencedUntil time.Time         `json:"silencedUntil,omitzero"`
	Firing        map[string]firing `json:"firing,omitempty"`
	// ClearedAt has the groups that cleared lately.
	ClearedAt map[string]time.Time `json:"clearedAt,omitempty"`
	Error     string               `json:"error,omitzero"`
}

// firing is a group's open episode.
type firing struct {
	Episode   string    `json:"episode"`
	Announced bool      `json:"announced,omitzero"`
	CalmSince time.Time `json:"calmSince,omitzero"`
}

var alerts = records.Declare(records.Type[stored]{Name: "alert"})

// The states of an alert.
const (
	OK     = "ok"
	Firing = "firing"
)

// Alert is a rule and how it stands.
type Alert struct {
	Rule
	State         string    `json:"state"`
	Firing        []Episode `json:"firing,omitempty"`
	SilencedUntil time.Time `json:"silencedUntil,omitzero"`
	// Error says why the last check could not be made.
	Error string `json:"error,omitzero"`
}

// Instance is one instance's part of a Keeper.
type Instance struct {
	*Keeper
	id string
}

// In returns an instance's part.
func (k *Keeper) In(instance string) *Instance { return &Instance{k, instance} }

func missing(err error, what, name string) error {
	if errors.Is(err, records.ErrNotFound) {
		return fmt.Errorf("the %s %q was %w", what, name, query.ErrNotFound)
	}
	return err
}

// List returns the alerts by name.
func (in *Instance) List(ctx context.Context) ([]Alert, error) {
	all, err := alerts.List(ctx, in.Records, records.Range{Instance: in.id})
	list, names := make([]Alert, len(all)), in.newNamer()
	for i := 0; i < len(all) && err == nil; i++ {
		list[i], err = in.present(ctx, names, all[i])
	}
	return list, err
}

// Get returns one alert.
func (in *Instance) Get(ctx context.Context, name string) (Alert, error) {
	s, err := alerts.At(in.id, name).Read(ctx, in.Records)
	if err != nil {
		return Alert{}, missing(err, "alert", name)
	}
	return in.present(ctx, in.newNamer(), s)
}

func (in *Instance) present(ctx context.Context, names *namer, s *stored) (Alert, error) {
	a := Alert{Rule: s.Rule, State: OK, Error: s.Error}
	if s.SilencedUntil.After(in.Now()) {
		a.SilencedUntil = s.SilencedUntil
	}
	for _, digest := range slices.Sorted(maps.Keys(s.Firing)) {
		e, err := episodes.At(in.id, s.Firing[digest].Episode).Read(ctx, in.Records)
		if err != nil {
			return a, err
		}
		a.State, a.Firing = Firing, append(a.Firing, names.named(ctx, e))
	}
	return a, nil
}

// Create adds an alert. It fails with auth.ErrExists if the name is taken.
func (in *Instance) Create(ctx context.Context, rule Rule) (Alert, error) {
	return in.save(ctx, rule, false)
}

// Put adds an alert, or replaces the rule of one.
func (in *Instance) Put(ctx context.Context, rule Rule) (Alert, error) {
	return in.save(ctx, rule, true)
}

func (in *Instance) save(ctx context.Context, rule Rule, replace bool) (Alert, error) {
	rule.Name = strings.TrimSpace(rule.Name)
	if err := checkName(rule.Name); err != nil {
		return Alert{}, err
	}
	w, err := rule.compile()
	if err != nil {
		return Alert{}, err
	}
	names, err := alerts.IDs(ctx, in.Records, records.Range{Instance: in.id})
	if err != nil {
		return Alert{}, err
	}
	if len(names) >= limits.Alerts && !slices.Contains(names, rule.Name) {
		return Alert{}, invalid("name", fmt.Sprintf("would be one more than the %d alerts that an instance may have", limits.Alerts))
	}
	ref := alerts.At(in.id, rule.Name)
	err = in.Records.Update(func(tx *records.Tx) error {
		s, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		}
		if s.Revision > 0 && !replace {
			return fmt.Errorf("the alert %q %w", rule.Name, auth.ErrExists)
		}
		for _, name := range rule.Notify {
			if _, err := destinations.At(in.id, name).Get(tx); errors.Is(err, records.ErrNotFound) {
				return invalid("notify", fmt.Sprintf("must name destinations, and %q is none", name))
			} else if err != nil {
				return err
			}
		}
		s.Rule, s.Revision, s.SavedAt, s.Error = w.Rule, s.Revision+1, in.Now(), ""
		ref.Put(tx, s)
		return nil
	}, ref)
	if err != nil {
		return Alert{}, err
	}
	return in.Get(ctx, rule.Name)
}

// Delete removes an alert. What it has firing clears, and its history stays.
func (in *Instance) Delete(name string) error {
	ref := alerts.At(in.id, name)
	return in.Records.Update(func(tx *records.Tx) error {
		s, err := ref.Get(tx)
		if err != nil {
			return missing(err, "alert", name)
		}
		for _, f := range s.Firing {
			if err := in.clear(tx, f.Episode, in.Now()); err != nil {
				return err
			}
		}
		ref.Delete(tx)
		return nil
	}, ref)
}

// Silence holds back an alert's new notices for a period, or ends its silence if that is empty.
func (in *Instance) Silence(ctx context.Context, name, period string) (Alert, error) {
	length, err := units.Limit(period, units.ParsePeriod)
	if err != nil {
		return Alert{}, invalid("for", err.Error())
	}
	ref := alerts.At(in.id, name)
	err = in.Records.Update(func(tx *records.Tx) error {
		s, err := ref.Get(tx)
		if err != nil {
			return missing(err, "alert", name)
		}
		s.SilencedUntil, s.Revision = in.Now().Add(length).UTC(), s.Revision+1
		ref.Put(tx, s)
		return nil
	}, ref)
	if err != nil {
		return Alert{}, err
	}
	return in.Get(ctx, name)
}
