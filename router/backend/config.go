package backend

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/provider"
	"github.com/lenscol/lenscol/router/task"
)

// Config is one entry of the router's backends.
type Config struct {
	ID           string       `mapstructure:"id"`
	Type         string       `mapstructure:"type"`
	URL          string       `mapstructure:"url"`
	Model        string       `mapstructure:"model"`
	APIKeyEnv    string       `mapstructure:"api_key_env"`
	Capabilities []string     `mapstructure:"capabilities"`
	Trust        string       `mapstructure:"trust"`
	Price        *PriceConfig `mapstructure:"price"`
	// Quality is the chance of a right answer to assume until outcomes are reported.
	Quality float64       `mapstructure:"quality"`
	Timeout time.Duration `mapstructure:"timeout"`
	// MaxInFlight bounds the calls that one process has open at once.
	MaxInFlight int `mapstructure:"max_in_flight"`
	// Fallback lists the backends to try when a gateway call names this one and it fails.
	Fallback []string `mapstructure:"fallback"`

	MaxOutputTokens int64 `mapstructure:"max_output_tokens"`
	ContextTokens   int64 `mapstructure:"context_tokens"`
	// ReasoningEffort is for tasks, since a gateway call sets its own.
	ReasoningEffort string `mapstructure:"reasoning_effort"`
	// UnboundedReasoning is the tokens to reserve for a provider whose bound on output leaves reasoning out.
	UnboundedReasoning *int64 `mapstructure:"unbounded_reasoning_tokens"`
	// MaxTokensField is max_tokens or max_completion_tokens.
	MaxTokensField string `mapstructure:"max_tokens_field"`

	// Command starts an MCP server that speaks over stdio, in place of a URL.
	Command []string `mapstructure:"command"`
	Tool    string   `mapstructure:"tool"`
	// Argument takes the task's text, and Arguments holds the tool's other ones.
	Argument  string         `mapstructure:"argument"`
	Arguments map[string]any `mapstructure:"arguments"`
}

// PriceConfig is a price as the operator wrote it. A member left out is unknown, which is not zero.
type PriceConfig struct {
	Input      *float64 `mapstructure:"input_per_mtok"`
	Output     *float64 `mapstructure:"output_per_mtok"`
	CacheRead  *float64 `mapstructure:"cache_read_per_mtok"`
	CacheWrite *float64 `mapstructure:"cache_write_per_mtok"`
	PerCall    *float64 `mapstructure:"per_call"`
}

// kind is what a type of backend brings with it.
type kind struct {
	url          string
	capabilities []string
	isModel      bool
	// choosy types take their capabilities from the config.
	choosy bool
}

// A model cannot cite what it has not fetched, so it searches only if the operator says that it can.
var modelCapabilities = []string{intent.Extract, intent.Summarize, intent.Translate, intent.Classify, intent.General}

var kinds = map[string]kind{
	"openai":         {url: "https://api.openai.com/v1", capabilities: modelCapabilities, isModel: true, choosy: true},
	"anthropic":      {url: "https://api.anthropic.com", capabilities: modelCapabilities, isModel: true, choosy: true},
	"mcp":            {choosy: true},
	"searxng":        {capabilities: []string{intent.Search}},
	"brave":          {url: "https://api.search.brave.com", capabilities: []string{intent.Search}},
	"tavily":         {url: "https://api.tavily.com", capabilities: []string{intent.Search}},
	"libretranslate": {capabilities: []string{intent.Translate}},
}

// Embed is the capability of a model that makes embeddings. No task needs it.
const Embed = "embed"

// serviceQuality is assumed of a service that is built for its one capability.
const serviceQuality = 0.8

var idPattern = regexp.MustCompile(`^[\w.:/@-]{1,100}$`)

// Open checks a config and returns its backend. It connects to nothing.
func Open(config Config, prices *price.Table) (*Backend, error) {
	config.Type, config.Trust, config.ReasoningEffort = strings.ToLower(config.Type), strings.ToLower(config.Trust), strings.ToLower(config.ReasoningEffort)
	kind, known := kinds[config.Type]
	if !known {
		return nil, fmt.Errorf("type %q is not openai, anthropic, mcp, searxng, brave, tavily or libretranslate", config.Type)
	}
	if err := config.check(kind); err != nil {
		return nil, err
	}
	info := Info{
		ID: config.ID, Type: config.Type, Private: config.Trust == "private", Quality: config.Quality,
		Timeout: config.Timeout, MaxInFlight: config.MaxInFlight, Fallback: config.Fallback, NeedsKey: config.APIKeyEnv != "",
	}
	if kind.isModel {
		info.Model, info.MaxOutputTokens, info.ContextTokens = config.Model, config.MaxOutputTokens, cmp.Or(config.ContextTokens, contextOf(config.Model))
	} else {
		info.Quality = cmp.Or(config.Quality, serviceQuality)
	}
	var err error
	if info.Capabilities, err = config.capabilities(kind); err != nil {
		return nil, err
	}
	base, err := url.Parse(cmp.Or(config.URL, kind.url))
	if len(config.Command) == 0 && (err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("url must be an address that starts with http:// or https://")
	}
	if info.Price, err = config.price(kind, prices, base, slices.Contains(info.Capabilities, Embed)); err != nil {
		return nil, err
	}
	key := strings.TrimSpace(os.Getenv(config.APIKeyEnv))
	if config.APIKeyEnv != "" && key == "" {
		// The name is not quoted, in case it is the key itself.
		return nil, errors.New("api_key_env must name an environment variable that is set")
	}
	service := provider.New(base, info.Private)
	if service.Hide(key); config.Type == "mcp" {
		// Hosted servers put the key in the path, and the SDK's errors quote the address.
		service.Hide(config.URL)
	}
	caller := config.caller(service, key)
	b := New(info, caller)
	b.redact = service.Redact
	if model, ok := caller.(model); ok {
		b.Client = model.Client
		b.reasons.Store(config.ReasoningEffort != "none" && (config.ReasoningEffort != "" || reasoners.MatchString(config.Model)))
		b.unbounded.Store(*cmp.Or(config.UnboundedReasoning, new(defaultUnbounded(config.Model))))
	}
	return b, nil
}

func (c *Config) check(kind kind) error {
	switch {
	case !idPattern.MatchString(c.ID) || c.ID == task.NoBackend:
		return fmt.Errorf("id must be up to 100 letters, digits and ._:/@- and not %q", task.NoBackend)
	case c.Trust != "" && c.Trust != "private" && c.Trust != "external":
		return fmt.Errorf("trust %q is not private or external", c.Trust)
	case kind.isModel && c.Model == "":
		return errors.New("model is missing")
	case c.Type == "mcp" && c.Tool == "":
		return errors.New("tool is missing")
	case len(c.Command) > 0 && (c.Type != "mcp" || c.URL != ""):
		return errors.New("command is for the type mcp, in place of url")
	case !(c.Quality >= 0 && c.Quality <= 1):
		return errors.New("quality must be between 0 and 1")
	case c.MaxOutputTokens < 0, c.ContextTokens < 0, c.MaxInFlight < 0, c.UnboundedReasoning != nil && *c.UnboundedReasoning < 0:
		return errors.New("max_output_tokens, context_tokens, max_in_flight and unbounded_reasoning_tokens must be positive")
	case !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, c.ReasoningEffort):
		return errors.New("reasoning_effort must be none, minimal, low, medium, high, xhigh or max")
	case c.Timeout != 0 && c.Timeout < time.Millisecond:
		return errors.New("timeout must be a duration with its unit, such as 30s")
	case !slices.Contains([]string{"", "max_tokens", "max_completion_tokens"}, c.MaxTokensField):
		return errors.New("max_tokens_field must be max_tokens or max_completion_tokens")
	}
	return nil
}

func (c *Config) capabilities(kind kind) ([]string, error) {
	possible := kind.capabilities
	if kind.choosy {
		possible = intent.Capabilities
	}
	if c.Type == "openai" {
		possible = append(slices.Clip(possible), Embed)
	}
	var chosen []string
	for _, name := range c.Capabilities {
		capability := intent.CapabilityNamed(name)
		if !slices.Contains(possible, capability) {
			return nil, fmt.Errorf("capabilities: %q is not one of %s", name, strings.Join(possible, ", "))
		}
		chosen = append(chosen, capability)
	}
	if chosen == nil && c.Type == "openai" && strings.Contains(strings.ToLower(c.Model), Embed) {
		chosen = []string{Embed}
	} else if chosen == nil {
		chosen = kind.capabilities
	}
	if chosen == nil {
		return nil, fmt.Errorf("capabilities is missing: list those of %s that the tool has", strings.Join(possible, ", "))
	}
	return chosen, nil
}

func (c *Config) price(kind kind, prices *price.Table, base *url.URL, embeds bool) (Price, error) {
	given := cmp.Or(c.Price, &PriceConfig{})
	for _, figure := range []*float64{given.Input, given.Output, given.CacheRead, given.CacheWrite, given.PerCall} {
		if figure != nil && (!(*figure >= 0) || math.IsInf(*figure, 0)) {
			return Price{}, errors.New("price: each figure must be a number of 0 or more")
		}
	}
	figure := func(given *float64) float64 { return *cmp.Or(given, new(float64)) }
	// In a price.Price, a cache rate of zero stands for the input's.
	cache := func(given *float64) float64 {
		if given != nil && figure(c.Price.Input) > 0 {
			return max(*given, math.SmallestNonzeroFloat64)
		}
		return figure(given)
	}
	switch {
	case !kind.isModel && (given.PerCall == nil || figure(given.Input)+figure(given.Output) > 0):
		return Price{}, errors.New("price must be {per_call: USD} for this type; write 0 if it is free")
	case (given.Input == nil) != (given.Output == nil) && (!embeds || given.Input == nil):
		return Price{}, errors.New("price needs both input_per_mtok and output_per_mtok")
	case given.Input != nil || given.PerCall != nil:
		return FixedPrice(price.Price{
			InputPerMTok: figure(given.Input), OutputPerMTok: figure(given.Output), PerCall: figure(given.PerCall),
			CacheReadPerMTok: cache(given.CacheRead), CacheWritePerMTok: cache(given.CacheWrite),
		})
	}
	offer := price.Offer{Model: c.Model, Provider: c.Type, Terms: dialect.Terms{Host: strings.ToLower(base.Hostname())}}
	tariff := prices.List().Tariff(offer)
	if tariff == nil {
		return Price{}, fmt.Errorf("the price of %s is not known: add price: {input_per_mtok: USD, output_per_mtok: USD}, with 0 if it is free", c.Model)
	}
	return Price{tariff, prices, offer}, nil
}

func (c *Config) caller(s *provider.Service, key string) Caller {
	switch c.Type {
	case "openai":
		return model{Client: llm.NewClient(s, llm.Config{API: llm.Chat, Model: c.Model, Key: key, MaxTokensField: c.MaxTokensField}), effort: c.ReasoningEffort}
	case "anthropic":
		return model{Client: llm.NewClient(s, llm.Config{API: llm.Messages, Model: c.Model, Key: key}), effort: c.ReasoningEffort}
	case "mcp":
		s.SetKey("Authorization", "Bearer ", key)
		return newMCPTool(*c, s)
	case "brave":
		s.SetKey("X-Subscription-Token", "", key)
		return brave{s}
	case "tavily":
		s.SetKey("Authorization", "Bearer ", key)
		return tavily{s}
	case "libretranslate":
		return libreTranslate{s, key}
	default:
		s.SetKey("Authorization", "Bearer ", key)
		return searXNG{s}
	}
}
