package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/evals/agent"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/prompts"
)

type evalFlags struct {
	request                     experiment.Request
	checks, evaluators, headers []string
	judge, agentURL             string
	budget, temperature         float64
	timeout, settle             time.Duration
	gate                        *gateFlags
}

func newEvalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval --dataset NAME [--check KIND] [--baseline RUN] (--model MODEL | --prompt NAME | --agent-url URL | -- COMMAND...)",
		Short: "Run a data set through a model or your agent, and fail on a regression",
		Long: "Run a data set through a model or your agent. The exit code is 4 on a drop from --baseline that is more than noise,\n" +
			"or on a broken threshold.\n\nA command is started for each item, with the item as JSON on its input and TRACEPARENT set, and prints its answer.\n" +
			"Running an unfinished experiment again resumes it.\n\n" + checkHelp(),
		Example: `  lenscol eval --dataset refunds --name main --check equals -- python agent.py
  lenscol eval --dataset refunds --check equals --baseline main --model gpt-5-mini --prompt @prompt.txt
  lenscol eval --dataset refunds --check equals --baseline main --prompt support@staging`,
	}
	f, flags := &evalFlags{gate: addGateFlags(cmd)}, cmd.Flags()
	spec := &f.request.Spec
	flags.StringVar(&spec.Dataset, "dataset", "", "the data set's `name`")
	flags.IntVar(&spec.Version, "dataset-version", 0, "its `version` (default: the latest)")
	flags.StringVar(&spec.Name, "name", "", "the experiment's `name` (default: the data set's, and the time)")
	flags.BoolVar(&f.request.Replace, "replace", false, "delete the experiment of that name first")
	flags.StringArrayVar(&f.checks, "check", nil, "score each answer by a `check`; may be repeated")
	flags.StringArrayVar(&f.evaluators, "evaluator", nil, "score each answer as the evaluator of this `name` would; may be repeated")
	flags.StringVar(&f.judge, "judge", "", "the router's `model` that judges")
	flags.StringVar(&spec.Model, "model", "", "run this `model` of the router")
	flags.StringVar(&spec.Prompt, "prompt", "", "a managed `prompt` as NAME, NAME@LABEL or NAME@VERSION; or a text or @FILE, which is the system's message\n"+
		"or, with variables such as {{input}}, the user's")
	flags.Float64Var(&f.temperature, "temperature", 0, "the model's temperature (default: its own)")
	flags.Int64Var(&spec.MaxTokens, "max-tokens", 0, "bound the model's output")
	flags.StringVar(&f.agentURL, "agent-url", "", "post each item to this `URL`, whose reply is the answer")
	flags.StringArrayVar(&f.headers, "agent-header", nil, "send it this `header`, as in 'Authorization: Bearer KEY'")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long your agent may take for an item")
	flags.DurationVar(&f.settle, "settle", 0, "wait this long for your agent's spans before an answer is checked")
	flags.IntVar(&spec.Repeats, "repeats", 1, "run each item this often")
	flags.IntVar(&spec.Concurrency, "concurrency", 8, "run this many at once")
	flags.Float64Var(&f.budget, "budget", 10, "stop at this many `dollars`")
	_ = cmd.MarkFlagRequired("dataset") // it has just been added
	cmd.MarkFlagsMutuallyExclusive("model", "agent-url")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return errors.New("put -- before the command")
		} else if named := spec.Model != "" || f.agentURL != ""; len(args) > 0 && named || len(args) == 0 && !named && spec.Prompt == "" {
			return errors.New("give one of --model, --agent-url, or a command after --")
		}
		return cmd.ValidateRequiredFlags()
	}
	return remoteCommand(cmd, f.run)
}

func checkHelp() string {
	help := "A check is KIND, KIND:VALUE or NAME=KIND:VALUE, and a value may be @FILE. It passes if:"
	for _, kind := range check.Kinds {
		help += fmt.Sprintf("\n  %-13s %s", kind.Name, kind.About)
	}
	return help
}

// textOrFile reads @FILE. @@ stands for a text's own first @.
func textOrFile(text string) (string, error) {
	name, marked := strings.CutPrefix(text, "@")
	if !marked || strings.HasPrefix(name, "@") {
		return name, nil
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return "", exitError{exitUsage, fmt.Errorf("%w: write @@ for a text that starts with @", err)}
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")), nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readText is textOrFile, and also reads a file whose @ was forgotten.
func readText(text string) (string, error) {
	if isFile(text) {
		text = "@" + text
	}
	return textOrFile(text)
}

func parseCheck(text, judge string) (spec check.Spec, err error) {
	spec = check.ParseSpec(text)
	if kind := check.KindNamed(spec.Kind); kind != nil && kind.Judges {
		if spec.Model = judge; judge == "" {
			return spec, exitError{exitUsage, fmt.Errorf("the check %s needs --judge, the model that is sent what it judges", kind.Name)}
		}
	}
	spec.Value, err = textOrFile(spec.Value)
	return spec, err
}

// nameLike is what would be a poor prompt, so that a name with a slip in it is never run as one.
var nameLike = regexp.MustCompile(`^\w[\w./@-]*$`)

// readPromptFlag takes --prompt as a file, a managed prompt or a text, in that order.
func readPromptFlag(ctx context.Context, r *remote, spec *experiment.Spec) (err error) {
	given := spec.Prompt
	if given != "" && given[0] != '@' && !isFile(given) {
		managed, err := get[page[prompts.Prompt]](ctx, r, "/prompts", nil)
		name := prompts.ParseRef(given).Name
		if err != nil || slices.ContainsFunc(managed.Items, func(p prompts.Prompt) bool { return p.Name == name }) {
			spec.Prompt, spec.PromptVersion = "", given
			return err
		} else if nameLike.MatchString(given) {
			return exitError{exitUsage, fmt.Errorf("%q is neither a managed prompt nor a file: `lenscol prompts` lists those, and a prompt of one word goes in a file", name)}
		}
	}
	spec.Prompt, err = readText(given)
	return err
}

// complete fills in the request, and returns the agent to run, or nil for a model.
func (f *evalFlags) complete(ctx context.Context, r *remote, args []string) (own *agent.Agent, err error) {
	spec := &f.request.Spec
	if spec.BudgetUSD = &f.budget; r.cmd.Flags().Changed("temperature") {
		spec.Temperature = &f.temperature
	}
	for _, text := range f.checks {
		one, err := parseCheck(text, f.judge)
		if err != nil {
			return nil, err
		}
		spec.Checks = append(spec.Checks, one)
	}
	for _, name := range f.evaluators {
		spec.Checks = append(spec.Checks, check.Spec{Kind: experiment.EvaluatorKind, Value: name})
	}
	if err := readPromptFlag(ctx, r, spec); err != nil || f.agentURL == "" && len(args) == 0 {
		return nil, err
	}
	if f.agentURL != "" {
		own, err = agent.URL(f.agentURL, f.headers)
	} else {
		own, err = agent.Command(args)
	}
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	spec.Agent, own.Timeout = own.Name, f.timeout
	return own, nil
}

func (f *evalFlags) run(ctx context.Context, r *remote, args []string) error {
	own, err := f.complete(ctx, r, args)
	if err == nil {
		err = f.gate.setBar(&f.request.Spec)
	}
	if err != nil {
		return err
	}
	e, err := post[*experiment.Experiment](ctx, r, "/experiments", f.request)
	if err != nil {
		return err
	}
	if e.Resumed {
		r.note(fmt.Sprintf("Resuming %s, which has made %d of its %d tries.", e.Name, e.Done, e.Tries))
	}
	bar := &progress{}
	show := func(now *experiment.Experiment) { bar.show(e.Name, int64(now.Done), int64(now.Tries)) }
	if own != nil {
		err = f.runAgent(ctx, r, e, own, show)
	} else {
		err = awaitExperiment(ctx, r, e, show)
	}
	if bar.clear(); ctx.Err() != nil {
		if _, err := post[any](context.WithoutCancel(ctx), r, experimentRoute(e.Name)+"/stop", nil); err == nil {
			r.note(fmt.Sprintf("Stopped. To resume, run it again with --name %q.", e.Name))
		}
		return ctx.Err()
	} else if err != nil {
		return err
	}
	return f.gate.report(ctx, r, e.Name)
}

func post[T any](ctx context.Context, r *remote, route string, body any) (reply T, err error) {
	err = r.JSON(ctx, http.MethodPost, r.InstancePath(route), body, &reply)
	return reply, err
}

func experimentRoute(name string) string { return "/experiments/" + url.PathEscape(name) }

// patiently outlasts a restart of the server.
func patiently[T any](ctx context.Context, request func() (T, error)) (reply T, err error) {
	for deadline := time.Now().Add(time.Minute); ; {
		reply, err = request()
		refusal, refused := errors.AsType[*apiclient.Error](err)
		if err == nil || refused && refusal.Status < http.StatusBadGateway || time.Now().After(deadline) || wait.For(ctx, time.Second) != nil {
			return reply, err
		}
	}
}

func awaitExperiment(ctx context.Context, r *remote, e *experiment.Experiment, show func(*experiment.Experiment)) (err error) {
	for began, route := time.Now(), experimentRoute(e.Name); err == nil && e.State == experiment.Running; {
		show(e)
		if err = wait.For(ctx, min(time.Second, 10*time.Millisecond+time.Since(began)/50)); err == nil {
			e, err = patiently(ctx, func() (*experiment.Experiment, error) { return get[*experiment.Experiment](ctx, r, route, nil) })
		}
	}
	return err
}

var errEnded = errors.New("the experiment is no longer running")

// answersInRequest keeps a request of the largest answers within the server's limit.
const answersInRequest = 100

func (f *evalFlags) runAgent(ctx context.Context, r *remote, e *experiment.Experiment, own *agent.Agent, show func(*experiment.Experiment)) error {
	pending, err := get[page[experiment.Try]](ctx, r, experimentRoute(e.Name)+"/pending", nil)
	if err != nil {
		return err
	}
	record := func(answers []experiment.Answer) error {
		now, err := patiently(ctx, func() (*experiment.Experiment, error) {
			return post[*experiment.Experiment](ctx, r, experimentRoute(e.Name)+"/answers", page[experiment.Answer]{Items: answers})
		})
		if err != nil {
			return err
		} else if show(now); now.State != experiment.Running {
			return errEnded
		}
		return nil
	}
	err = experiment.InParallel(ctx, pending.Items, e.Concurrency, func(try experiment.Try) (experiment.Answer, error) {
		answer := own.Answer(ctx, e.Name, try)
		return answer, wait.For(ctx, f.settle)
	}, func(answers []experiment.Answer) (err error) {
		for some := range slices.Chunk(answers, answersInRequest) {
			err = cmp.Or(record(some), err)
		}
		return err
	})
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}
