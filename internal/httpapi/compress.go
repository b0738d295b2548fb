package httpapi

import (
	"net/http"
	"slices"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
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
