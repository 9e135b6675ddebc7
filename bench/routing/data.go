package main

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
)

type question struct {
	ID       int
	Question string
	Options  []string
	Answer   string
	Models   map[string]struct {
		Answer string
		Chars  int `json:"output_chars"`
	}
}

type dataset struct {
	learning, scoring []*question
	prices            map[string]struct{ Input, Output float64 }
}

func load(folder string) (*dataset, error) {
	var d dataset
	prices, err := os.ReadFile(filepath.Join(folder, "prices.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(prices, &struct{ Models any }{&d.prices}); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(folder, "mmlu-pro.jsonl.gz"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(lines); ; {
		q := &question{}
		if err := decoder.Decode(q); errors.Is(err, io.EOF) {
			return &d, nil
		} else if err != nil {
			return nil, err
		}
		if q.ID%2 == 0 {
			d.learning = append(d.learning, q)
		} else {
			d.scoring = append(d.scoring, q)
		}
	}
}

// text is the task. Some questions occur twice with different recordings, so it ends with the id.
func (q *question) text() string {
	var text strings.Builder
	text.WriteString(q.Question)
	for i, option := range q.Options {
		fmt.Fprintf(&text, "\n%c. %s", 'A'+i, option)
	}
	return fmt.Sprintf("%s\n#%d", text.String(), q.ID)
}

// usage counts a token for every four characters of the question and options, and of the reply.
func (q *question) usage(model string) *llm.Usage {
	tokens := func(characters int) int64 { return int64(math.Round(float64(characters) / 4)) }
	return &llm.Usage{Tokens: dialect.Tokens{Input: tokens(utf8.RuneCountInString(q.Question + strings.Join(q.Options, ""))), Output: tokens(q.Models[model].Chars)}}
}

func (d *dataset) models() []string { return slices.Sorted(maps.Keys(d.prices)) }

func (d *dataset) price(model string) backend.Price {
	fixed, _ := backend.FixedPrice(price.Price{InputPerMTok: d.prices[model].Input, OutputPerMTok: d.prices[model].Output}) // The recorded prices are valid.
	return fixed
}

func (d *dataset) singles() (scores []score) {
	for _, model := range d.models() {
		s := score{name: model, calls: float64(len(d.scoring))}
		for _, q := range d.scoring {
			s.right, s.usd = append(s.right, q.Models[model].Answer == q.Answer), s.usd+d.price(model).Cost(*q.usage(model), time.Now()).USD()
		}
		scores = append(scores, s)
	}
	return scores
}

// backends returns a backend for each model. The open-weight ones count as private.
func (d *dataset) backends() (backends []*backend.Backend) {
	byID := map[string]*question{}
	for _, q := range slices.Concat(d.learning, d.scoring) {
		byID[fmt.Sprint(q.ID)] = q
	}
	for _, model := range d.models() {
		backends = append(backends, backend.New(backend.Info{
			ID: model, Type: "recording", Model: model, Private: !strings.HasPrefix(model, "gemini"), Price: d.price(model),
			Capabilities: intent.Capabilities, MaxOutputTokens: 8192, Timeout: time.Minute,
		}, recording{model, byID}))
	}
	return backends
}

// recording answers as a model once did.
type recording struct {
	model string
	byID  map[string]*question
}

const answerPrefix = "The answer is "

func (recording) Declines(*intent.Spec) string { return "" }

func (r recording) Call(_ context.Context, request backend.Request) (backend.Reply, error) {
	q := r.byID[request.Spec.Text[strings.LastIndexByte(request.Spec.Text, '#')+1:]]
	reply := backend.Reply{Text: "It could be any of them.", Usage: q.usage(r.model)}
	if letter := q.Models[r.model].Answer; letter != "" {
		reply.Text = answerPrefix + letter
	}
	return reply, nil
}
