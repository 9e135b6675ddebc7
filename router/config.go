package router

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/confmap"
	"go.yaml.in/yaml/v3"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/offline"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/webhook"
)

// Config is the receiver's settings.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Store names the lensstore extension that holds the keys and the ledger.
	Store component.ID `mapstructure:"store"`
	// PrivatePipeline says that spans stay with the operator, so that a private task's may carry content.
	PrivatePipeline bool `mapstructure:"private_pipeline"`
	// File is a YAML file of Settings, which override those given here.
	File     string   `mapstructure:"file"`
	Settings Settings `mapstructure:",squash"`
}

// Settings is what the router's file holds.
type Settings struct {
	// Builtin adds the offline backends, of which search covers SearchFolder.
	Builtin      bool             `mapstructure:"builtin"`
	SearchFolder string           `mapstructure:"search_folder"`
	Budget       Budget           `mapstructure:"budget"`
	Backends     []backend.Config `mapstructure:"backends"`
	// Readers names the backends that read the tasks which the rules cannot.
	Readers     []string      `mapstructure:"reader"`
	TaskTimeout time.Duration `mapstructure:"task_timeout"`
	DecisionTTL time.Duration `mapstructure:"decision_ttl"`
	// StopTimeout is how long the calls in flight get to finish when the router stops.
	StopTimeout time.Duration `mapstructure:"stop_timeout"`
	// AllowHosts lets webhooks and fetched pages reach hosts and ranges that are not public.
	AllowHosts     []string        `mapstructure:"allow_hosts"`
	WebhookSecrets []WebhookSecret `mapstructure:"webhook_secrets"`
}

// Budget is the most that a task, and an instance in one UTC day or month, may spend.
type Budget struct {
	PerTask  float64 `mapstructure:"per_task_usd"`
	PerDay   float64 `mapstructure:"per_day_usd"`
	PerMonth float64 `mapstructure:"per_month_usd"`
}

// WebhookSecret lets an instance's tasks name the secret in an environment variable.
type WebhookSecret struct {
	Name     string `mapstructure:"name"`
	Env      string `mapstructure:"env"`
	Instance string `mapstructure:"instance"`
}

// Validate checks what can be checked before the store, which knows the prices, is open.
func (c *Config) Validate() error {
	if c.Server.NetAddr.Endpoint == "" {
		return errors.New("set endpoint to the address to serve on, such as " + DefaultEndpoint)
	}
	_, err := c.settings()
	return c.inFile(err)
}

func (c *Config) inFile(err error) error {
	if err == nil || c.File == "" {
		return err
	}
	return fmt.Errorf("%s: %w", c.File, err)
}

// settings returns the settings with the file's over them.
func (c *Config) settings() (Settings, error) {
	s := c.Settings
	if c.File != "" {
		if err := s.read(c.File); err != nil {
			return s, err
		}
	}
	switch {
	case !(s.Budget.PerTask >= 0 && s.Budget.PerDay >= 0 && s.Budget.PerMonth >= 0):
		return s, errors.New("budget: per_task_usd, per_day_usd and per_month_usd must be 0 or more")
	case min(s.TaskTimeout, s.DecisionTTL, s.StopTimeout) < time.Millisecond:
		return s, errors.New("stop_timeout, task_timeout and decision_ttl must be durations with their unit, such as 5m")
	case s.SearchFolder != "" && !s.Builtin:
		return s, errors.New("search_folder is searched by an offline backend, which builtin: false leaves out")
	}
	return s, nil
}

func (s *Settings) read(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var document map[string]any
	documents := yaml.NewDecoder(bytes.NewReader(data))
	if err := documents.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if more := new(any); !errors.Is(documents.Decode(more), io.EOF) && *more != nil {
		return errors.New("it holds more than one YAML document: remove the line ---")
	}
	if err := confmap.NewFromStringMap(document).Unmarshal(s); err != nil {
		return err
	}
	if document["search_folder"] != nil && !filepath.IsAbs(s.SearchFolder) {
		s.SearchFolder = filepath.Join(filepath.Dir(file), s.SearchFolder)
	}
	return nil
}

// engineConfig builds the parts of an engine that the settings describe.
func (c *Config) engineConfig(prices *price.Table) (config engine.Config, err error) {
	s, err := c.settings()
	if err != nil {
		return config, err
	}
	config = engine.Config{
		Budget:  task.Budget{PerTask: task.USD(s.Budget.PerTask), PerDay: task.USD(s.Budget.PerDay)},
		Readers: s.Readers, PerMonth: task.USD(s.Budget.PerMonth), TaskTimeout: s.TaskTimeout, DecisionTTL: s.DecisionTTL, StopTimeout: s.StopTimeout,
	}
	var errs [3]error
	config.Backends, errs[0] = s.backends(prices)
	config.Guard, errs[1] = netguard.New(s.AllowHosts, netguard.Network{})
	config.Secrets, errs[2] = s.secrets()
	return config, errors.Join(errs[:]...)
}

func (s *Settings) backends(prices *price.Table) (backends []*backend.Backend, err error) {
	if s.SearchFolder != "" {
		if _, err := os.ReadDir(s.SearchFolder); err != nil {
			return nil, fmt.Errorf("search_folder: %w", err)
		}
	}
	if s.Builtin {
		backends = offline.Backends(s.SearchFolder)
	}
	for i, config := range s.Backends {
		b, err := backend.Open(config, prices)
		if err == nil && slices.ContainsFunc(backends, func(other *backend.Backend) bool { return other.ID == b.ID }) {
			err = errors.New("another backend has this id")
		}
		if err != nil {
			return nil, fmt.Errorf("backends[%d] (%s): %w", i, config.ID, err)
		}
		backends = append(backends, b)
	}
	isModel := func(id string) bool {
		return slices.ContainsFunc(backends, func(b *backend.Backend) bool { return b.ID == id && b.Client != nil })
	}
	for _, id := range s.Readers {
		if !isModel(id) && (id != engine.NoReader || len(s.Readers) > 1) {
			return nil, fmt.Errorf("reader: %q must be the id of a model backend, or none", id)
		}
	}
	for _, b := range backends {
		for _, id := range b.Fallback {
			if b.Client == nil || !isModel(id) {
				return nil, fmt.Errorf("backends (%s): fallback is for a model, and %q must be the id of another", b.ID, id)
			}
		}
	}
	return backends, nil
}

var secretName = regexp.MustCompile(`^[A-Z0-9_]+$`)

func (s *Settings) secrets() (webhook.Secrets, error) {
	secrets := webhook.Secrets{}
	for i, secret := range s.WebhookSecrets {
		value, instance := strings.TrimSpace(os.Getenv(cmp.Or(secret.Env, secret.Name))), cmp.Or(secret.Instance, auth.DefaultInstance)
		if !secretName.MatchString(secret.Name) {
			return nil, fmt.Errorf("webhook_secrets[%d]: name must be capital letters, digits and _", i)
		}
		if value == "" {
			return nil, fmt.Errorf("webhook_secrets[%d] (%s): env must name an environment variable that is set", i, secret.Name)
		}
		if secrets[instance] == nil {
			secrets[instance] = map[string]string{}
		}
		secrets[instance][secret.Name] = value
	}
	return secrets, nil
}
