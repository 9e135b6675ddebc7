package relay

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// target is one way to get an answer from the mock.
type target struct {
	name, url, key, header string
	// body appends a caller's next request, and done is in every reply that succeeded.
	body    func(body []byte, caller int) []byte
	done    string
	process *lenstest.Process
}

// cpu is what the target's process has used so far, or 0 if that is not known.
func (t *target) cpu() time.Duration {
	if t.process == nil {
		return 0
	}
	times, err := (&process.Process{Pid: int32(t.process.PID())}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// connection is one caller. It writes HTTP by hand, because callers share the machine with what they measure.
type connection struct {
	net.Conn
	*target
	caller  int
	prelude string
	replies *bufio.Reader
	buffer  []byte
}

func (t *target) dial(caller int) (*connection, error) {
	host, path, _ := strings.Cut(strings.TrimPrefix(t.url, "http://"), "/")
	conn, err := net.Dial("tcp", host)
	prelude := "POST /" + path + " HTTP/1.1\r\nHost: " + host + "\r\nContent-Type: application/json\r\nAuthorization: Bearer " + cmp.Or(t.key, "none") + "\r\n" + t.header
	return &connection{Conn: conn, target: t, caller: caller, prelude: prelude, replies: bufio.NewReader(conn)}, err
}

func (c *connection) send() (*http.Response, error) {
	c.buffer = c.body(c.buffer[:0], c.caller)
	request := net.Buffers{fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n", c.prelude, len(c.buffer)), c.buffer}
	if _, err := request.WriteTo(c.Conn); err != nil {
		return nil, err
	}
	return http.ReadResponse(c.replies, nil)
}

// firstToken returns the rest of a stream, once its first token has come.
func (c *connection) firstToken() (*bufio.Reader, error) {
	response, err := c.send()
	if err != nil {
		return nil, err
	}
	stream := bufio.NewReader(response.Body)
	line, err := stream.ReadString('\n')
	if !strings.Contains(line, answer) {
		err = errors.Join(err, fmt.Errorf("%s answered %s: %s", c.name, response.Status, line))
	}
	return stream, err
}

// load has each caller send requests one after another, and counts them.
func (t *target) load(b *testing.B) int64 {
	var completed atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(*seconds)
	for caller := range callers {
		group.Go(func() error {
			c, err := t.dial(caller)
			if err != nil {
				return err
			}
			defer c.Close()
			for reply := new(bytes.Buffer); time.Now().Before(end); completed.Add(1) {
				response, err := c.send()
				if err != nil {
					return err
				}
				reply.Reset()
				_, err = reply.ReadFrom(response.Body)
				if err = errors.Join(err, response.Body.Close()); err != nil || !bytes.Contains(reply.Bytes(), []byte(t.done)) {
					return errors.Join(err, fmt.Errorf("%s answered %s: %s", t.name, response.Status, reply))
				}
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return completed.Load()
}
