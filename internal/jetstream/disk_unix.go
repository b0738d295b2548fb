//go:build linux || darwin || freebsd

package jetstream

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func diskSpace(dir string) (free, total int64, known bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	block := int64(stat.Bsize) //nolint:unconvert // its type differs between systems
	return int64(stat.Bavail) * block, int64(stat.Blocks) * block, err == nil && stat.Blocks > 0
}

// syncFile syncs a file or a directory.
func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
