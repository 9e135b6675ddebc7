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
	`{"password":"«hunter2»"}`, `{"user": "ada", "db_password": "«swordfish»"}`, `{'newPassword': '«Tr0ub4dor»'}`, `{"secret": "«s3cr3t»"}`, `{"passphrase":"«open 4me»"}`,
	`"{\u0022password\u0022:\u0022«hunter2»\u0022}"`, `[{"name": "DB_PASSWORD", "value": "«hunter2»"}]`, "{\n  \"key\": \"api_key\",\n  \"value\": \"«abc»\"\n}",
	"dial app:«hunter2»@tcp(db:3306)/shop failed", "DSN=root:«p@ss/w0rd»@unix(/run/my.sock)/shop", `sql.Open("mysql", "app:«swordfish»@/shop")`, "app:«hunter2»@(db)/shop",
	"app:«hunter2»@db.test:5432", "app:«hunter2»@db.test/shop", "app:«hunter2»@10.0.0.1/shop", "scott/«tiger9»@db:1521/orcl", "sqlplus -s scott/«tiger9»@orcl", "jdbc:oracle:thin:scott/«tiger9»@//db/orcl",
	"<password>«hunter2»</password>", "<db><Password>\n  «swordfish»\n</Password></db>", "<apiKey>«abc»</apiKey>", "<a:ClientSecret><![CDATA[«x<1&y»]]></a:ClientSecret>",
	`<password encrypted="false">«hunter2»</password>`, `<entry key="db.password">«hunter2»</entry>`, "&lt;password&gt;«hunter2»&lt;/password&gt;",
	"<SessionToken>«" + strings.Repeat(random, 9) + "»</SessionToken>", "<token>«" + random + "»</token>",
	`<wsse:Password Type="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0#PasswordText">«hunter2»</wsse:Password>`,
	`<user name="ada" password="«hunter2»"/>`, `<Resource password='«swordfish»'>`, `<add key="ApiKey" value="«abc»" />`, `<property name="password" value="«hunter2»"/>`,
	"got «ya29.a0" + random + "-x_y» back", "«ya29.c." + random + "»", "with «dapi" + strings.Repeat("0a1b", 8) + "-2» set",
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

func TestAMaskedNumberLeavesJSONValid(t *testing.T) {
	m := masker(t, Config{})
	assert.Equal(t, `{"password": "[MASKED]"}`, m.Content(`{"password": 123456}`))
	assert.Equal(t, `"{\"password\":\"[MASKED]\",\"a\":1}"`, m.Content(`"{\"password\":123456,\"a\":1}"`))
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
		`{"password": "test"}`, `{"password": "Password", "confirmPassword": "Confirm password", "forgotPassword": "Forgot?", "has_password": "false"}`,
		`{"password": {"type": "string"}, "secret": true, "password_length": 1234}`, `{"password": ["required"]}`, `fetch(url, {"credentials": "include"})`,
		`{"name": "password", "type": "string"}`, `{"key": "sort_key", "value": "name"}`, `login(user="ada", password="testclient")`,
		"mailto:ada@mail.test/x", "npm:react@18.2.0/index", "nginx:1.25@sha256:1234abcd", "git@git.test:ada/app", "user:ada@mail.test", "at 10:30@office", "actions/checkout@v4",
		"user:password@tcp(host)/db", "%s:%s@tcp(%s)/%s", "sip:ada@pbx.test:5060", "ada@host:22/home", "x[1:n]@(a + b)",
		"log in with <password> and <b>go</b>", "<password>${env.PASSWORD}</password>", "<password></password>", "<key>CFBundleName</key>", "<token>hello</token>",
		"<credentials><user>ada</user></credentials>", `<input name="password" type="password">Hunter</input>`, `<label for="password">Kennwort</label>`, "List<AccessToken> tokens = f();",
		"<NextToken>abc123def</NextToken>", `<a href="/" accesskey="n">`, `{"pbkdf2-password": "1.2.1"}`, `{'password': 'mypassword'}`, "dapibus ac facilisis", "ya29.short",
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
	const toolPassword = "1j1l-2k3j" // which an assistant passes to update_password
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
				if secret := text[found.from:found.to]; secret != toolPassword {
					t.Errorf("%s: %q«%.60s»", name, text[max(0, found.from-40):found.from], secret)
				}
			}
		}
		require.NoError(t, lines.Err())
	}
}
