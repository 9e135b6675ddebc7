package demo

import (
	"embed"
	"fmt"
	"io/fs"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lenscol/lenscol/sdk"
)

//go:embed agents/*.yaml
var files embed.FS

// agent is one file of scripts.
type agent struct {
	Name, Service, Provider string
	// Models are taken in turn by the copies of a script.
	Models []string
	System string
	Tools  map[string]tool
	// Documents are what retrievals find, by id.
	Documents map[string]string
	// Users is how many people the agent serves.
	Users    int
	Sessions []script
}

type tool struct {
	Description string
	Parameters  []string
	// Takes is how long a call usually is.
	Takes time.Duration
}

// script is a session that is played Copies times. Each copy has its own {number}, and its own pick
// of each list in Vary.
type script struct {
	Name   string
	Copies int
	Vary   map[string][]string
	Turns  []exchange
}

// exchange is one turn.
type exchange struct {
	User, Thread string
	// Chart attaches an image to the user's message.
	Chart bool
	Steps []step
	// Outcome is completed unless it is set, and Error is why the turn failed.
	Outcome  sdk.Outcome
	Error    string
	Feedback []sdk.Feedback
}

// step is a group of steps, a search, or else a model call that may ask for a tool.
type step struct {
	// Each repeats Steps with every one of its values as {item}.
	Each  []string
	Steps []step
	// Delegate names a subagent, which plays Steps in a conversation of its own that starts with Task.
	Delegate, Task string

	Search *search

	Say string
	// Model stands in for the session's, and System replaces the system prompt from here on.
	Model, System string
	CutOff        bool `yaml:"cut_off"`

	Call, With, Result string
	// Error fails the tool if one is called, and otherwise the model call.
	Error string
}

// search fetches Used and then Unused, of which only the first go into the prompt.
type search struct {
	Source, Query string
	Memory        bool
	Used, Unused  []string
}

func readAgents() ([]agent, error) {
	names, err := fs.Glob(files, "agents/*.yaml")
	if err != nil {
		return nil, err
	}
	agents := make([]agent, len(names))
	for i, name := range names {
		file, err := files.Open(name)
		if err != nil {
			return nil, err
		}
		decoder := yaml.NewDecoder(file)
		decoder.KnownFields(true)
		if err := decoder.Decode(&agents[i]); err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
	}
	return agents, nil
}
