package e2e

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// follow opens a link as a browser does, from whichever port it names, and returns the page that it ends at.
func follow(t *testing.T, s *lenstest.Server, v visitor, link string) string {
	t.Helper()
	if strings.HasPrefix(link, s.OTLP) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
		require.NoError(t, err)
		reply, err := http.DefaultTransport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		link = reply.Header.Get("Location")
	}
	status, page := v.do(http.MethodGet, strings.TrimPrefix(link, s.API), "")
	if status == http.StatusSeeOther {
		status, page = v.do(http.MethodGet, page, "")
	}
	require.Equal(t, http.StatusOK, status, "%s: %.300s", link, page)
	return page
}

func TestLangfuseSDKsRunUnchanged(t *testing.T) {
	t.Parallel()
	node, modules := lenstest.NeedProgram(t, "node"), lenstest.NeedNodeModules(t)
	s := lenstest.Start(t)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 40))))
	replies := filepath.Join(t.TempDir(), "replies.ts")
	v := newVisitor(t, s)
	v.do(http.MethodPost, "/signin", "key="+url.QueryEscape(s.Key))

	for _, sdk := range []struct{ script, host, prompt, set string }{
		{"langfuse-current.mjs", s.API, "shop/greet", "geo/capitals"},
		{"langfuse-3.mjs", s.OTLP, "old/greet", "sums"},
	} {
		run := exec.CommandContext(t.Context(), node, filepath.Join(lenstest.Root(), "e2e", "node", sdk.script),
			"data:image/png;base64,"+base64.StdEncoding.EncodeToString(picture.Bytes()), replies)
		run.Env = append(os.Environ(), "LANGFUSE_BASE_URL="+sdk.host, "LANGFUSE_BASEURL="+sdk.host, "LANGFUSE_PUBLIC_KEY=any", "LANGFUSE_SECRET_KEY="+s.Key)
		output, err := run.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.True(t, gjson.ValidBytes(output), "the SDK logged something: %s", output)

		page := follow(t, s, v, gjson.GetBytes(output, "trace").Str)
		turn := regexp.MustCompile(`/turns/[0-9a-f]{32}`).FindString(page)
		page += follow(t, s, v, turn+"?tab=feedback")
		for _, shown := range []string{"What is in this picture?", "A red dot.", "gpt-4o-mini", "accuracy", "0.75", "kindly put"} {
			require.True(t, strings.Contains(page, shown), "%s: the turn's page lacks %q", sdk.script, shown)
		}
		require.False(t, strings.Contains(page, "mistake"), "a deleted score is shown")
		source := regexp.MustCompile(`<img[^>]* src="(/attachments/[^"]+)"`).FindStringSubmatch(page)
		require.NotNil(t, source, "%s: the turn's page has no image", sdk.script)
		require.Equal(t, picture.String(), follow(t, s, v, source[1]))

		page = follow(t, s, v, gjson.GetBytes(output, "run").Str)
		require.True(t, regexp.MustCompile(`(?s)exact.*50\.00%`).MatchString(page), "%s: the run's page lacks its mean score", sdk.script)
		require.Contains(t, page, sdk.set)
		require.Contains(t, follow(t, s, v, "/experiments?dataset="+url.QueryEscape(sdk.set)), "exact 0.5")
		require.Contains(t, follow(t, s, v, "/prompts"), sdk.prompt)
		require.Contains(t, follow(t, s, v, "/datasets"), sdk.set)
	}
	v1 := s.API + "/api/v1/instances/default"
	require.Contains(t, follow(t, s, v, "/experiment?name=always+Oslo"), "answered")
	require.Empty(t, gjson.GetBytes(s.Do(http.MethodGet, v1+"/search?feedback=mistake", s.Key, nil).Body, "items").Array())
	audited := string(s.Do(http.MethodGet, v1+"/audit", s.Key, nil).Body)
	for _, action := range []string{"prompt saved", "label moved", "prompt deleted", "score deleted", "data set changed", "experiment deleted"} {
		require.Contains(t, audited, action)
	}
	diagnosed := string(s.Do(http.MethodGet, v1+"/diagnostics", s.Key, nil).Body)
	require.Contains(t, diagnosed, "unsupported_api")
	require.NotContains(t, diagnosed, "rejected_records")

	check := exec.CommandContext(t.Context(), filepath.Join(modules, ".bin", "tsc"), "--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", replies)
	check.Dir = filepath.Dir(replies)
	output, err := check.CombinedOutput()
	require.NoError(t, err, "replies do not fit the SDK's types: %s", output)
}
