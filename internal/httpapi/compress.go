package httpapi

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/labstack/echo/v4"
)

// deflaterCost is about the memory of a reply's compressor.
const deflaterCost = 1 << 20

// The fastest level gives most of the gain for half the time.
var withGzip, _ = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false)) // these options are valid

// compressed sends what a handler writes with gzip, if the caller accepts that and
// it is over 1 KiB. An app's middleware that has said that it varies the encoding
// is left to do so: echo's would compress the reply again.
func compressed(plain http.Handler) http.HandlerFunc {
	packed := withGzip(plain)
	return func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(w.Header()["Vary"], "Accept-Encoding") {
			plain.ServeHTTP(w, r)
		} else {
			packed(w, r)
		}
	}
}

// writeCompressed is compressed for a function that writes a reply.
func writeCompressed(w http.ResponseWriter, r *http.Request, write func(http.ResponseWriter) error) (err error) {
	compressed(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { err = write(w) }))(w, r)
	return err
}

// sendJSON answers with a value that is true only now, and only for this caller.
func sendJSON(c echo.Context, value any) error {
	header := c.Response().Header()
	header["Content-Type"] = contentTypeJSON
	header.Set("Cache-Control", "no-store")
	return writeCompressed(c.Response(), c.Request(), func(w http.ResponseWriter) error { return json.NewEncoder(w).Encode(value) })
}
