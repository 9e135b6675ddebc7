package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"
)

//go:embed assets
var assets embed.FS

// assetsVersion changes with any asset. It is a folder in their URLs, so that they can be cached for ever.
var assetsVersion = sync.OnceValue(func() string {
	sum := xxhash.New()
	names, _ := fs.Glob(assets, "assets/*") // embedded files cannot fail to be read
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		_, _ = sum.Write(content)
	}
	return strconv.FormatUint(sum.Sum64(), 36)
})

func assetURL(name string) string { return "/assets/" + assetsVersion() + "/" + name }

func assetHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		if r.URL.Path == assetURL(name) {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, assets, "assets/"+name)
	})
}
