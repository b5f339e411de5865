package spool

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T, dir string, limit int64) (*Spool, *[]uint64) {
	t.Helper()
	damaged := new([]uint64)
	s, err := Open(dir, limit, func(seq uint64) { *damaged = append(*damaged, seq) })
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, damaged
}

func write(t *testing.T, s *Spool, payloads ...string) {
	t.Helper()
	for _, payload := range payloads {
		require.NoError(t, s.Append([]Record{{Topic: "t", Payload: []byte(payload)}}))
	}
}

func readAll(t *testing.T, s *Spool) (payloads []string) {
	t.Helper()
	for page := new(Page); page.More == nil; {
		require.NoError(t, s.Read(page, 100))
		for _, record := range page.Records {
			payloads = append(payloads, string(record.Payload))
		}
	}
	return payloads
}

func TestRecordsSurviveReopeningAndTrimming(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, 1<<30)
	var want []string
	for i := range 700 { // several segments
		want = append(want, fmt.Sprintf("%10000d", i))
	}
	write(t, s, want...)
	require.NoError(t, s.Sync())
	require.NoError(t, s.Trim(301))
	assert.Equal(t, want[300:], readAll(t, s))
	require.NoError(t, s.Close())

	s, _ = open(t, dir, 1<<30)
	assert.Equal(t, want[300:], readAll(t, s))
	require.NoError(t, s.Trim(701))
	assert.Zero(t, s.Size())
	require.NoError(t, s.Close())

	s, _ = open(t, dir, 1<<30)
	require.NoError(t, s.Append([]Record{{Topic: "a/b", QoS: 1, ID: 7, Payload: []byte("x")}}))
	var page Page
	require.NoError(t, s.Read(&page, 10))
	assert.Equal(t, []Record{{Seq: 701, Time: page.Records[0].Time, Topic: "a/b", QoS: 1, ID: 7, Payload: []byte("x")}}, page.Records)
}

func TestDamage(t *testing.T) {
	for name, test := range map[string]struct {
		damage  func([]byte) []byte
		want    []string
		skipped int
	}{
		"torn write":   {func(d []byte) []byte { return d[:len(d)-2] }, []string{"one", "two", "four"}, 0},
		"flipped bits": {func(d []byte) []byte { return bytes.Replace(d, []byte("two"), []byte("twx"), 1) }, []string{"one", "three", "four"}, 1},
		"zeroed tail":  {func(d []byte) []byte { return append(d, 0, 0) }, []string{"one", "two", "three", "four"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s, _ := open(t, dir, 1<<20)
			write(t, s, "one", "two", "three")
			require.NoError(t, s.Close())
			_, tail, err := survey(dir)
			require.NoError(t, err)
			data, err := os.ReadFile(tail)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(tail, test.damage(data), 0o600))

			s, damaged := open(t, dir, 1<<20)
			write(t, s, "four")
			assert.Equal(t, test.want, readAll(t, s))
			assert.Len(t, *damaged, test.skipped)
		})
	}
}

func TestWriterWaitsForTrimAndReaderForAppend(t *testing.T) {
	s, _ := open(t, t.TempDir(), 40)
	var page Page
	require.NoError(t, s.Read(&page, 1))
	write(t, s, "one", "two")
	<-page.More

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.WaitForRoom(ended), context.Canceled)
	room := make(chan error)
	go func() { room <- s.WaitForRoom(t.Context()) }()
	require.NoError(t, s.Trim(2))
	require.NoError(t, <-room)
}
