package alerts

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// The kinds of destination.
const (
	Webhook      = "webhook"
	Slack        = "slack"
	Email        = "email"
	Alertmanager = "alertmanager"
)

// Target says where notices go.
type Target struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// URL may hold a secret, so only its scheme and host are ever shown. For e-mail it is that of an SMTP server.
	URL  string   `json:"url"`
	From string   `json:"from,omitzero"`
	To   []string `json:"to,omitempty"`
}

// Destination is a target and how it is doing.
type Destination struct {
	Target
	// Secret signs a webhook's notices. It is shown once.
	Secret      string    `json:"secret,omitzero"`
	DeliveredAt time.Time `json:"deliveredAt,omitzero"`
	// Error is why the last try failed, until one succeeds.
	Error        string    `json:"error,omitzero"`
	FailingSince time.Time `json:"failingSince,omitzero"`
}

var destinations = records.Declare(records.Type[Destination]{Name: "alert destination"})

func (d Destination) withoutSecrets() Destination {
	address, _ := url.Parse(d.URL) // checked when it was added
	d.URL, d.Secret = address.Scheme+"://"+address.Host, ""
	return d
}

const notAllowed = "is not a public address: start the server with --allow-host to reach it"

func (in *Instance) checkTarget(t *Target) error {
	t.Name, t.Kind, t.URL = strings.TrimSpace(t.Name), strings.ToLower(strings.TrimSpace(t.Kind)), strings.TrimSpace(t.URL)
	if err := checkName(t.Name); err != nil {
		return err
	}
	address, err := url.Parse(t.URL)
	switch {
	case !slices.Contains([]string{Webhook, Slack, Email, Alertmanager}, t.Kind):
		return invalid("kind", "must be webhook, slack, email or alertmanager")
	case strings.Contains(t.URL, "@") && (err != nil || t.Kind == Email && strings.Contains(address.Path+address.RawQuery+address.Fragment, "@")):
		return invalid("url", "must have its user and password percent-encoded: write %2F for /, %23 for #, %3F for ? and %25 for %")
	case err != nil || address.Hostname() == "" || len(t.URL) > limits.WebhookURLBytes:
		return invalid("url", "must be a URL with a scheme and a host")
	case in.Guard.CheckHost(address.Hostname()) != nil:
		return invalid("url", notAllowed)
	case t.Kind == Email:
		return checkMail(t, address)
	case t.From != "" || len(t.To) > 0:
		return invalid("kind", "must be email, to have from and to")
	case address.Scheme != "https" && (address.Scheme != "http" || !in.Guard.Allows(address.Hostname())):
		return invalid("url", "must start with https://, or with http:// for a host that --allow-host names")
	}
	return nil
}

func checkMail(t *Target, server *url.URL) error {
	if server.Scheme != "smtp" && server.Scheme != "smtps" {
		return invalid("url", "must be that of a mail server, such as smtp://user:password@mail.example.com:587")
	}
	if _, err := mail.ParseAddress(t.From); err != nil {
		return invalid("from", "must be an e-mail address")
	}
	if _, err := mail.ParseAddressList(strings.Join(t.To, ",")); err != nil {
		return invalid("to", "must list one or more e-mail addresses")
	}
	return nil
}

// AddDestination returns a new destination, with its secret if it is a webhook.
func (in *Instance) AddDestination(ctx context.Context, t Target) (Destination, error) {
	if err := in.checkTarget(&t); err != nil {
		return Destination{}, err
	}
	if names, err := destinations.IDs(ctx, in.Records, records.Range{Instance: in.id}); err != nil {
		return Destination{}, err
	} else if len(names) >= limits.Destinations {
		return Destination{}, invalid("name", fmt.Sprintf("would be one more than the %d destinations that an instance may have", limits.Destinations))
	}
	d := Destination{Target: t}
	if t.Kind == Webhook {
		d.Secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	}
	ref := destinations.At(in.id, t.Name)
	shown := d.withoutSecrets()
	shown.Secret = d.Secret
	return shown, in.Records.Update(func(tx *records.Tx) error {
		if taken, err := ref.Exists(tx); err != nil {
			return err
		} else if taken {
			return fmt.Errorf("the destination %q %w", t.Name, auth.ErrExists)
		}
		ref.Put(tx, &d)
		return nil
	}, ref)
}

// Destinations lists them by name, without their secrets.
func (in *Instance) Destinations(ctx context.Context) ([]Destination, error) {
	list := []Destination{}
	err := destinations.Scan(ctx, in.Records, records.Range{Instance: in.id}, func(_ string, d *Destination) error {
		list = append(list, d.withoutSecrets())
		return nil
	})
	return list, err
}

// RemoveDestination refuses one that an alert names, which would then tell nobody.
func (in *Instance) RemoveDestination(ctx context.Context, name string) error {
	err := alerts.Scan(ctx, in.Records, records.Range{Instance: in.id}, func(_ string, s *stored) error {
		if slices.Contains(s.Rule.Notify, name) {
			return invalid("name", fmt.Sprintf("is one that the alert %q notifies: change that first", s.Rule.Name))
		}
		return nil
	})
	if err != nil {
		return err
	}
	ref := destinations.At(in.id, name)
	return in.Records.Update(func(tx *records.Tx) error {
		_, err := ref.Get(tx)
		ref.Delete(tx)
		return missing(err, "destination", name)
	}, ref)
}

// TestDestination sends a notice now. The destination's Error says how that went.
func (in *Instance) TestDestination(ctx context.Context, name string) (Destination, error) {
	d, err := destinations.At(in.id, name).Read(ctx, in.Records)
	if err != nil {
		return Destination{}, missing(err, "destination", name)
	}
	now := in.Now().UTC()
	failure := in.send(ctx, d, &notice{
		ID: episodeID(now, "_"+Test), Type: "alert." + Test, State: Test, Instance: in.id, Alert: "lenscol test", FiredAt: now,
		Summary: "This is a test of the destination " + name, Link: in.PublicURL + "/alerts",
	})
	err = in.Records.Update(func(tx *records.Tx) (err error) {
		d, err = in.noteTry(tx, name, failure)
		return err
	})
	if err != nil {
		return Destination{}, missing(err, "destination", name)
	}
	return d.withoutSecrets(), nil
}

func (in *Instance) noteTry(tx *records.Tx, name string, failure error) (*Destination, error) {
	ref := destinations.At(in.id, name)
	d, err := ref.Get(tx)
	switch {
	case err != nil:
		return nil, err
	case failure == nil:
		d.DeliveredAt, d.Error, d.FailingSince = in.Now().UTC(), "", time.Time{}
	case d.Error == "":
		d.Error, d.FailingSince = failure.Error(), in.Now().UTC()
	default:
		d.Error = failure.Error()
	}
	ref.Put(tx, d)
	return d, nil
}
