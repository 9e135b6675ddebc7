package badger

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

var kills = flag.Int("kills", 8, "how often the crash test kills its writer")

const (
	crashFolderVariable = "LENSCOL_TEST_CRASH_FOLDER"
	// livePacks is how many steps a pack lasts.
	livePacks = 5
)

var stepKey = storetest.Key(store.TableVolumes, 0)

// packOf is long at two steps in three.
func packOf(step int) store.Entry {
	return store.Entry{Key: storetest.Key(store.TablePacks, step), Value: storetest.Noise(byte(step), 100+step%3*700<<10)}
}

func currentStep(t *testing.T, engine store.Engine) int {
	step, _ := binary.Uvarint(storetest.Get(t, engine, stepKey))
	return int(step)
}

// writeUntilKilled moves a counter and a window of packs along together, and prints each step that is acknowledged.
func writeUntilKilled(t *testing.T, dir string) {
	engine := open(t, dir)
	for step := currentStep(t, engine) + 1; ; step++ {
		changes := []store.Entry{packOf(step), {Key: stepKey, Value: binary.AppendUvarint(nil, uint64(step))}}
		if old := storetest.Key(store.TablePacks, step-livePacks); step%2 == 0 {
			changes = append(changes, store.Entry{Key: old})
		} else {
			require.NoError(t, engine.Drop(t.Context(), old[:len(old)-1]))
		}
		storetest.Write(t, engine, changes...)
		fmt.Println(step)
		if step%7 == 0 {
			require.NoError(t, engine.Reclaim(t.Context()))
		}
	}
}

func TestKillsLoseNothingAndReviveNothing(t *testing.T) {
	if dir := os.Getenv(crashFolderVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for range *kills {
		acknowledged := killWriter(t, dir, time.Duration(random.IntN(300))*time.Millisecond)

		asLeft, err := OpenReadOnly(dir)
		require.NoError(t, err)
		require.NoError(t, asLeft.Check(t.Context()))
		left := storetest.Scan(t, asLeft, store.Range{})
		require.NoError(t, asLeft.Close())

		engine := open(t, dir)
		storetest.RequireSame(t, left, storetest.Scan(t, engine, store.Range{}))
		step := currentStep(t, engine)
		require.Contains(t, []int{acknowledged, acknowledged + 1}, step)
		got := storetest.Scan(t, engine, store.Range{Prefix: []byte{byte(store.TablePacks)}})
		var want []store.Entry
		for live := max(1, step-livePacks+1); live <= step; live++ {
			want = append(want, packOf(live))
		}
		if step >= livePacks && step%2 == 0 { // the next step's Drop may have begun
			if len(got) > 0 && bytes.Equal(got[0].Key, want[0].Key) {
				got = got[1:]
			}
			want = want[1:]
		}
		storetest.RequireSame(t, want, got)
		require.NoError(t, engine.Close())
	}
}

// killWriter kills a writer some time after its first step, and returns the last step that it printed.
func killWriter(t *testing.T, dir string, after time.Duration) int {
	writer := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env, writer.Stderr = append(os.Environ(), crashFolderVariable+"="+dir), os.Stderr
	output, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	var step int
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if step == 0 {
			time.AfterFunc(after, func() { _ = writer.Process.Kill() })
		}
		step, err = strconv.Atoi(lines.Text())
		require.NoError(t, err)
	}
	require.Error(t, writer.Wait())
	return step
}
