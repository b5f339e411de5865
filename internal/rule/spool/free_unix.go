//go:build linux || darwin

package spool

import "syscall"

const lowDiskBytes = 32 << 20

func diskIsLow(dir string) bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < lowDiskBytes
}
