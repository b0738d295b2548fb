package httpapi

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
)

// deflaterCost is about the memory of a reply's compressor.
const deflaterCost = 1 << 20

// compressed sends what a handler writes with gzip, if the caller accepts that and
// it is over 1 KiB. The fastest level gives most of the gain for half the time.
var compressed, _ = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false)) // these options are valid

// writeCompressed is compressed for a function that writes a reply.
func writeCompressed(w http.ResponseWriter, r *http.Request, write func(http.ResponseWriter) error) (err error) {
	compressed(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { err = write(w) }))(w, r)
	return err
}
