package units

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// asSaved returns a text as editors, spreadsheets and the clipboard may leave it.
func asSaved(text string) []string {
	return []string{text, " " + text + "\t", text + "\r\n", "\ufeff" + text, strings.ReplaceAll(text, " ", "\u00a0"), strings.ReplaceAll(text, " ", "  ")}
}

func TestPeriodsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 30 * Day, "30 D": 30 * Day, "30 days": 30 * Day, "1 Day": Day, "2 WEEKS": 14 * Day, "1.5d": 36 * time.Hour, ".5h": 30 * time.Minute,
		"1d 12h": 36 * time.Hour, "1h30m": 90 * time.Minute, "6 MIN": 6 * time.Minute, "6m": 6 * time.Minute, "720h0m0s": 30 * Day,
		"8s": 8 * time.Second, "1.500s": 1500 * time.Millisecond, "500ms": time.Second / 2, "030d": 30 * Day, "": 0, "0": 0, "OFF": 0, "no limit": 0,
	} {
		for _, saved := range asSaved(text) {
			got, err := Limit(saved, ParsePeriod)
			require.NoError(t, err, saved)
			require.Equal(t, want, got, saved)
		}
	}
	for text, want := range map[string]error{
		"6M": errCapitalM, "6 M": errCapitalM, "6mo": errCalendar, "6 Months": errCalendar, "1y": errCalendar, "10": errPeriodUnit,
		"1h30": errPeriodUnit, "1,5d": errComma, "1.000 days": errPoint, "1 000 d": errNoPeriod, "-1d": errNoPeriod, "1e3d": errNoPeriod, "P30D": errNoPeriod,
		"1.2.3d": errNoPeriod, "d": errNoPeriod, "10GB": errNoPeriod, "0d": errZero, "99999999999d": errLongPeriod, "15000w 15000w": errLongPeriod,
	} {
		for _, saved := range asSaved(text) {
			_, err := Limit(saved, ParsePeriod)
			require.Equal(t, want, err, saved)
		}
	}
}

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int64{
		"10GB": 10e9, "1.5 gb": 1.5e9, "10G": 10e9, "512 MiB": 512 << 20, "2Gi": 2 << 30, "3 Gigabytes": 3e9, "10000000000": 10e9, "200 bytes": 200, "Never": 0,
	} {
		for _, saved := range asSaved(text) {
			got, err := Limit(saved, ParseSize)
			require.NoError(t, err, saved)
			require.Equal(t, want, got, saved)
		}
	}
	for text, want := range map[string]error{
		"10": errSizeUnit, "50000": errSizeUnit, "1,5 GB": errComma, "1,500 MB": errComma, "1.500 MB": errPoint, "1 500 MB": errNoSize, "-1GB": errNoSize,
		"10 Gbit": errNoSize, "30d": errNoSize, "1e9": errNoSize, "99999999 PB": errNoSize, "0GB": errZero,
	} {
		for _, saved := range asSaved(text) {
			_, err := Limit(saved, ParseSize)
			require.Equal(t, want, err, saved)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		period := time.Duration(rapid.Int64Range(1, 1e8).Draw(t, "minutes")) * time.Minute
		gotPeriod, err := ParsePeriod(FormatPeriod(period))
		require.NoError(t, err)
		require.Equal(t, period, gotPeriod)

		size := rapid.Int64Range(1, 1e6).Draw(t, "count") * rapid.SampledFrom([]int64{1, 1e3, 1 << 20, 1e9}).Draw(t, "unit")
		gotSize, err := ParseSize(FormatSize(size))
		require.NoError(t, err)
		require.Equal(t, size, gotSize)
	})
}
