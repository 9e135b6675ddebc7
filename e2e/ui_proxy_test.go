package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// The location block is the one in docs/ui.md.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s;
		location / {
			proxy_pass %s;
			proxy_set_header Host $http_host;
			proxy_set_header X-Forwarded-Proto $scheme;
		}
	}
}`

// startNginx returns the URL of a proxy in front of another.
func startNginx(t *testing.T, upstream string) string {
	program, folder := lenstest.NeedProgram(t, "nginx", "/usr/sbin/nginx"), t.TempDir()
	address := lenstest.FreeAddress(t)
	config := filepath.Join(folder, "nginx.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, address, upstream), 0o600))
	lenstest.Launch(t, nil, program, "-p", folder, "-e", "stderr", "-c", config).Await(func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestUIOnMongoDBBehindNginx(t *testing.T) {
	t.Parallel()
	database := startMongoDB(t, 1)
	uiScreens(t, func(t testing.TB) *browser {
		b := newBrowser(t)
		b.skipsAudits = true // neither changes how a page looks
		b.serve = func(t *testing.T, args ...string) (*lenstest.Server, string) {
			server := serveMongoDB(t, database.URI(rand.Text()), args...)
			return server, startNginx(t, server.API)
		}
		return b
	})
}
