// Package web holds the browser client and the gateway's pages. They are plain
// ES modules, served from the binary exactly as they are written.
package web

import (
	"embed"
	"net/http"
)

//go:embed pages
var files embed.FS

// Options configures the pages.
type Options struct {
	// Tiles is the URL template of the map's street tiles, or empty for none.
	Tiles string
}

// Handler serves the pages from / and the client at /client.js.
func Handler(Options) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		http.ServeFileFS(w, r, files, "pages/map.html")
	})
}
