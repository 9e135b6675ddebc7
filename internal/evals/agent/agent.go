// Package agent runs the user's own agent on an experiment's tries, as a command or at a URL. Only the command line uses it.
package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Agent answers items.
type Agent struct {
	// Name tells it from others, and holds none of the secrets that its arguments may.
	Name string
	// Timeout bounds one try.
	Timeout time.Duration
	// call is given the item as JSON, and the labels of its turn as key=value, between commas.
	call func(ctx context.Context, item []byte, traceparent, labels string, output io.Writer) error
}

func nameOf(short string, whole ...string) string {
	return fmt.Sprintf("%s #%.4x", short, sha256.Sum256([]byte(strings.Join(whole, "\x00"))))
}

// Command returns an agent that is started for each try, with the item on its input.
func Command(args []string) (*Agent, error) {
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, fmt.Errorf("the command %s cannot be run: %w", args[0], errors.Unwrap(err))
	}
	return &Agent{Name: nameOf(filepath.Base(args[0]), args...), call: func(ctx context.Context, item []byte, traceparent, labels string, output io.Writer) error {
		var complaints lastBytes
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(item), output, &complaints, time.Second
		// The resource's labels keep an agent that ignores TRACEPARENT out of live figures all the same.
		resource := strings.TrimPrefix(os.Getenv("OTEL_RESOURCE_ATTRIBUTES")+","+labels, ",")
		cmd.Env = append(os.Environ(), "TRACEPARENT="+traceparent, "OTEL_RESOURCE_ATTRIBUTES="+resource)
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return fmt.Errorf("%w%s\n%s", err, complaints.cause(), complaints)
		}
		return nil
	}}, nil
}

// URL returns an agent that is sent each item in a POST. Each header is written as Name: value.
func URL(address string, headers []string) (*Agent, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("an agent's URL starts with http:// or https://")
	}
	header := http.Header{"Content-Type": {"application/json"}}
	for _, line := range headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New("a header is written as Name: value")
		}
		header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = limits.ExperimentConcurrency
	return &Agent{Name: nameOf(parsed.Host, address), call: func(ctx context.Context, item []byte, traceparent, labels string, output io.Writer) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(item))
		if err != nil {
			return err
		}
		request.Header = header.Clone()
		request.Header.Set("Traceparent", traceparent)
		request.Header.Add("Baggage", labels)
		reply, err := (&http.Client{Transport: transport}).Do(request)
		if err != nil {
			return errors.Unwrap(err) // without the URL
		}
		defer reply.Body.Close()
		if reply.StatusCode >= http.StatusMultipleChoices {
			start, _ := io.ReadAll(io.LimitReader(reply.Body, complaintBytes))
			return fmt.Errorf("HTTP %s\n%s", reply.Status, start)
		}
		_, err = io.Copy(output, reply.Body)
		return err
	}}, nil
}

// Answer makes one try of an experiment.
func (a *Agent) Answer(ctx context.Context, name string, try experiment.Try) experiment.Answer {
	ctx, cancel := context.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("it gave no answer within %s", a.Timeout))
	defer cancel()
	var item bytes.Buffer
	encoder := json.NewEncoder(&item)
	encoder.SetEscapeHTML(false)
	output, started := &boundedOutput{}, time.Now()
	labels := dialect.ExperimentKey + "=" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	if try.Item.Source.Private {
		labels += "," + dialect.PrivateKey + "=true"
	}
	err := encoder.Encode(try.Item)
	if err == nil {
		err = a.call(ctx, item.Bytes(), try.Traceparent, labels, output)
	}
	answer := experiment.Answer{ItemID: try.Item.ID, Repeat: try.Repeat, Started: started, Ended: started.Add(time.Since(started))}
	if err != nil {
		answer.Error = strings.TrimSpace(cmp.Or(output.err, context.Cause(ctx), err).Error())
	} else {
		answer.Output = strings.TrimSpace(strings.ToValidUTF8(string(output.text), "?"))
	}
	return answer
}

type boundedOutput struct {
	text []byte
	err  error
}

func (b *boundedOutput) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > limits.ItemAnswerBytes {
		b.err = fmt.Errorf("its answer is larger than %d bytes", limits.ItemAnswerBytes)
		return 0, b.err
	}
	b.text = append(b.text, p...)
	return len(p), nil
}

const complaintBytes = 2000

// lastBytes keeps the end of a command's complaints, where a stack trace has its cause.
type lastBytes []byte

func (l *lastBytes) Write(p []byte) (int, error) {
	all := slices.Concat(*l, p)
	*l = all[max(0, len(all)-complaintBytes):]
	return len(p), nil
}

// errorLine matches the line of a stack trace that names the error, in Python, JavaScript, Java and Go.
var errorLine = regexp.MustCompile(`(?m)^(?:\S.*)?(?:Error|Exception|panic)\b.*`)

// cause returns the last such line after a colon, or "". Reports have room only for the start of an error.
func (l *lastBytes) cause() string {
	lines := errorLine.FindAll(*l, -1)
	if len(lines) == 0 || bytes.HasPrefix(*l, lines[len(lines)-1]) {
		return ""
	}
	return ": " + string(bytes.TrimSpace(lines[len(lines)-1]))
}
