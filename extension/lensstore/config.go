package lensstore

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/model/price"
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
}

// Retention says when data is deleted. A zero means never.
type Retention struct {
	Turns   Period `mapstructure:"turns"`
	Content Period `mapstructure:"content"`
	MaxSize Size   `mapstructure:"max_size"`
}

func (r Retention) forArchive() archive.Retention {
	return archive.Retention{Turns: time.Duration(r.Turns), Content: time.Duration(r.Content), MaxBytes: int64(r.MaxSize)}
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	switch r := c.Retention; {
	case c.Directory == "":
		return errors.New("name the data folder in directory")
	case c.MinFreeDisk < 0:
		return errors.New("min_free_disk cannot be negative")
	case r.MaxSize != 0 && r.MaxSize < humanize.KByte:
		return errors.New("max_size needs a unit, as in 10GB")
	case r.Turns != 0 && r.Turns < Period(time.Second), r.Content != 0 && r.Content < Period(time.Second):
		return errors.New("a retention period needs a unit and must be at least a second, as 30d or 12h are")
	}
	_, err := price.New(c.Prices)
	return errors.Join(err, c.Retention.forArchive().Validate())
}

// Period is a duration that may also be written in days or weeks, as in "30d".
type Period time.Duration

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Period) UnmarshalText(text []byte) error {
	inHours := daysOrWeeks.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), func(part string) string {
		count, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			count *= 7
		}
		return fmt.Sprintf("%fh", count*24)
	})
	// Some write a month as 1M. Read as a minute, it would delete everything.
	duration, err := time.ParseDuration(inHours)
	if err != nil || duration < 0 || strings.Contains(string(text), "M") {
		return fmt.Errorf("%q is not a period: write a number and w, d, h, m (minutes) or s, as in 30d", text)
	}
	*p = Period(duration)
	return nil
}

// Size is a number of bytes that may be written with a unit, as in "10GB" or "512MiB".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	if err != nil || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: write a number and a unit, as in 10GB or 512MiB", text)
	}
	*s = Size(size)
	return nil
}
