package main

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/query"
)

// parameter is a flag that stands for a parameter of the API, which checks its value.
type parameter struct {
	flag, name, usage string
	// convert, if set, turns what people type into what the API reads.
	convert func(string) (string, error)
}

var turnFilters, sessionFilters = filterFlags()

// filterFlags gives each filter a flag, and one more, such as --not-model, where it can leave turns out.
func filterFlags() (ofTurns, ofSessions []parameter) {
	for _, f := range query.Fields {
		if f.Word == "" {
			continue
		}
		p := parameter{flag: f.Word, name: f.Param, usage: "filter by `" + valueNames[f.Kind] + "`: " + f.Help()}
		if f.Kind == query.Time {
			p.convert = localTime
		} else if f.Measure == query.Duration {
			p.convert, p.usage = milliseconds, p.usage+", such as 2s"
		}
		if ofTurns = append(ofTurns, p); f.Sessions {
			ofSessions = append(ofSessions, p)
		}
		if f.Repeats() {
			usage := "leave out the turns that --" + f.Word + " finds with this `" + valueNames[f.Kind] + "`"
			ofTurns = append(ofTurns, parameter{flag: "not-" + f.Word, name: f.NotParam(), usage: usage})
		}
	}
	return ofTurns, ofSessions
}

var valueNames = map[query.FieldKind]string{
	query.Period: "period", query.Time: "time", query.Least: "bound", query.Most: "bound", query.Name: "name",
	query.Prefix: "text", query.Choice: "choice", query.ScoreTest: "test", query.AttributeTest: "test",
}

// addParameters adds flags to a command, and returns the values that parsing them will fill.
func addParameters(cmd *cobra.Command, filters []parameter, more ...parameter) url.Values {
	values := url.Values{}
	for _, p := range append(more, filters...) {
		cmd.Flags().Func(p.flag, p.usage, func(value string) (err error) {
			if value == "" {
				return errors.New("it is empty") // an unset variable must not select everything
			}
			if p.convert != nil {
				value, err = p.convert(value)
			}
			values.Add(p.name, value)
			return err
		})
	}
	return values
}

// withWords adds a command's arguments as the text to search for.
func withWords(values url.Values, args []string) url.Values {
	if len(args) > 0 {
		values.Set("q", strings.Join(args, " "))
	}
	return values
}

// localTime gives a time that has no zone that of the times in tables.
func localTime(text string) (string, error) {
	if at, ok := query.ParseTime(text, time.Local); ok {
		return at.Format(time.RFC3339Nano), nil
	}
	return text, nil
}

func milliseconds(text string) (string, error) {
	if _, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text))); err != nil {
		return "", errors.New("write a duration such as 500ms, 2s or 1m30s")
	}
	return query.Duration.Spell(text), nil
}
