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
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/task"
)

// Secrets holds the signing secrets, by instance and then by name.
type Secrets map[string]map[string]string

// backoff is the wait after each failed try. A try that a crash cut short is repeated after lostAfter.
var backoff = []time.Duration{2 * time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour}

const (
	sendTimeout = 10 * time.Second
	lostAfter   = sendTimeout + 5*time.Second
	pollEvery   = time.Second
	// atOnce bounds the endpoints being called, and page the deliveries read at a time.
	atOnce = 64
	page   = 512
)

// Deliveries returns what the record's events from that index on owe its webhooks.
func Deliveries(record *task.Record, from int) (due []ledger.Delivery) {
	for i, hook := range record.Webhooks {
		for seq, event := range record.Events[from:] {
			if hook.Wants(event.State) {
				due = append(due, ledger.Delivery{Instance: record.Instance, Task: record.ID, State: event.State, Seq: from + seq + 1, Webhook: i, Due: event.At})
			}
		}
	}
	return due
}

// Sender makes the deliveries that are due.
type Sender struct {
	ledger  *ledger.Ledger
	guard   *netguard.Guard
	secrets Secrets
	logger  *zap.Logger
	wake    chan struct{}

	mu sync.Mutex
	// busy holds the endpoints being called. Each gets a task's changes one at a time, and so in order.
	busy map[endpoint]bool
}

type endpoint struct {
	task    task.ID
	webhook int
}

// NewSender returns a sender, which does nothing until Run.
func NewSender(l *ledger.Ledger, guard *netguard.Guard, secrets Secrets, logger *zap.Logger) *Sender {
	return &Sender{ledger: l, guard: guard, secrets: secrets, logger: logger, wake: make(chan struct{}, 1), busy: map[endpoint]bool{}}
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

// Wake says that a delivery may be due.
func (s *Sender) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	for tick := time.Tick(pollEvery); ctx.Err() == nil; {
		due, err := s.ledger.Due(ctx, time.Now(), page)
		if err != nil && ctx.Err() == nil {
			s.logger.Warn("Webhook deliveries could not be read", zap.Error(err))
		}
		// An endpoint that comes free during the loop must not get a later change before an earlier one.
		s.mu.Lock()
		for _, delivery := range due {
			if to := (endpoint{delivery.Task, delivery.Webhook}); !s.busy[to] && len(s.busy) < atOnce {
				s.busy[to] = true
				sending.Go(func() { s.deliverAndFree(ctx, delivery, to) })
			}
		}
		s.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-tick:
		case <-s.wake:
		}
	}
}

func (s *Sender) deliverAndFree(ctx context.Context, delivery ledger.Delivery, to endpoint) {
	err := s.deliver(ctx, delivery)
	s.mu.Lock()
	delete(s.busy, to)
	s.mu.Unlock()
	if err == nil || errors.Is(err, ledger.ErrLost) {
		s.Wake()
	} else if ctx.Err() == nil {
		s.logger.Warn("A webhook delivery could not be updated", zap.Error(err))
	}
}

// deliver claims a delivery by putting it off, sends it, and then removes it or sets its next try.
func (s *Sender) deliver(ctx context.Context, delivery ledger.Delivery) error {
	claimed := delivery
	claimed.Tries, claimed.Due = delivery.Tries+1, task.Now().Add(lostAfter)
	if err := s.ledger.Reschedule(delivery, &claimed); err != nil {
		return err
	}
	record, err := s.ledger.Task(ctx, delivery.Instance, delivery.Task)
	if errors.Is(err, ledger.ErrNotFound) {
		return s.ledger.Reschedule(claimed, nil)
	} else if err != nil {
		return err
	}
	status, err := s.send(ctx, record, claimed)
	if status/100 == 2 {
		return s.ledger.Reschedule(claimed, nil)
	}
	if status == http.StatusGone || errors.Is(err, netguard.ErrRefused) || claimed.Tries > len(backoff) {
		s.logger.Warn("A webhook delivery was given up", zap.Stringer("task", record.ID), zap.Int("status", status), zap.Error(err))
		return s.ledger.Reschedule(claimed, nil)
	}
	next := claimed
	next.Due = task.Now().Add(backoff[claimed.Tries-1])
	return s.ledger.Reschedule(claimed, &next)
}

// send follows no redirect.
func (s *Sender) send(ctx context.Context, record *task.Record, delivery ledger.Delivery) (status int, err error) {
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

	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	now := time.Now()
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "lenscol-router",
		standardwebhooks.HeaderWebhookID: id, standardwebhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10),
		"X-OpenVibe-Delivery-Id": id, "X-OpenVibe-Timestamp": strconv.FormatInt(now.Unix(), 10), "X-OpenVibe-Task-Id": record.ID.String(),
		"X-OpenVibe-Task-State": string(delivery.State), "X-OpenVibe-Delivery-Attempt": strconv.Itoa(delivery.Tries),
	} {
		request.Header.Set(name, value)
	}
	if hook.SecretRef != "" {
		if err := sign(request.Header, s.secrets[record.Instance][hook.SecretRef], id, now, body); err != nil {
			return 0, err
		}
	}
	response, err := s.guard.Transport().RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// sign adds the signatures of Standard Webhooks and of OpenVibe, whose task contract this is.
func sign(header http.Header, secret, id string, now time.Time, body []byte) error {
	if secret == "" {
		return errors.New("the webhook's secret is no longer configured")
	}
	signer, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		if encoded, notBase64 := standardwebhooks.NewWebhook(secret); notBase64 == nil {
			signer = encoded
		}
	}
	if err != nil {
		return err
	}
	signature, err := signer.Sign(id, now, body)
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)

	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", now.Unix(), body)
	header.Set("X-OpenVibe-Signature-V2", fmt.Sprintf("t=%d,v2=%x", now.Unix(), mac.Sum(nil)))
	return err
}
