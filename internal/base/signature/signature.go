// Package signature signs what lenscol sends to webhooks, as Standard Webhooks describes it.
package signature

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Add sets a message's id and time and, if there is a secret, its signature. A secret is whsec_ and base64, or else the key itself.
func Add(header http.Header, secret, id string, now time.Time, body []byte) error {
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if secret == "" {
		return nil
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || !strings.HasPrefix(secret, "whsec_") {
		if signer, err = standardwebhooks.NewWebhookRaw([]byte(secret)); err != nil {
			return err
		}
	}
	signed, err := signer.Sign(id, now, body)
	header.Set(standardwebhooks.HeaderWebhookSignature, signed)
	return err
}
