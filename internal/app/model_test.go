package app

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/task"
)

// The model counts whole days, and keeps things for this many.
const (
	turnDays    = 9
	contentDays = 4
)

// text is a comment or a task, with the day that it came.
type text struct {
	words string
	day   int
	task  *task.Record
}

// scoredThing is what the model knows of a turn or a session.
type scoredThing struct {
	comments []text
	// scoredAbsent is the day that it was last scored while it was not there, or 0.
	scoredAbsent int
}

type modelTurn struct {
	scoredThing
	// arrived is the day of its latest record, or 0 while it is not there.
	arrived int
	erased  bool
	// value is the score that stands.
	value string
	tasks []text
}

// model is what should be held, kept in plain maps.
type model struct {
	today    int
	turns    [16]modelTurn
	sessions [4]scoredThing
	gone     []text
}

func sessionOf(turn int) int { return turn % len(model{}.sessions) }

func (m *model) hasSession(session int) bool {
	for n := range m.turns {
		if sessionOf(n) == session && m.turns[n].arrived > 0 {
			return true
		}
	}
	return false
}

func (m *model) dropScores(s *scoredThing) {
	m.gone, *s = append(m.gone, s.comments...), scoredThing{}
}

func (m *model) dropTurn(t *modelTurn, erased bool) {
	m.dropScores(&t.scoredThing)
	m.gone, *t = append(m.gone, t.tasks...), modelTurn{erased: erased}
}

func (m *model) erase(session int) {
	m.dropScores(&m.sessions[session])
	for n := range m.turns {
		if sessionOf(n) == session && m.turns[n].arrived > 0 {
			m.dropTurn(&m.turns[n], true)
		}
	}
}

func (m *model) skip(days int) {
	m.today += days
	past := func(day int) bool { return day > 0 && m.today-day > turnDays }
	lostTurn := map[int]bool{}
	for n := range m.turns {
		t := &m.turns[n]
		if past(t.arrived) {
			m.dropTurn(t, false)
			lostTurn[sessionOf(n)] = true
		}
		if past(t.scoredAbsent) {
			if t.scoredAbsent = 0; t.arrived == 0 {
				m.dropScores(&t.scoredThing)
				t.value = ""
			}
		}
		t.tasks = slices.DeleteFunc(t.tasks, func(made text) bool {
			if past(made.day) {
				m.gone = append(m.gone, made)
			}
			return past(made.day)
		})
	}
	for n := range m.sessions {
		s := &m.sessions[n]
		if (lostTurn[n] || past(s.scoredAbsent)) && !m.hasSession(n) {
			m.dropScores(s)
		} else if past(s.scoredAbsent) {
			s.scoredAbsent = 0
		}
	}
}

func (m *model) shown(texts ...text) (words []string) {
	for _, t := range texts {
		if m.today-t.day > contentDays {
			t.words = dialect.MarkerExpired
		}
		words = append(words, t.words)
	}
	return words
}

func commentsIn(history []query.Evaluation) (words []string) {
	for _, e := range history {
		if e.Author != nil {
			words = append(words, e.Comment)
		}
	}
	return words
}

func (m *model) check(p *process) {
	want := lines{}
	for n := range m.turns {
		t := &m.turns[n]
		if t.arrived > 0 {
			want[turnID(n)] = t.value
			require.Equal(p.t, m.shown(t.comments...), commentsIn(p.history(turnID(n))), "turn %d", n)
		} else {
			require.Len(p.t, must(p.Scores.OfTurn(p.t.Context(), p.by.Instance, turnID(n))), len(t.comments), "turn %d", n)
		}
		for _, made := range t.tasks {
			require.Equal(p.t, m.shown(made)[0], p.textOf(made.task), "turn %d", n)
		}
	}
	require.Equal(p.t, want, p.listed())
	for n, s := range m.sessions {
		require.Equal(p.t, m.shown(s.comments...), commentsIn(p.sessionHistory(strconv.Itoa(n))), "session %d", n)
	}
	for _, gone := range m.gone {
		require.Empty(p.t, p.recordsHolding(gone.words), gone.words)
		if gone.task != nil {
			require.Empty(p.t, p.textOf(gone.task), gone.words)
		}
	}
	m.gone = nil
}

// TestHoldersFollowTheirTurns plays scores, tasks, erasure and retention through two processes.
func TestHoldersFollowTheirTurns(t *testing.T) {
	tests := map[string]enginetest.Test{}
	for seed := range uint64(2) {
		tests[fmt.Sprint("seed ", seed)] = func(t *testing.T, engine store.Engine) { play(t, enginetest.Shared{Engine: engine}, seed) }
	}
	enginetest.Run(t, tests)
}

func play(t *testing.T, engine store.Engine, seed uint64) {
	random, shared, m := rand.New(rand.NewPCG(seed, 13)), &clock{}, &model{today: 1}
	config := Config{Retention: archive.Retention{Turns: turnDays*day + day/2, Content: contentDays*day + day/2}}
	processes := []*process{startWith(t, engine, config, shared), startWith(t, engine, config, shared)}
	for step := range 120 {
		shared.skipped.Add(int64(time.Second))
		at, n := random.IntN(2), random.IntN(len(m.turns))
		p, turn, session := processes[at], &m.turns[n], sessionOf(n)
		said := text{words: fmt.Sprintf("words of step %d.", step), day: m.today}
		switch action := random.IntN(20); {
		case action < 6:
			p.send(turnID(n), strconv.Itoa(session))
			if action == 0 {
				p.sendLog(turnID(n), p.now(), evaluation(dialect.FeedbackName, float64(step)))
			}
			if !turn.erased {
				if turn.arrived = m.today; action == 0 {
					turn.value = strconv.Itoa(step)
				}
			}
		case action < 11:
			p.rate(turnID(n), scores.Feedback{Value: float64(step), Comment: said.words})
			if turn.erased {
				m.gone = append(m.gone, said)
			} else if turn.value, turn.comments = strconv.Itoa(step), append(turn.comments, said); turn.arrived == 0 {
				turn.scoredAbsent = m.today
			}
		case action < 13:
			p.rateSession(strconv.Itoa(session), scores.Feedback{Comment: said.words})
			s := &m.sessions[session]
			if s.comments = append(s.comments, said); !m.hasSession(session) {
				s.scoredAbsent = m.today
			}
		case action < 15:
			said.task = p.saveTask(said.words, task.Succeeded, turnID(n), "0100000000000000")
			turn.tasks = append(turn.tasks, said)
		case action < 16:
			if random.IntN(2) == 0 {
				p.erase(strconv.Itoa(session))
			} else {
				// The process does not get to tell the holders, and the other finds the erasure in the log.
				tell := p.Deletion.Erased
				p.Deletion.Erased = func(context.Context, string) error { return nil }
				p.erase(strconv.Itoa(session))
				p.Deletion.Erased = tell
				require.NoError(t, processes[1-at].holders.Sweep(t.Context()))
			}
			m.erase(session)
			m.check(processes[1-at])
		case action < 19:
			days := 1 + random.IntN(4)
			p.skip(time.Duration(days) * day)
			m.skip(days)
			m.check(processes[1-at])
		default:
			m.check(p)
		}
	}
	processes[0].skip((turnDays + 1) * day)
	require.Empty(t, processes[1].recordsHolding("score"), "nothing is left behind")
}
