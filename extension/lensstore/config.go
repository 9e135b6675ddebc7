package lensstore

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/confmap"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/openid"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

// DefaultDirectory is the data folder unless another is named.
const DefaultDirectory = "data"

// Config is the extension's settings.
type Config struct {
	// Directory holds the owner's key file, and the Badger store unless MongoDB is set.
	Directory string `mapstructure:"directory"`
	// MongoDB is the URI of a database to use in place of Badger.
	MongoDB configopaque.String `mapstructure:"mongodb"`
	// MinFreeDisk is the free space below which Badger refuses new data. Zero lets it choose.
	MinFreeDisk Size `mapstructure:"min_free_disk"`
	// Retention applies to each instance that has none of its own.
	Retention Retention   `mapstructure:"retention"`
	Masking   mask.Config `mapstructure:"masking"`
	// Prices adds to the built-in table and overrides it, by model.
	Prices map[string]price.Price `mapstructure:"prices"`
	// PublicURL is where browsers reach the UI, for links and for signing in.
	PublicURL string `mapstructure:"public_url"`
	// AllowHosts lets notices reach hosts and ranges that are not public.
	AllowHosts []string `mapstructure:"allow_hosts"`
	// OIDC lets people sign in through a provider.
	OIDC openid.Config `mapstructure:"oidc"`
}

// Retention says when data is deleted. A zero means never.
type Retention struct {
	Turns   time.Duration `mapstructure:"turns"`
	Content time.Duration `mapstructure:"content"`
	MaxSize int64         `mapstructure:"max_size"`
}

// Set reads the member that has that name in a config.
func (r *Retention) Set(name, text string) (err error) {
	period := func() (time.Duration, error) {
		period, err := units.Limit(text, units.ParsePeriod)
		if period != 0 && period < time.Second {
			return 0, errors.New("must be a period of at least a second")
		}
		return period, err
	}
	switch name {
	case "turns":
		r.Turns, err = period()
	case "content":
		r.Content, err = period()
	case "max_size":
		r.MaxSize, err = deletion.ParseMaxBytes(text)
	default:
		err = errors.New("is not one of turns, content and max_size")
	}
	return err
}

// Unmarshal implements confmap.Unmarshaler, so that a bare number in YAML is not taken for nanoseconds.
func (r *Retention) Unmarshal(conf *confmap.Conf) error {
	for name, value := range conf.ToStringMap() {
		if value == nil {
			continue
		}
		if err := r.Set(name, fmt.Sprint(value)); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	return nil
}

// ForArchive returns the retention in the archive's form.
func (r Retention) ForArchive() archive.Retention {
	return archive.Retention{Turns: r.Turns, Content: r.Content, MaxBytes: r.MaxSize}
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	switch {
	case c.Directory == "":
		return errors.New("name the data folder in directory")
	case c.MinFreeDisk < 0:
		return errors.New("min_free_disk cannot be negative")
	}
	if u, err := url.Parse(c.PublicURL); c.PublicURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the public URL must have a scheme and a host, as https://lens.example.com has")
	}
	if c.OIDC.Issuer != "" && c.PublicURL == "" {
		return errors.New("set public_url, to which the provider sends browsers back")
	}
	_, err := price.New(c.Prices)
	return errors.Join(err, c.Retention.ForArchive().Validate())
}

// Size is a number of bytes that may be written with a unit, as in "10GB" or "512MiB".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := units.Limit(string(text), units.ParseSize)
	*s = Size(size)
	return err
}
