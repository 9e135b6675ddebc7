package lenstest

import (
	"bytes"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a running program. It is killed when the test ends, and its output is logged if the test failed.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output syncBuffer
	exited chan struct{}
}

// Launch starts a program with more variables in its environment.
func Launch(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env = append(environment(), env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Stop reads the outcome from ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", program, p.Output())
		}
	})
	return p
}

// Await waits until a condition holds, and fails the test if the process ends first.
func (p *Process) Await(condition func() bool) {
	p.t.Helper()
	Await(p.t, "the process to get there", func() bool {
		select {
		case <-p.exited:
			if !condition() {
				p.t.Fatalf("the process ended: %s", p.cmd.ProcessState)
			}
			return true
		default:
			return condition()
		}
	})
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// CPU is the time that a process which has ended spent running.
func (p *Process) CPU() time.Duration {
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Output returns all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Kill sends SIGKILL, and returns when the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Suspend keeps the process from running until resume is called.
func (p *Process) Suspend() (resume func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // it may have ended already
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}

// Stop sends SIGTERM, and fails the test unless the process then ends well.
func (p *Process) Stop() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the process did not stop")
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("the process stopped with %s", p.cmd.ProcessState)
	}
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
