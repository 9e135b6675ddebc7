package bench

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

// spent is what a process has used since it started.
type spent struct{ cpuSeconds, writtenBytes float64 }

func spentBy(b *testing.B, s *lenstest.Server) spent {
	server, err := process.NewProcess(int32(s.PID()))
	require.NoError(b, err)
	times, err := server.Times()
	require.NoError(b, err)
	counters, err := server.IOCounters()
	require.NoError(b, err)
	return spent{times.User + times.System, float64(counters.DiskWriteBytes)}
}

var soakTimed = []string{"ingest", "turn", "search", "stats", "lists", "score", "gateway", "erasure"}

// soakMeter gathers the figures of the tenth under way. Only took may be called from several goroutines.
type soakMeter struct {
	began        time.Time
	last, used   spent
	memory, disk float64
	// keys has what each backup held, by kind.
	keys []map[string]store.Size

	mu     sync.Mutex
	millis map[string][]float64
}

func (m *soakMeter) begin(b *testing.B, s *lenstest.Server) {
	m.began, m.last = time.Now(), spentBy(b, s)
	fmt.Printf("| tenth | restart | peak memory, MB | peak disk, MB | written, MB | %% of a core | %s |\n|--:|---|%s\n",
		strings.Join(soakTimed, " p50, p99 ms | ")+" p50, p99 ms", strings.Repeat("--:|", 4+len(soakTimed)))
}

func (m *soakMeter) took(name string, d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.millis == nil {
		m.millis = map[string][]float64{}
	}
	m.millis[name] = append(m.millis[name], d.Seconds()*1000)
}

func (m *soakMeter) sample(b *testing.B, s *lenstest.Server) {
	resident, _ := s.Memory()
	now := spentBy(b, s)
	m.memory, m.disk = max(m.memory, resident), max(m.disk, lenstest.DiskBytes(b, s.Data))
	m.used.cpuSeconds += now.cpuSeconds - m.last.cpuSeconds
	m.used.writtenBytes += now.writtenBytes - m.last.writtenBytes
	m.last = now
}

func (m *soakMeter) restarted() { m.last = spent{} }

func (m *soakMeter) endTenth(n int, restart string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	cells := []string{
		fmt.Sprint(n), restart, figure(m.memory / 1e6), figure(m.disk / 1e6), figure(m.used.writtenBytes / 1e6),
		figure(100 * m.used.cpuSeconds / time.Since(m.began).Seconds()),
	}
	for _, name := range soakTimed {
		cell := ""
		if times := slices.Sorted(slices.Values(m.millis[name])); times != nil {
			cell = figure(median(times)) + ", " + figure(times[len(times)*99/100])
		}
		cells = append(cells, cell)
	}
	fmt.Println("|", strings.Join(cells, " | "), "|")
	m.began, m.used, m.memory, m.disk, m.millis = time.Now(), spent{}, 0, 0, nil
}

// countKeys restores a backup, and counts its keys by table and by type of record. Among the turns' bytes, a small
// kind that grows without end would not show.
func (m *soakMeter) countKeys(b *testing.B, backup []byte) {
	engine, kinds := enginetest.Badger(b), map[string]store.Size{}
	_, err := transfer.Restore(b.Context(), bytes.NewReader(backup), engine, func(string, int64, int64) {})
	require.NoError(b, err)
	require.NoError(b, engine.Scan(b.Context(), store.Range{}, func(key, value []byte) error {
		kind, rest := string(key[:1]), key[min(len(key), 1+len(store.Space{})):]
		if table := store.Table(key[0]); table == store.TableRecords {
			name, _, _ := bytes.Cut(rest, []byte{0})
			kind += " " + string(name)
		} else if table == store.TableRouter {
			kind += " " + string(rest[:1])
		}
		size := kinds[kind]
		size.Add(key, value)
		kinds[kind] = size
		return nil
	}))
	m.keys = append(m.keys, kinds)
}

func (m *soakMeter) printKeys() {
	all := map[string]store.Size{}
	fmt.Print("\n| keys (KB) by table, as in docs/format.md |")
	for i, kinds := range m.keys {
		maps.Copy(all, kinds)
		fmt.Printf(" tenth %d |", 2*i+2)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(m.keys)))
	for _, kind := range slices.Sorted(maps.Keys(all)) {
		fmt.Printf("| %s |", kind)
		for _, kinds := range m.keys {
			fmt.Printf(" %d (%s) |", kinds[kind].Entries, figure(float64(kinds[kind].Bytes)/1000))
		}
		fmt.Println()
	}
}
