package target

import (
	"cmp"
	"fmt"
	"runtime"
)

// Machine describes this machine, for a report.
func Machine() string {
	return fmt.Sprintf("%d cores of %s, %s, %s", runtime.NumCPU(), cmp.Or(processorName(), runtime.GOARCH), runtime.GOOS, runtime.Version())
}
