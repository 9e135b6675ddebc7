// Package webhook tells a task's endpoints of its changes of state, apart from the task itself.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/signature"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/task"
)

// Secrets holds the signing secrets, by instance and then by name.
type Secrets map[string]map[string]string

// delivery is a state change that one of a task's webhooks has yet to acknowledge. It holds no content.
type delivery struct {
	Instance string     `json:"instance"`
	Task     task.ID    `json:"task"`
	State    task.State `json:"state"`
	// Seq is the event's number, and Webhook the endpoint's index in the task's list.
	Seq     int `json:"seq"`
	Webhook int `json:"webhook"`
}

var deliveries = jobs.DeclareQueue(records.Type[jobs.Job[delivery]]{Name: "webhook delivery", Table: store.TableRouter, Tag: "w"})

// Sender makes the deliveries that are due.
type Sender struct {
	ledger  *ledger.Ledger
	guard   *netguard.Guard
	secrets Secrets
	worker  *jobs.Worker[delivery]
}

// StartSender delivers until the runner closes.
func StartSender(runner *jobs.Runner, l *ledger.Ledger, guard *netguard.Guard, secrets Secrets) *Sender {
	s := &Sender{ledger: l, guard: guard, secrets: secrets}
	s.worker = deliveries.Serve(runner, jobs.Handler[delivery]{
		What: "deliver a webhook", Do: s.deliver, Timeout: 10 * time.Second,
		Backoff: []time.Duration{2 * time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour},
		// Each endpoint gets a task's changes in order.
		Lane: func(d *delivery) string { return fmt.Sprint(d.Task, "/", d.Webhook) }, Lanes: 64,
	})
	return s
}

// Enqueue adds to a transaction what the record's events, from that index on, owe its webhooks.
func (s *Sender) Enqueue(tx *records.Tx, record *task.Record, from int) {
	for i, hook := range record.Webhooks {
		for at, event := range record.Events[from:] {
			if seq := from + at + 1; hook.Wants(event.State) {
				name := string(append(record.ID[:], byte(seq>>8), byte(seq), byte(i)))
				deliveries.Add(tx, name, event.At, delivery{record.Instance, record.ID, event.State, seq, i})
				tx.AfterCommit(s.worker.Wake)
			}
		}
	}
}

// Check names the member of a webhook that could never be delivered to, and why.
func (s *Sender) Check(instance string, hook task.Webhook) (member string, err error) {
	target, err := url.Parse(hook.URL)
	switch {
	case err != nil || !strings.HasPrefix(hook.URL, "https://") || target.Hostname() == "" || strings.ContainsFunc(hook.URL, notInURI):
		return "url", errors.New("must be a URI that starts with https://")
	case len(hook.URL) > limits.WebhookURLBytes:
		return "url", fmt.Errorf("must be at most %d bytes", limits.WebhookURLBytes)
	case len(hook.Events) == 0 || slices.ContainsFunc(hook.Events, func(state task.State) bool { return !slices.Contains(task.States, state) }):
		return "events", fmt.Errorf("must list one or more of %v", task.States)
	case hook.SecretRef != "" && s.secrets[instance][hook.SecretRef] == "":
		return "secret_ref", errors.New("must name one of the project's webhook_secrets in the router's config")
	}
	return "url", s.guard.CheckHost(target.Hostname())
}

func notInURI(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"<>\\^`{|}", r) }

func (s *Sender) deliver(ctx context.Context, job *jobs.Job[delivery]) error {
	record, err := s.ledger.Task(ctx, job.Work.Instance, job.Work.Task)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	status, err := s.send(ctx, record, job.Work, job.Tries)
	switch {
	case status/100 == 2:
		return nil
	case err == nil:
		err = fmt.Errorf("its endpoint answered %d", status)
	}
	if status == http.StatusGone || errors.Is(err, netguard.ErrRefused) {
		err = fmt.Errorf("%w, and %w", err, jobs.ErrGiveUp)
	}
	return fmt.Errorf("task %s: %w", record.ID, err)
}

// send follows no redirect.
func (s *Sender) send(ctx context.Context, record *task.Record, delivery delivery, try int) (status int, err error) {
	hook, id := record.Webhooks[delivery.Webhook], fmt.Sprintf("%s_%d_%d", record.ID, delivery.Seq, delivery.Webhook)
	resource := record.Resource("")
	// The address that callers reach the router at is not known here.
	resource.Progress = nil
	body := task.Encode(struct {
		Type       string        `json:"type"`
		DeliveryID string        `json:"delivery_id"`
		State      task.State    `json:"state"`
		Task       task.Resource `json:"task"`
	}{"actor.task.state", id, delivery.State, resource})

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	now := time.Now()
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "lenscol-router",
		"X-OpenVibe-Delivery-Id": id, "X-OpenVibe-Timestamp": strconv.FormatInt(now.Unix(), 10), "X-OpenVibe-Task-Id": record.ID.String(),
		"X-OpenVibe-Task-State": string(delivery.State), "X-OpenVibe-Delivery-Attempt": strconv.Itoa(try),
	} {
		request.Header.Set(name, value)
	}
	secret := ""
	if hook.SecretRef != "" {
		if secret = s.secrets[record.Instance][hook.SecretRef]; secret == "" {
			return 0, errors.New("the webhook's secret is no longer configured")
		}
		// OpenVibe, whose task contract this is, has a signature of its own.
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%d.%s", now.Unix(), body)
		request.Header.Set("X-OpenVibe-Signature-V2", fmt.Sprintf("t=%d,v2=%x", now.Unix(), mac.Sum(nil)))
	}
	if err := signature.Add(request.Header, secret, id, now, body); err != nil {
		return 0, err
	}
	response, err := s.guard.Transport().RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
