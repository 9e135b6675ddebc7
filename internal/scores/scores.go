// Package scores keeps the scores that people, programs and evaluators give to turns, spans and sessions, each
// with its author. They are records beside the archive, so giving one changes nothing about its turn's spans
// or retention. Scores that came inside a turn's own telemetry stay there, and the latest of either kind stands.
package scores

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Keeper holds the scores of every instance.
type Keeper struct {
	Records *records.DB
	Archive *archive.Archive
	Masker  *mask.Masker
	// Aliases returns an id and the forms that masking stores it in.
	Aliases func(id string) []string
	Now     func() time.Time
}

// Score is one score as it was given. A later one of its name replaces it, and it stays as history.
type Score struct {
	dialect.Authored
	// KeyID is the key that gave it, if it was not imported.
	KeyID string
	// Arrived is when it was stored. Retention counts from then.
	Arrived time.Time
}

// Given is when the score was given, as far as that is known.
func (s *Score) Given() time.Time {
	if at := time.Unix(0, s.At); s.At > 0 && at.Before(s.Arrived) {
		return at
	}
	return s.Arrived
}

// subject is a turn or a session, as the start of its records' ids. A session's id is hashed, so that all have one length.
type subject string

const (
	turnKind    = "t"
	sessionKind = "s"
)

func turnSubject(id otlp.TraceID) subject { return subject(turnKind + string(id[:])) }

func sessionSubject(id string) subject {
	sum := sha256.Sum256([]byte(id))
	return subject(sessionKind + string(sum[:len(otlp.TraceID{})]))
}

func subjectOf(a *dialect.Authored) subject {
	if a.Session != "" {
		return sessionSubject(a.Session)
	}
	return turnSubject(a.Turn)
}

func (s subject) turn() (id otlp.TraceID, isTurn bool) {
	return otlp.TraceID([]byte(s[1:])), s[:1] == turnKind
}

// sheet is what is known of a subject without reading its history. It holds no comment.
type sheet struct {
	// Standing is the latest score under each name.
	Standing []turn.TimedScore
	Opinions Opinions `json:",omitempty"`
	// Count is the length of the history.
	Count   int
	Session string `json:",omitempty"`
	// Absent is when the subject was last scored while the archive did not have it.
	Absent time.Time `json:",omitzero"`
}

var (
	// sheets is under each subject.
	sheets = records.Declare(records.Type[sheet]{Name: "score sheet"})
	// history is under Score.id.
	history = records.Declare(records.Type[Score]{Name: "score"})
	// withContent lists the scores that have text to lose: under their arrival, and then their id.
	withContent = records.Declare(records.Type[struct{}]{Name: "score with content", Codec: records.Mark})
	// erasures has when each session's scores were last erased, so that none from before then is imported again.
	erasures = records.Declare(records.Type[int64]{Name: "erased session"})
	// absentees lists the subjects that may never arrive, and so never expire: under sheet.Absent, and then the subject.
	absentees = records.Declare(records.Type[struct{}]{Name: "scored absentee", Codec: records.Mark})
)

const timeBytes = 8

func timeID(nanos int64) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(max(0, nanos))))
}

// id orders a subject's history. A score that is sent twice has the same one.
func (s *Score) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %x %v%s", s.Name, s.Span, s.Score, s.ID))
	return string(subjectOf(&s.Authored)) + timeID(s.At) + string(sum[:8])
}

func (s *Score) contentID() string { return timeID(s.Arrived.UnixNano()) + s.id() }

// OfTurn returns the history of a turn and its spans, oldest first.
func (k *Keeper) OfTurn(ctx context.Context, instance string, id otlp.TraceID) ([]*Score, error) {
	return k.historyOf(ctx, instance, turnSubject(id))
}

// OfSession returns the history of the scores that were given to a session as a whole, oldest first.
func (k *Keeper) OfSession(ctx context.Context, instance, id string) (all []*Score, err error) {
	for _, alias := range k.Aliases(id) {
		more, err := k.historyOf(ctx, instance, sessionSubject(alias))
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	slices.SortStableFunc(all, func(a, b *Score) int { return cmp.Compare(a.At, b.At) })
	return all, nil
}

func (k *Keeper) historyOf(ctx context.Context, instance string, s subject) ([]*Score, error) {
	// Most subjects have none, and a lookup costs less than a scan.
	if _, err := sheets.At(instance, string(s)).Read(ctx, k.Records); errors.Is(err, records.ErrNotFound) {
		return nil, nil
	}
	all, err := history.List(ctx, k.Records, records.Range{Instance: instance, Prefix: string(s)})
	if err != nil || len(all) == 0 {
		return nil, err
	}
	return all, k.hideExpired(ctx, instance, all)
}

// hideExpired takes content out of answers the moment that it expires. It leaves the records at the next sweep.
func (k *Keeper) hideExpired(ctx context.Context, instance string, all []*Score) error {
	retention, err := k.Archive.Instance(instance).Retention(ctx)
	for _, score := range all {
		if retention.Content > 0 && k.Now().Sub(score.Arrived) > retention.Content {
			score.Authored = withoutContent(score.Authored, k.Masker.Removal())
		}
	}
	return err
}

// StandingOfSessions returns, for each session that has scores of its own, the latest under each name.
func (k *Keeper) StandingOfSessions(ctx context.Context, instance string) (map[string][]turn.TimedScore, error) {
	standing := map[string][]turn.TimedScore{}
	err := sheets.Scan(ctx, k.Records, records.Range{Instance: instance, Prefix: sessionKind}, func(_ string, s *sheet) error {
		standing[s.Session] = s.Standing
		return nil
	})
	return standing, err
}

// AddTo adds to a turn's summary the scores that stand for it here.
func (k *Keeper) AddTo(ctx context.Context, instance string, summary *turn.Summary) error {
	s, err := sheets.At(instance, string(turnSubject(summary.ID))).Read(ctx, k.Records)
	if err == nil {
		summary.AddScores(s.Standing)
	} else if !errors.Is(err, records.ErrNotFound) {
		return err
	}
	return nil
}

// Amend returns the archive's Options.Amend, which does AddTo for the turns that are being filed.
func Amend(db *records.DB) func(ctx context.Context, instance string, entries []*catalog.Entry) error {
	return func(ctx context.Context, instance string, entries []*catalog.Entry) error {
		const many = 64 // look-ups, which cost more than asking whether there are any scores at all
		if len(entries) >= many {
			if ids, err := sheets.IDs(ctx, db, records.Range{Instance: instance, Limit: 1}); err == nil && len(ids) == 0 {
				return nil
			}
		}
		refs := make([]records.Ref[sheet], len(entries))
		for i, e := range entries {
			refs[i] = sheets.At(instance, string(turnSubject(e.ID)))
		}
		found, err := readSheets(ctx, db, refs)
		for i, s := range found {
			if s != nil {
				entries[i].AddScores(s.Standing)
			}
		}
		return err
	}
}

// readSheets is records.ReadAll, but for a damaged sheet it gives an empty one. That must stop neither ingest
// nor erasure. Reading its turn, or scoring it, tells of the damage.
func readSheets(ctx context.Context, db *records.DB, refs []records.Ref[sheet]) ([]*sheet, error) {
	found, err := records.ReadAll(ctx, db, refs...)
	switch {
	case !errors.Is(err, store.ErrDamaged):
		return found, err
	case len(refs) == 1:
		return []*sheet{{}}, nil
	}
	first, errFirst := readSheets(ctx, db, refs[:len(refs)/2])
	second, errSecond := readSheets(ctx, db, refs[len(refs)/2:])
	if err := errors.Join(errFirst, errSecond); err != nil {
		return nil, err
	}
	return append(first, second...), nil
}

// edited returns a score after an edit to its log record, so that masking and content retention treat it
// exactly as they treat one that came by OTLP.
func edited(a dialect.Authored, edit func([]otlp.Record)) dialect.Authored {
	if parsed, err := new(otlp.Parser).Request(otlp.Logs, dialect.AuthoredRequest(a)); err == nil {
		edit(parsed)
		if after, ok := dialect.AuthoredIn(&parsed[0]); ok {
			return after
		}
	}
	// The edit has left nothing that reads as a score.
	a.Label, a.Explanation, a.Author, a.Details = "", dialect.MarkerMasked, dialect.Author{Kind: a.Author.Kind}, ""
	return a
}

// withoutContent leaves what a score is of, and its value, as they are: its id is made of them.
func withoutContent(a dialect.Authored, removal dialect.Removal) dialect.Authored {
	left := edited(a, func(r []otlp.Record) { r[0] = *removal.Record(&r[0], dialect.MarkerExpired) })
	a.Explanation, a.Author, a.Details = left.Explanation, left.Author, left.Details
	return a
}
