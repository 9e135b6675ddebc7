// Record runs small agents on real libraries against a mock provider, and writes what each library sent as a
// case. What a case expects comes from the mock and from the script, never from lenscol.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

const (
	// notInstalled is the exit code of an agent whose libraries are missing.
	notInstalled = 3
	agentTime    = 5 * time.Minute
)

var errNotInstalled = errors.New("not installed")

func main() {
	pythons := flag.String("python", "python3", "the interpreters to try for each agent, separated by spaces")
	only := flag.String("only", "", "a regular expression for the agents to run")
	flag.Parse()
	log.SetFlags(0)
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	failed := false
	for _, a := range agents {
		if !chosen.MatchString(a.file) {
			continue
		}
		programs := []string{"node"}
		if filepath.Ext(a.file) == ".py" {
			programs = strings.Fields(*pythons)
		}
		if err := a.recordWithAny(programs); err == nil {
			log.Printf("%s: recorded %s", a.file, a.caseName())
		} else {
			log.Printf("%s: %v", a.file, err)
			failed = failed || !errors.Is(err, errNotInstalled)
		}
	}
	if failed {
		os.Exit(1)
	}
}

// recordWithAny uses the first program that has the agent's libraries.
func (a agent) recordWithAny(programs []string) error {
	missing := errNotInstalled
	for _, program := range programs {
		lacks, err := a.record(program)
		if lacks == "" {
			return err
		}
		missing = fmt.Errorf("%w\n  %s lacks %s", missing, program, lacks)
	}
	return missing
}

func (a agent) caseName() string {
	name := strings.TrimSuffix(a.file, filepath.Ext(a.file))
	return "run-" + strings.NewReplacer("/", "-", "_", "-").Replace(name)
}

func (a agent) record(program string) (lacks string, err error) {
	mock, sink := new(provider), &collector{traces: ptrace.NewTraces()}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", mock.handle(chatCompletions))
	routes.Handle("POST /v1/responses", mock.handle(responses))
	routes.Handle("POST /v1/messages", mock.handle(messages))
	routes.Handle("POST /v1beta/models/{call}", mock.handle(generateContent))
	routes.Handle("POST /v1/traces", sink)
	routes.Handle("POST /api/public/otel/v1/traces", sink)
	server := httptest.NewServer(routes)
	defer server.Close()

	ctx, cancel := context.WithTimeout(context.Background(), agentTime)
	defer cancel()
	home, err := os.MkdirTemp("", "lenscol-record")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	var problems bytes.Buffer
	run := exec.CommandContext(ctx, program, filepath.Join(lenstest.Root(), "e2e", "record", a.file))
	run.Dir, run.Env, run.Stderr = home, environment(server.URL, home), &problems
	output, err := run.Output()
	switch {
	case run.ProcessState.ExitCode() == notInstalled:
		return cmp.Or(strings.TrimSpace(string(output)), "a library"), nil
	case err != nil:
		return "", fmt.Errorf("%w\n%s", err, problems.Bytes())
	case len(sink.traceIDs) == 0:
		return "", fmt.Errorf("it sent no spans\n%s", problems.Bytes())
	}
	// An agent's last line of output names its libraries' versions.
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return "", a.write(sink.traces, a.expected(lines[len(lines)-1], mock.served, sink.traceIDs))
}

// environment points every library at the mock, and turns off their own telemetry and downloads. An agent
// gets none of the user's keys.
func environment(url, home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "PYTHONPATH=" + os.Getenv("PYTHONPATH"), "HOME=" + home, "PYTHONDONTWRITEBYTECODE=1", "LANG=C.UTF-8",
		"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=mock", "ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=mock",
		"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=mock",
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + url, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_SERVICE_NAME=shop",
		"OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none", "OTEL_NODE_RESOURCE_DETECTORS=env", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
		"LANGFUSE_BASE_URL=" + url, "LANGFUSE_PUBLIC_KEY=lenscol", "LANGFUSE_SECRET_KEY=mock", "LANGSMITH_ENDPOINT=" + url,
		"DO_NOT_TRACK=1", "MLFLOW_DISABLE_TELEMETRY=true", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True",
		"TRACELOOP_TELEMETRY=false", "HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1",
	}
}

func (a agent) expected(versions string, replies []served, traceIDs []string) object {
	var sum dialect.Tokens
	usd, firstTokens := 0.0, 0
	for _, s := range replies {
		if a.sends != nil && s.tokens != (dialect.Tokens{}) {
			a.sends(&s)
		}
		sum, usd = sum.Plus(s.tokens), usd+s.usd()
		if s.streamed && !a.noFirstToken {
			firstTokens++
		}
	}
	retrievals, failures := 1, 1
	if a.noErrors {
		failures = 0
	}
	if a.noRetrieval {
		retrievals = 0
	}
	want := object{
		"what": strings.TrimSpace(fmt.Sprintf("The shop's script on %s. %s", versions, a.note)),
		"v1": object{"totals": object{"traceIds": traceIDs, "modelCalls": len(replies), "costUsd": math.Round(usd*1e7) / 1e7,
			"input": sum.Input, "output": sum.Output, "cacheRead": sum.CacheRead, "cacheWrite": sum.CacheWrite}},
		"conversations": object{session: a.conversation()},
		"counts":        object{"modelCalls": len(replies), "failedCalls": failures, "firstTokens": firstTokens, "toolCalls": 4, "failedTools": failures, "retrievals": retrievals},
	}
	if a.garbled {
		delete(want, "conversations")
	}
	return want
}

func (a agent) write(traces ptrace.Traces, want object) error {
	folder := filepath.Join(lenstest.Root(), "testdata", "cases", a.caseName())
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	expected, err := json.MarshalIndent(want, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(folder, 0o750), os.WriteFile(filepath.Join(folder, "001.traces.pb"), request, 0o600),
		os.WriteFile(filepath.Join(folder, "expected.json"), append(expected, '\n'), 0o600))
}
