// Package demo makes sessions to look at before any agent has sent one. The scripts in agents/ were
// written for this project, and no model or tool runs.
package demo

import (
	"math"
	"math/rand/v2"
	"time"
)

// days is how far back the sessions go.
const days = 7

// Requests returns the sessions as OTLP trace export requests in protobuf, one for each agent.
// They end before now. Their ids are the same whatever now is, so a second load only moves them in time.
func Requests(now time.Time) ([][]byte, error) {
	agents, err := readAgents()
	if err != nil {
		return nil, err
	}
	requests := make([][]byte, len(agents))
	for i, agent := range agents {
		tape := newTape(agent.Service)
		for _, script := range agent.Sessions {
			for n := range max(script.Copies, 1) {
				s := newSession(tape, agent, script, n)
				tape.now = now.Add(-age(s.random, script, n))
				s.play()
			}
		}
		if requests[i], err = tape.request(); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// age is how long ago a session began. The first of each script is recent, so that the last few
// hours show everything. The rest follow a daily rhythm, and grow more frequent.
func age(random *rand.Rand, script script, n int) time.Duration {
	hours := func(h float64) time.Duration { return time.Duration(h * float64(time.Hour)) }
	ended := time.Duration(len(script.Turns)) * longestTurn
	if n == 0 {
		return ended + hours(3*random.Float64())
	}
	for {
		ago := days * 24 * random.Float64()
		busy := (0.6 + 0.4*math.Cos(2*math.Pi*(ago-3)/24)) * (1 - 0.5*ago/(days*24))
		if random.Float64() < busy {
			return max(ended, hours(ago))
		}
	}
}
