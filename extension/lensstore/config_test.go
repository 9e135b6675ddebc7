package lensstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func retention(settings map[string]any) (Retention, error) {
	config := &Config{Directory: DefaultDirectory}
	if err := confmap.NewFromStringMap(map[string]any{"retention": settings}).Unmarshal(config); err != nil {
		return Retention{}, err
	}
	return config.Retention, confmap.Validate(config)
}

func TestRetentionAsPeopleWriteIt(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, "30 Days": 30 * day, "2w": 14 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "90m": 90 * time.Minute, "0": 0,
	} {
		got, err := retention(map[string]any{"turns": text, "max_size": "1.5 gb"})
		require.NoError(t, err, text)
		require.Equal(t, Retention{Turns: want, MaxSize: 1_500_000_000}, got, text)
	}
}

func TestRetentionThatCouldDeleteTooMuchIsRefused(t *testing.T) {
	for _, turns := range []any{"30", 30, "-1d", "6M", "1y", "99999999999d", "soon"} {
		_, err := retention(map[string]any{"turns": turns})
		require.ErrorContains(t, err, "period", turns)
	}
	_, err := retention(map[string]any{"turns": "1d", "content": "2d"})
	require.ErrorContains(t, err, "longer than its turns")
	for _, size := range []any{"10", 10, 50000, 1.5, "1,5 GB", "10 B"} {
		_, err = retention(map[string]any{"max_size": size})
		require.ErrorContains(t, err, "max_size", size)
	}
}
