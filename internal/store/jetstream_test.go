package store

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testnats"
)

func openBucket(t *testing.T, server *testnats.Server) *Bucket {
	bucket, err := OpenBucket(t.Context(), server.Connect(), 1)
	require.NoError(t, err)
	return bucket
}

func openNode(t *testing.T, server *testnats.Server) Store {
	s, err := OpenJetStream(t.Context(), openBucket(t, server), "", hclog.NewNullLogger())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func TestNodesAgreeAndLeaveNoStaleKeys(t *testing.T) {
	server := testnats.Start(t)
	nodes := []Store{openNode(t, server), openNode(t, server), openNode(t, server)}
	appendConcurrently(t, nodes...)

	for _, node := range nodes {
		require.Eventually(t, func() bool { return len(node.Current()[Rule]["count"]) == 30 }, patience, tick)
	}
	status, err := openBucket(t, server).kv.Status(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 3, status.Values(), "the id, the index and one rule")
}

func TestATextPastThePayloadLimitIsRefusedWithItsTransaction(t *testing.T) {
	server := testnats.Start(t)
	err := openNode(t, server).Update(t.Context(), func(d Definitions) error {
		d[Function]["small"], d[Function]["big"] = "x", strings.Repeat("x", 1<<20)
		return nil
	})

	require.ErrorIs(t, err, ErrTooLarge)
	require.ErrorContains(t, err, "max_payload")
	assert.Empty(t, openNode(t, server).Current()[Function])
}

func TestANewerBucketIsRefused(t *testing.T) {
	bucket := openBucket(t, testnats.Start(t))
	_, err := bucket.kv.PutString(t.Context(), indexKey, `{"format":2,"keys":"of another shape"}`)
	require.NoError(t, err)

	_, err = OpenJetStream(t.Context(), bucket, "", hclog.NewNullLogger())
	require.ErrorContains(t, err, "newer denopool")
}

func TestDefinitionsOutliveAnOutage(t *testing.T) {
	for name, resume := range map[string]func(*testnats.Server){
		"restart":              (*testnats.Server).Resume,
		"restart without data": (*testnats.Server).ResumeEmpty,
	} {
		t.Run(name, func(t *testing.T) {
			server := testnats.Start(t)
			a := openNode(t, server)
			require.NoError(t, put(t, a, Function, "before", "1"))
			b := openNode(t, server)

			server.Stop()
			require.ErrorIs(t, put(t, a, Function, "during", "2"), ErrUnavailable)
			assert.Equal(t, "1", a.Current()[Function]["before"])

			resume(server)
			require.Eventually(t, func() bool { return put(t, a, Function, "after", "3") == nil }, patience, tick)
			require.Eventually(t, func() bool { return b.Current()[Function]["after"] == "3" }, patience, tick)
			assert.Equal(t, map[string]string{"before": "1", "after": "3"}, openNode(t, server).Current()[Function])
		})
	}
}

func TestAReleasedLeasePassesOn(t *testing.T) {
	bucket := openBucket(t, testnats.Start(t))
	first, second := bucket.Lease("r"), bucket.Lease("r")
	require.True(t, first.TryAcquire(t.Context()))
	require.False(t, second.TryAcquire(t.Context()))

	second.Release(t.Context())
	require.False(t, second.TryAcquire(t.Context()), "only the holder can release it")

	first.Release(t.Context())
	require.NoError(t, second.Acquire(t.Context(), func() {}))
	assert.False(t, first.TryAcquire(t.Context()))
}

func TestAKeptLeaseIsNotTakenAndASilentOneIs(t *testing.T) {
	t.Parallel()
	bucket := openBucket(t, testnats.Start(t))
	kept, silent := bucket.Lease("kept"), bucket.Lease("silent")
	require.True(t, kept.TryAcquire(t.Context()))
	require.True(t, silent.TryAcquire(t.Context()))
	keeping, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- kept.Keep(keeping) }()
	rival := bucket.Lease("kept")
	require.False(t, rival.TryAcquire(t.Context()))

	require.NoError(t, bucket.Lease("silent").Acquire(t.Context(), func() { t.Error("a silent holder was taken for a live one") }))
	require.Error(t, silent.Keep(t.Context()))
	assert.False(t, rival.TryAcquire(t.Context()))
	stop()
	assert.NoError(t, <-ended)
}

func TestALeaseThatCannotBeRenewedIsGivenUp(t *testing.T) {
	t.Parallel()
	server := testnats.Start(t)
	lease := openBucket(t, server).Lease("r")
	require.True(t, lease.TryAcquire(t.Context()))

	server.Stop()
	require.ErrorIs(t, lease.Keep(t.Context()), ErrUnavailable)

	server.Resume()
	assert.NoError(t, lease.Acquire(t.Context(), func() {}))
}
