package router

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

func load(t *testing.T, text string) (engine.Config, error) {
	config := defaultConfig().(*Config)
	config.File = filepath.Join(t.TempDir(), "router.yaml")
	require.NoError(t, os.Mkdir(filepath.Join(filepath.Dir(config.File), "handbook"), 0o700))
	require.NoError(t, os.WriteFile(config.File, []byte(text), 0o600))
	prices, err := price.New(nil)
	require.NoError(t, err)
	return config.engineConfig(prices)
}

func TestTheManualsExamplesLoad(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "a")
	t.Setenv("BRAVE_API_KEY", "b")
	t.Setenv("OPENAI_API_KEY", "c")
	var manual []byte
	for _, page := range []string{"router-config.md", "gateway.md"} {
		text, err := os.ReadFile("../docs/" + page)
		require.NoError(t, err)
		manual = append(manual, text...)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.Len(t, examples, 3)
	for _, example := range examples {
		config, err := load(t, example[1])
		require.NoError(t, err)
		assert.Len(t, config.Backends, 4+strings.Count(example[1], "id: "))
	}
}

func TestAFileAsItIsReallySaved(t *testing.T) {
	config, err := load(t, "\ufeff\r\nbuiltin: false\r\nbudget:\r\n  per_day_usd: 2.5\r\nreader: a\r\nbackends:\r\n"+
		"- {id: a, type: OpenAI, model: gpt-4o, trust: Private, capabilities: [Summarise], reasoning_effort: Low, fallback: a}\r\n")
	require.NoError(t, err)
	assert.Equal(t, task.Budget{PerTask: task.USD(1), PerDay: task.USD(2.5)}, config.Budget)
	require.Len(t, config.Backends, 1)
	assert.True(t, config.Backends[0].Private)
	assert.Equal(t, [][]string{{"a"}, {"a"}}, [][]string{config.Readers, config.Backends[0].Fallback})
	assert.Equal(t, []string{"summarize"}, config.Backends[0].Capabilities)
}

func TestMistakesAreNamed(t *testing.T) {
	const model = "backends: [{id: a, type: openai, model: gpt-4o, "
	for text, want := range map[string]string{
		"budget: {per_hour_usd: 1}":                         "per_hour_usd",
		"budget: {per_day_usd: -1}":                         "0 or more",
		"budget: {per_day_usd: .nan}":                       "0 or more",
		"budget: {per_day_usd: $5}":                         "per_day_usd",
		"budget: {per_day_usd: 1}\nbudget: {}":              "already defined",
		"builtin: true\n---\nbudget: {per_day_usd: 1}":      "more than one YAML document",
		"budget: {per_month_usd: -1}":                       "0 or more",
		"reader: cheap":                                     `reader: "cheap"`,
		"stop_timeout: 30":                                  "with their unit",
		model + "fallback: [b]}]":                           `"b" must be the id of another`,
		model + "reasoning_effort: hard}]":                  "reasoning_effort",
		"task_timeout: 30":                                  "with their unit",
		"search_folder: missing":                            "search_folder",
		"webhook_secrets: [{name: NOT_SET_ANYWHERE}]":       "env must name",
		"backends: [{id: a, type: gemini}]":                 `backends[0] (a): type "gemini"`,
		"backends: [{id: a, type: openai, model: unheard}]": "price of unheard",
		model + "url: localhost:11434}]":                    "starts with http://",
		model + "api_key_env: NOT_SET_ANYWHERE}]":           "api_key_env",
		model + "api_key: x}]":                              "api_key",
		model + "trust: yes}]":                              "trust",
		model + "capabilities: [paint]}]":                   `"paint"`,
		model + "}, {id: a, type: openai, model: gpt-4o}]":  "another backend has this id",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want, text)
	}
}
