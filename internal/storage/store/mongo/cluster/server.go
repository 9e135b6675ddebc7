package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/lenstest/ports"
)

// patience bounds each step of starting up, with room for a busy machine.
const patience = 2 * time.Minute

// server is one mongod or mongos.
type server struct {
	address string
	process *os.Process
	exited  chan struct{}
	client  *driver.Client
}

// launch returns once the server answers.
func (c *Cluster) launch(ctx context.Context, program, name string, port int, args ...string) (*server, error) {
	dir := filepath.Join(c.opts.Dir, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	port, release, err := freePort(port)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &server{address: fmt.Sprintf("127.0.0.1:%d", port), exited: make(chan struct{})}
	s.client, err = driver.Connect(options.Client().SetHosts([]string{s.address}).SetDirect(true).SetServerSelectionTimeout(patience))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, append(args,
		"--bind_ip", "127.0.0.1", "--port", strconv.Itoa(port), "--nounixsocket", "--logpath", "log",
		"--setParameter", "diagnosticDataCollectionEnabled=false", "--setParameter", "enableTestCommands=1")...)
	cmd.Dir, cmd.SysProcAttr = dir, endsWithParent()
	if err := cmd.Start(); err != nil {
		_ = s.client.Disconnect(ctx)
		return nil, fmt.Errorf("cannot start %s: %w", program, err)
	}
	s.process = cmd.Process
	go func() {
		_ = cmd.Wait() // it is always killed
		close(s.exited)
	}()
	c.mu.Lock()
	c.all = append(c.all, s)
	c.mu.Unlock()

	return s, poll(ctx, func() (bool, error) {
		if s.ended() {
			return false, fmt.Errorf("%s stopped: see %s", program, filepath.Join(dir, "log"))
		}
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return s.client.Ping(ctx, nil) == nil, nil
	})
}

// freePort checks that a port is free, or reserves one if it is zero.
func freePort(port int) (_ int, release func(), err error) {
	if port == 0 {
		return ports.Reserve()
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return 0, nil, err
	}
	return port, func() {}, listener.Close()
}

func poll(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := wait.For(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for MongoDB: %w", err)
		}
	}
}

func (s *server) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *server) kill() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // no farewell to a server that is about to die
	_ = s.client.Disconnect(ctx)
	_ = s.process.Kill()
	<-s.exited
}

// command runs an admin command, and decodes its reply unless that is nil.
func (s *server) command(ctx context.Context, command, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result := s.client.Database("admin").RunCommand(ctx, command)
	if reply == nil {
		return result.Err()
	}
	return result.Decode(reply)
}

func (s *server) operations(ctx context.Context) (map[string]int64, error) {
	var status bson.Raw
	if err := s.command(ctx, bson.M{"serverStatus": 1}, &status); err != nil {
		return nil, err
	}
	counts := map[string]int64{}
	for _, name := range []string{"find", "getMore", "aggregate", "insert", "update", "delete", "commitTransaction", "abortTransaction"} {
		counts[name], _ = status.Lookup("metrics", "commands", name, "total").AsInt64OK()
	}
	return counts, nil
}
