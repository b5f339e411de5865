package supervisor

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readFile    = unix.LANDLOCK_ACCESS_FS_READ_FILE
	readAndExec = readFile | unix.LANDLOCK_ACCESS_FS_EXECUTE
)

var (
	// libraryPaths hold the dynamic loader and the libraries that Deno links.
	libraryPaths = []string{
		"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache",
		"/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew",
	}
	// resolverPaths are what the C library reads to resolve a name.
	resolverPaths = []string{
		"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf",
	}
)

// Landlock returns nil if workers started from the Deno binary at path run
// behind Landlock, and otherwise the reason why they do not.
func Landlock(path string) error {
	_, err := landlockFor(path)
	return err
}

// landlockFor returns the kernel's Landlock version, if the program at path can run behind it.
func landlockFor(path string) (abi int, err error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("the kernel does not offer Landlock: %w", errno)
	}
	program, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = program.Close() }()
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := io.ReadFull(program, magic); err != nil || !bytes.Equal(magic, []byte(elf.ELFMAG)) {
		return 0, fmt.Errorf("%s is a wrapper script, whose needs are unknown, and not the Deno binary", path)
	}
	return int(version), nil
}

// restrictThread leaves the calling thread, and the processes it starts, only
// what Deno needs: to run the program, and with a network to resolve and connect.
func restrictThread(abi int, program string, network bool) error {
	handled := handledAccess(abi, network)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = unix.Close(int(ruleset)) }()

	grants, err := grantsFor(program, network)
	if err != nil {
		return err
	}
	for path, access := range grants {
		if err := grant(ruleset, path, access); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// handledAccess is what the ruleset forbids unless granted, as far as the kernel knows of it.
func handledAccess(abi int, network bool) unix.LandlockRulesetAttr {
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1}
	if abi >= 3 {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 4 && !network {
		handled.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= 6 {
		handled.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	return handled
}

func grantsFor(program string, network bool) (map[string]uint64, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	grants := map[string]uint64{
		program:    readAndExec,
		os.DevNull: readFile | unix.LANDLOCK_ACCESS_FS_WRITE_FILE,
		// A relocatable install, such as conda's, keeps its libraries beside bin.
		filepath.Join(program, "../../lib"): readAndExec,
	}
	for _, path := range libraryPaths {
		grants[path] = readAndExec
	}
	if network {
		for _, path := range resolverPaths {
			grants[path] = readFile
		}
	}
	return grants, nil
}

// grant permits access beneath path, if this system has it.
func grant(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // What this user cannot reach, Deno cannot need.
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
