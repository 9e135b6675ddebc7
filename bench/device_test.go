package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// BenchmarkSmallWrites counts the bytes that the server has the kernel write, for requests of about 1 KB that come
// one at a time, each a new turn. It counts pages as they are made dirty, whether or not they reach the device.
func BenchmarkSmallWrites(b *testing.B) {
	const warmUp = 10_000
	s, t := lenstest.Start(b), newTraffic(1)
	prepare := protobufDoor(b, s)
	var sent int
	send := func() {
		t.call(t.spans, "helper", fmt.Sprint("chat-", t.spans/10), []string{message("user", t.prose(40))}, message("assistant", t.prose(70)))
		request := t.requests[0]
		t.requests = nil
		body, err := asProtobuf(request)
		require.NoError(b, err)
		sent += len(body)
		require.NoError(b, prepare(request)())
	}
	for range warmUp {
		send()
	}
	fmt.Printf("\n| requests of %d bytes, past the %dth | KB written for each |\n|---|--:|\n", sent/warmUp, warmUp)
	for _, row := range []struct {
		name     string
		requests int
		between  func()
	}{
		{"one after another", 10_000, func() {}},
		{"each read at once, so summarised alone", 4000, func() { get(b, s.API+"/api/v1/instances/default/sessions?limit=1", s.Key) }},
		{"five a second", 400, func() { time.Sleep(time.Second / 5) }},
	} {
		before := spentBy(b, s)
		for range row.requests {
			send()
			row.between()
		}
		fmt.Printf("| %s | %s |\n", row.name, figure((spentBy(b, s).writtenBytes-before.writtenBytes)/1000/float64(row.requests)))
	}
}
