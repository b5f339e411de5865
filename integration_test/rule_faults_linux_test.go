package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A limit on file size does what a full disk does: it tears a write, and fails the next ones.
func TestRuleLosesNothingWhileWritesFail(t *testing.T) {
	t.Parallel()
	r := newRuleRig(t, rulePerRow)
	r.publish(1)
	r.awaitAll(1)
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(r.Cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	require.NoError(t, unix.Prlimit(r.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 10_000, Max: usual.Max}, nil))
	r.publish(5000)
	require.Eventually(t, func() bool { return strings.Contains(r.Log.String(), "the spool is down") }, patience, pollInterval)
	require.NoError(t, unix.Prlimit(r.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &usual, nil))
	r.awaitAll(r.sent)
}
