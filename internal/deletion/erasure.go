package deletion

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Kind says what an Owner's id names.
type Kind string

// The kinds of owner.
const (
	Session Kind = "session"
	User    Kind = "user"
)

// Owner is a session or a user whose turns are to go. A user is named in any letter case.
type Owner struct {
	Kind Kind
	ID   string
}

// Erasure is what an erasure takes and leaves.
type Erasure struct {
	Turns int `json:"erasedTurns"`
	Derived
	// Staying are the sessions that a user shared with others, whose later prompts may repeat what the user said.
	Staying []SharedSession `json:"staying,omitempty"`
}

// Derived counts what people made of an owner's turns, which may have expired since, and the views that name the owner.
type Derived struct {
	Items          int `json:"erasedItems,omitzero"`
	PromptVersions int `json:"erasedPromptVersions,omitzero"`
	PlaygroundRuns int `json:"erasedPlaygroundRuns,omitzero"`
	Views          int `json:"erasedViews,omitzero"`
}

// IsNothing reports that nothing goes.
func (e Erasure) IsNothing() bool { return e.Turns == 0 && e.Derived == Derived{} }

// String lists what goes.
func (e Erasure) String() string {
	amounts, nouns := []string{readable.Plural(e.Turns, "turn")}, []string{"data set item", "prompt version", "playground run", "saved view"}
	for i, count := range []int{e.Items, e.PromptVersions, e.PlaygroundRuns, e.Views} {
		if count > 0 {
			amounts = append(amounts, readable.Plural(count, nouns[i]))
		}
	}
	return readable.List(amounts)
}

// SharedSession counts the turns of a session that stay, and that ended after the erased user's first one began.
type SharedSession struct {
	ID    string `json:"sessionId"`
	Turns int    `json:"turns"`
}

// selection is the turns that an erasure takes.
type selection struct {
	turns []catalog.Entry
	// sessions go whole. One may have no turn yet, as a running task's has not.
	sessions []string
	// users are the forms of a user's id.
	users   []string
	staying []SharedSession
}

func (s *selection) owners() archive.Owners {
	return archive.Owners{Sessions: s.sessions, Users: s.users}
}

func (s *selection) turnIDs() []otlp.TraceID {
	ids := make([]otlp.TraceID, len(s.turns))
	for i := range s.turns {
		ids[i] = s.turns[i].ID
	}
	return ids
}

// ReviewErasure returns what Erase would, and changes nothing.
func (in *Instance) ReviewErasure(ctx context.Context, owner Owner) (Erasure, error) {
	s, derived, err := in.review(ctx, owner)
	return Erasure{len(s.turns), derived, s.staying}, err
}

func (in *Instance) review(ctx context.Context, owner Owner) (s selection, derived Derived, err error) {
	if s, err = in.selectFor(ctx, owner); err == nil {
		derived, err = in.store.CountDerived(ctx, in.id, s.turnIDs(), s.owners())
	}
	return s, derived, err
}

// Erase erases an owner's turns. Erasing what is not there succeeds, so that it can be retried.
func (in *Instance) Erase(ctx context.Context, owner Owner) (Erasure, error) {
	s, derived, err := in.review(ctx, owner)
	if err != nil {
		return Erasure{}, err
	}
	// A turn names its owner in its root, which comes last. The marks catch those that do so from now on,
	// and the second selection those that did since the first.
	if owner.Kind == User {
		if err := in.store.ForgetUsers(ctx, in.id, s.users); err != nil {
			return Erasure{}, err
		}
	}
	if err := in.archive.EraseOwners(ctx, s.owners()); err != nil {
		return Erasure{}, err
	}
	if s, err = in.selectFor(ctx, owner); err != nil {
		return Erasure{}, err
	}
	if err := in.archive.Erase(ctx, s.turnIDs()); err != nil {
		return Erasure{}, err
	}
	audit.Note(ctx, "of a %s, with %d turns", owner.Kind, len(s.turns))
	if err := in.store.Erased(ctx, in.id); err != nil {
		return Erasure{}, err
	}
	return Erasure{len(s.turns), derived, s.staying}, nil
}

func (in *Instance) selectFor(ctx context.Context, owner Owner) (s selection, err error) {
	if owner.ID == "" {
		return s, query.Invalid{{Parameter: string(owner.Kind) + "Id", Detail: "must not be empty"}}
	}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return s, err
	}
	aliases := in.store.Aliases(owner.ID)
	isUser := func(user string) bool {
		return owner.Kind == User && slices.ContainsFunc(aliases, func(alias string) bool { return catalog.Fold(alias) == catalog.Fold(user) })
	}
	if owner.Kind == User {
		s.users = aliases
		err = s.addUser(ctx, cat, aliases, isUser)
	} else {
		err = s.addSessions(ctx, cat, aliases)
	}
	if err != nil {
		return selection{}, err
	}

	slices.Sort(s.sessions)
	waiting, err := in.archive.Waiting(ctx, func(w archive.Waiting) bool {
		_, goesWhole := slices.BinarySearch(s.sessions, w.Session)
		return isUser(w.User) || goesWhole && (owner.Kind == Session || w.User == "")
	})
	for _, w := range waiting {
		var e catalog.Entry
		e.ID, e.Session, e.User = w.ID, w.Session, w.User
		s.turns = append(s.turns, e)
	}
	// Turns that name a user go last, as it is by them that a retry finds the rest.
	named := func(e catalog.Entry) int { return min(len(e.User), 1) }
	slices.SortFunc(s.turns, func(a, b catalog.Entry) int { return cmp.Or(named(a)-named(b), a.Ref().Compare(b.Ref())) })
	s.turns = slices.CompactFunc(s.turns, func(a, b catalog.Entry) bool { return a.ID == b.ID })
	return s, err
}

func (s *selection) addSessions(ctx context.Context, cat *catalog.Catalog, ids []string) error {
	for _, id := range ids {
		turns, err := cat.SessionTurns(ctx, id)
		if err != nil {
			return err
		}
		s.turns, s.sessions = append(s.turns, turns...), append(s.sessions, id)
	}
	return nil
}

// addUser takes the whole of each session that names no other user, since the prompts of its turns that name
// nobody resend what the user said.
func (s *selection) addUser(ctx context.Context, cat *catalog.Catalog, aliases []string, isUser func(string) bool) error {
	shared := map[string]bool{}
	for _, alias := range aliases {
		sessions, err := cat.UserSessions(ctx, alias)
		if err != nil {
			return err
		}
		for _, session := range sessions {
			shared[session.ID] = slices.ContainsFunc(session.Users, func(m catalog.Member) bool { return !isUser(m.ID) })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(shared)) {
		turns, err := cat.SessionTurns(ctx, id)
		if err != nil {
			return err
		}
		if shared[id] {
			s.addShare(id, turns, isUser)
		} else {
			s.turns, s.sessions = append(s.turns, turns...), append(s.sessions, id)
		}
	}
	return nil
}

// addShare takes the user's own turns of a session that others use too.
func (s *selection) addShare(session string, turns []catalog.Entry, isUser func(string) bool) {
	first, staying := catalog.Always.To, 0
	for i := range turns {
		if isUser(turns[i].User) {
			s.turns, first = append(s.turns, turns[i]), min(first, turns[i].Start)
		}
	}
	for i := range turns {
		if !isUser(turns[i].User) && turns[i].LastSeen() >= first {
			staying++
		}
	}
	if staying > 0 {
		s.staying = append(s.staying, SharedSession{session, staying})
	}
}
