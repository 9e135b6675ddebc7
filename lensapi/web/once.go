package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/lru"
)

// A form that is sent again, by a double click or a reload, gets the first reply and does nothing.
// The script adds onceField, whose value is new on each page. Without it only time tells a repeat.
const (
	onceField       = "once"
	repeatWithToken = time.Hour
	repeatWithout   = 2 * time.Second
	submissionBytes = 4 << 20
)

// submissions are the forms that were sent lately, by a digest of the browser, the address and the fields.
type submissions struct {
	mu     sync.Mutex
	recent *lru.Cache[[sha256.Size]byte, *submission]
}

// submission is locked while its form is acted on. It is the ResponseWriter of that.
type submission struct {
	sync.Mutex
	at     time.Time
	status int
	header http.Header
	body   bytes.Buffer
}

func (s *submission) Header() http.Header         { return s.header }
func (s *submission) WriteHeader(status int)      { s.status = status }
func (s *submission) Write(p []byte) (int, error) { return s.body.Write(p) }

func newSubmissions() *submissions {
	return &submissions{recent: lru.New[[sha256.Size]byte, *submission](submissionBytes)}
}

func (all *submissions) find(key [sha256.Size]byte) *submission {
	const usualBytes = 4 << 10
	all.mu.Lock()
	defer all.mu.Unlock()
	s, ok := all.recent.Get(key)
	if !ok {
		s = &submission{}
		all.recent.Put(key, s, usualBytes)
	}
	return s
}

// once runs a form's handler, unless the same form has just been acted on.
func (all *submissions) once(v *visit, handle handler) error {
	s := all.find(sha256.Sum256([]byte(v.cookie(v.cookieName()) + " " + v.URL.RequestURI() + " " + v.PostForm.Encode())))
	s.Lock()
	defer s.Unlock()
	repeats := repeatWithout
	if v.PostForm.Has(onceField) {
		repeats = repeatWithToken
	}
	if time.Since(s.at) > repeats {
		s.status, s.header, s.body = http.StatusOK, v.w.Header().Clone(), bytes.Buffer{}
		// A browser hangs up on the first request when it sends the second.
		acting := *v
		acting.w, acting.Request = s, v.WithContext(context.WithoutCancel(v.Context()))
		if err := handle(&acting); err != nil {
			return err
		}
		if s.status < http.StatusBadRequest {
			s.at = time.Now()
		}
	}
	maps.Copy(v.w.Header(), s.header.Clone())
	v.w.WriteHeader(s.status)
	_, _ = v.w.Write(s.body.Bytes()) // a visitor who has left needs no error page
	return nil
}
