package mask

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/lenstest"
)

var random = strings.Repeat("aB3", 14)

// anywhere has each credential between « and ».
var anywhere = []string{
	"https://ada:«p@ss.w0rd.1»@db.test:5432/x", `redis:\/\/:«hunter2hunter»@cache`, "git clone https://«" + random + "»@git.test/a.git",
	"postgres://iam:«" + strings.Repeat(random, 9) + "»@db.test",
	"https://api.test/v1?key=«abc123def»&alt=sse", "https://api.test/v1?a=1&api_key=«abc»&b=2", "/o?X-Amz-Signature=«0a1b2c3d4e»&n=1",
	"/cb?access_token=«abc» HTTP/1.1", "Server=db;Password=«abc123defg»;Pooling=true",
	"agent --api-key=«abc» --verbose", "agent --password «hunter2hunter» -v", `["agent", "--hf-token", "«abc123def»"]`, "curl -u ada:«hunter2hunter» https://a.test",
	"OPENAI_API_KEY=«abc» python a.py", `export GITHUB_TOKEN="«abc»"`, "PGPASSWORD=«abc123defg» psql",
	`curl -H "Authorization: Bearer «abc123defg»" x`, "authorization: Basic «YWRhOmFiYzEyM2RlZg==»", "x-api-key: «abc123def»\n", "sent Bearer «abc123def» to it",
	"Incorrect API key provided: «0123abcd0123abcd» at", "Client(api_key='«abc123def»')", `{"azure_ad_token": "«abc»"}`, `{'Cookie': ['«sid=abc123def»', '«uid=abc123def»']}`,
	"401: «sk-proj-" + random + "_x» is revoked", "«sk-ant-api03-" + random + "»", "«hf_" + random + "»", "«ghp_" + random + "»", "«sk_live_" + random + "»",
	"key «AIza" + random[:35] + "»", "«AKIA" + "ABCDEFGH12345678»", "«xoxb-12-" + random + "»",
	"«eyJ" + random + ".eyJ" + random + "." + random + "» expired",
	"postgres://admin:«hunter2»@db.test/app", "https://bob:«correcthorse»@git.test", "/login?u=a&password=«swordfish»", "Uid=sa;Pwd=«swordfish»;",
	"curl -u admin:«admin123» x", "curl --user=admin:«admin123» x", "psql --password=«swordfish»", "tool --password «hunter2» -v", "tool -password '«swordfish»'",
	"PGPASSWORD=«swordfish» psql", "export DB_PASSWORD='«swordfish»'", "DB_PASS=«hunter2»", "MYSQL_PWD=«hunter2» mysql", "java -Ddb.password=«swordfish» -jar a",
	"mysql -uroot -p«hunter2» shop", "mysqldump -h db -p'«swordfish»' shop", "sshpass -p «swordfish» ssh -p 22 a", "docker login -u me -p «swordfish» r.test", "redis-cli -a «swordfish» ping",
	"TOKEN=«abc123def» ./run", "tool --token=«abc123def»", "vault login -token=«abc123def»", `AZURE_OPENAI_KEY="«` + random + `»"`, `{"password": "«p@ss)w0rd-Long»"}`,
	"[('Authorization', 'Basic «YWRhOmFiYzEyM2RlZmdo»')]", "?q=key%20«sk-proj-" + random + "»", "«ABSKQmVkcm9ja" + random + "=»", "«tgp_v1_" + random + "»", "«GOCSPX-" + random + "»",
	"DB_PASSWORD=«ab1&c)def» x", "host=db user=app password=«swordfish» dbname=x", `{"token": "«` + random + `»"}`,
	"https://hooks.slack.com/services/«T01/B01/" + random + "» failed", "https://api.telegram.org/bot«12345:" + random + "»",
	"curl -s -uadmin:«admin123» x", "Cookie: «a=b; sid=abc123def»\nHost: a", "sent Basic «YWRhOmFiYzEyM2RlZg==» to it",
	"-----BEGIN RSA PRIVATE KEY-----\n«" + random + "\n" + random + "==»\n-----END RSA PRIVATE KEY-----",
}

var marked = regexp.MustCompile(`(?s)«.*?»`)

func sentAndKept(example string) (sent, kept string) {
	return strings.NewReplacer("«", "", "»", "").Replace(example), marked.ReplaceAllLiteralString(example, "[MASKED]")
}

func TestCredentialsAreFoundInText(t *testing.T) {
	m := masker(t, Config{})
	for _, key := range []string{"exception.message", "input.value"} {
		for _, example := range anywhere {
			sent, kept := sentAndKept(example)
			assert.Equal(t, kept, m.text(key, sent), key)
			assert.Equal(t, kept, m.text(key, kept), "masking twice")
		}
	}
	for _, example := range []string{"https://api.test/v1?key=«abc»", "connect(password='«abc»')", "login --token «abc»", "http://user:«pass»@proxy", "http://nom:«clef»@proxy", "http://foo:«bar%40baz»@proxy"} {
		sent, kept := sentAndKept(example)
		assert.Equal(t, sent, m.Content(sent))
		assert.Equal(t, kept, masker(t, Config{Rules: []string{"passwords"}}).Content(sent))
		assert.Equal(t, kept, m.text(otlp.StatusMessageKey, sent))
	}
}

func TestCodeAndProseAreLeftAlone(t *testing.T) {
	m := masker(t, Config{})
	for _, text := range []string{
		"Client(api_key=api_key, password=self.password)", `api_key = os.environ["OPENAI_API_KEY"]`, `{"api_key": "YOUR_API_KEY"}`,
		"Authorization: Bearer $TOKEN", "Authorization: Bearer ${token}", "API_KEY=$API_KEY", "https://host:8080/a@b", "ssh://git@host/repo", "if password == other2:",
		"Your password: please reset it", "the --password flag", `{"next_page_token": "abc123def", "max_token": "400", "token": "hello"}`,
		`{"password": "The password to set"}`, "sk-estimator-doc-link-span-tooltip", "task-" + random, "sorted(a, key=len)", "docker run -u 1000:1000 x",
		"docker run -u app:app -p 80:80 x", "mysql -u root -p shop", "mysql -p; mkdir -p out2", "find . -print", "PWD=/home/ada2", "FIRST_PASS=1", "SORT_KEY=name",
		"--key=certs/server-2026-01.pem", "Basic authentication", "override_settings(SECRET_KEY='abcd')", "override_settings(SECRET_KEY=fallback)", "DB_PASSWORD=$db_password",
		"connect(user=user, password=given)", "https://hooks.slack.com/services/T000/B000/XXXXXXXXXXXXXXXXXXXXXXXX",
	} {
		assert.Equal(t, text, m.Content(text))
	}
}

// A history grows and is resent, so a credential comes at any place of a block, after blocks that are remembered.
func TestRememberedTextHidesNothing(t *testing.T) {
	m := masker(t, Config{})
	filler := strings.Repeat("Nothing to see: here, or in a-b_c. ", 200)
	rapid.Check(t, func(t *rapid.T) {
		sent, kept := sentAndKept(rapid.SampledFrom(anywhere).Draw(t, "example"))
		before := filler[:m.credentials.levels[0].blockBytes-rapid.IntRange(0, len(sent)+1).Draw(t, "straddle")] + " "
		texts := []string{before + sent + " " + filler, before + kept + " " + filler}
		m.Content(before + sent[:rapid.IntRange(0, len(sent)).Draw(t, "cut")])
		for range rapid.IntRange(0, 2).Draw(t, "encodings") {
			for i := range texts {
				encoded, err := json.Marshal([]string{texts[i]})
				require.NoError(t, err)
				texts[i] = string(encoded)
			}
		}
		require.Equal(t, texts[1], m.Content(texts[0]))
		require.Equal(t, texts[1], m.Content(texts[0]))
	})
}

func TestRecordedConversationsAreLeftAlone(t *testing.T) {
	m := masker(t, Config{})
	for _, name := range []string{"support", "assistant", "coding"} {
		file, err := os.Open(lenstest.Corpus(t, name))
		require.NoError(t, err)
		defer file.Close()
		inflated, err := gzip.NewReader(file)
		require.NoError(t, err)
		lines := bufio.NewScanner(inflated)
		lines.Buffer(nil, 64<<20)
		for lines.Scan() {
			text := lines.Text()
			for _, found := range m.credentials.find(text, true) {
				t.Errorf("%s: %q«%.60s»", name, text[max(0, found.from-40):found.from], text[found.from:found.to])
			}
		}
		require.NoError(t, lines.Err())
	}
}
