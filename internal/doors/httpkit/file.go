package httpkit

import (
	"mime"
	"net/http"
	"slices"
)

// IsPicture reports a type that browsers draw, and that can hold no script.
func IsPicture(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp", "image/avif"}, mediaType)
}

// WriteFile replies with a user's file, which a browser must not run.
func WriteFile(w http.ResponseWriter, name, mediaType string, data []byte) {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if !IsPicture(mediaType) {
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	WriteBody(w, http.StatusOK, mediaType, data)
}
