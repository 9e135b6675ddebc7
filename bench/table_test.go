// Package bench measures the built binary. docs/benchmarks.md gives the commands and the latest figures.
package bench

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var runs = flag.Int("runs", 3, "how many runs each figure is the median of")

// table gathers two figures and their ratio, for each row and run.
type table struct {
	rows    []string
	samples map[string][][3]float64
}

func (t *table) add(row string, first, second, ratio float64) {
	if t.samples == nil {
		t.samples = map[string][][3]float64{}
	}
	if t.samples[row] == nil {
		t.rows = append(t.rows, row)
	}
	t.samples[row] = append(t.samples[row], [3]float64{first, second, ratio})
}

// print writes Markdown, with the run of each row whose ratio is the median.
func (t *table) print(first, second, ratio string) {
	fmt.Printf("\n| | %s | %s | %s |\n|---|--:|--:|--:|\n", first, second, ratio)
	for _, row := range t.rows {
		samples := t.samples[row]
		slices.SortFunc(samples, func(a, b [3]float64) int { return cmp.Compare(a[2], b[2]) })
		middle := samples[len(samples)/2]
		fmt.Printf("| %s | %s | %s | %s |\n", row, figure(middle[0]), figure(middle[1]), figure(middle[2]))
	}
	fmt.Println()
}

// figure keeps three significant digits.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func millis(do func()) float64 {
	started := time.Now()
	do()
	return time.Since(started).Seconds() * 1000
}

// The server closes a connection that has been idle for a minute, and Go repeats no change that meets that.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, DisableCompression: true}}

// exchange makes a request on a kept connection, with more headers as names and values.
func exchange(method, url, key string, body []byte, headers ...string) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// call is an exchange that must succeed.
func call(method, url, key string, body []byte, headers ...string) ([]byte, error) {
	status, reply, err := exchange(method, url, key, body, headers...)
	if err == nil && status != http.StatusOK {
		return nil, fmt.Errorf("%s: %d: %.300s", url, status, reply)
	}
	return reply, err
}

func get(b *testing.B, url, key string) (body string, ms float64) {
	b.Helper()
	var reply []byte
	var err error
	ms = millis(func() { reply, err = call(http.MethodGet, url, key, nil) })
	require.NoError(b, err)
	return string(reply), ms
}

// getMedian times each URL once, and checks that each reply holds a text.
func getMedian(b *testing.B, urls []string, key, want string) float64 {
	b.Helper()
	times := make([]float64, len(urls))
	for i, url := range urls {
		var body string
		body, times[i] = get(b, url, key)
		require.True(b, strings.Contains(body, want), "%s lacks %s: %.300s", url, want, body)
	}
	return median(times)
}
