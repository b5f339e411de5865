package spool

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// What follows depends on the layout that tidwall/wal documents: segment files
// with 20-digit names in rising order, each a run of length-prefixed entries.
const segmentNameLength = 20

// survey returns the bytes that a log's folder holds, and its newest segment, if any.
func survey(dir string) (size int64, tail string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, "", nil
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return 0, "", err
		}
		if len(entry.Name()) == segmentNameLength {
			size += info.Size()
			tail = filepath.Join(dir, entry.Name())
		}
	}
	return size, tail, err
}

// removeScraps deletes the temporary files of a trim that a crash cut short.
func removeScraps(dir string) {
	scraps, _ := fs.Glob(os.DirFS(dir), "*.TEMP") // the pattern is valid
	for _, scrap := range scraps {
		_ = os.Remove(filepath.Join(dir, scrap))
	}
}

// cutTornEntry removes the half-written entry that a crash or a full disk leaves
// at the end of a segment, for which the library would refuse the whole log.
// It was never acknowledged, so its sender still has it.
func cutTornEntry(segment string) error {
	data, err := os.ReadFile(segment)
	if err != nil {
		return err
	}
	for rest := data; len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return os.Truncate(segment, int64(len(data)-len(rest)))
		}
		rest = rest[n+int(size):]
	}
	return nil
}

// syncFile uses a handle of its own: the library's Sync would hold up readers and writers.
func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
