//go:build !(linux || darwin || freebsd)

package jetstream

import (
	"errors"
	"os"
)

func diskSpace(string) (free, total int64, known bool) { return 0, 0, false }

// syncFile syncs a file. A directory cannot be synced here.
func syncFile(path string) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
