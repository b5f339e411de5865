// Package spool is a bounded, append-only queue of messages on disk.
//
// It has one writer, one reader, and one keeper that calls Sync and Trim. A
// record survives the process once Append has returned, and the machine once
// Sync has. After an error, close the spool and open it again.
package spool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/wal"
)

const (
	// segmentBytes is small because the library keeps two segments in memory.
	segmentBytes = 512 << 10
	// readBytes ends one Read.
	readBytes = 256 << 10
)

// Spool is an open queue.
type Spool struct {
	dir     string
	limit   int64
	damaged func(seq uint64)

	size    atomic.Int64
	lowDisk atomic.Bool
	last    atomic.Uint64

	mu       sync.Mutex
	log      *wal.Log
	first    uint64
	appended chan struct{} // made for a waiting reader, closed by the next Append
	trimmed  chan struct{} // closed and replaced by each Trim
	batch    wal.Batch
	scratch  []byte

	// The keeper's own: the last record at its previous call.
	lastAtSync, lastAtTrim uint64
}

// Open opens or creates the spool in dir. Read skips a record that fails its
// checksum, and reports it to damaged.
func Open(dir string, limit int64, damaged func(seq uint64)) (*Spool, error) {
	s := &Spool{dir: dir, limit: limit, damaged: damaged, trimmed: make(chan struct{})}
	if err := s.open(); err != nil {
		return nil, s.failure(err)
	}
	return s, nil
}

func (s *Spool) open() error {
	removeScraps(s.dir)
	size, tail, err := survey(s.dir)
	if err == nil && tail != "" {
		err = cutTornEntry(tail)
	}
	if err != nil {
		return err
	}
	s.log, err = wal.Open(s.dir, &wal.Options{
		NoSync: true, NoCopy: true, AllowEmpty: true,
		SegmentSize: segmentBytes, SegmentCacheSize: 1, DirPerms: 0o700, FilePerms: 0o600,
	})
	if err != nil {
		return err
	}
	// Neither fails on a log that has just opened.
	s.first, _ = s.log.FirstIndex()
	last, _ := s.log.LastIndex()
	s.last.Store(last)
	s.size.Store(size)
	return nil
}

func (s *Spool) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spool %s: %w", s.dir, err)
}

// First is the oldest record kept, or Last+1 in an empty spool.
func (s *Spool) First() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.first
}

// Last is the newest record ever appended.
func (s *Spool) Last() uint64 { return s.last.Load() }

// Size is the bytes on disk.
func (s *Spool) Size() int64 { return s.size.Load() }

// Full reports that the spool has reached its limit. On a disk that is nearly
// full that is one segment, since working a spool off takes some room too.
func (s *Spool) Full() bool {
	size := s.Size()
	return size >= s.limit || size >= segmentBytes && s.lowDisk.Load()
}

// WaitForRoom returns once the spool is not full. Append itself never waits, so
// that a batch is written whole; a spool passes its limit by at most that batch.
func (s *Spool) WaitForRoom(ctx context.Context) error {
	for s.Full() {
		s.mu.Lock()
		trimmed, full := s.trimmed, s.Full()
		s.mu.Unlock()
		if full {
			select {
			case <-trimmed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// Append writes records with one system call.
func (s *Spool) Append(records []Record) error {
	if len(records) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, seq, size := time.Now(), s.Last(), 0
	for i := range records {
		seq++
		s.scratch = records[i].encode(s.scratch, now)
		s.batch.Write(seq, s.scratch)
		size += len(s.scratch) + 1
	}
	if err := s.log.WriteBatch(&s.batch); err != nil {
		return s.failure(err)
	}
	if size > segmentBytes {
		s.batch, s.scratch = wal.Batch{}, nil // one large message must not pin memory for good
	}
	s.last.Store(seq)
	if before := s.size.Add(int64(size)) - int64(size); before/segmentBytes != s.Size()/segmentBytes {
		s.lowDisk.Store(diskIsLow(s.dir))
	}
	if s.appended != nil {
		close(s.appended)
		s.appended = nil
	}
	return nil
}

// Page is the result of a Read. Payloads stay valid and must not be changed.
type Page struct {
	Records []Record
	// Next is where to read from next.
	Next uint64
	// More is set when there was nothing to read, and closed when there is.
	More <-chan struct{}
	// Now is set with More. No later record has an earlier Time.
	Now time.Time
}

// Read refills the page from page.Next on, with at most limit records.
func (s *Spool) Read(page *Page, limit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var record Record
	if len(page.Records) > 0 {
		record.Topic = page.Records[0].Topic
	}
	clear(page.Records)
	*page = Page{Records: page.Records[:0], Next: max(page.Next, s.first)}
	last := s.Last()
	for size := 0; page.Next <= last && len(page.Records) < limit && size < readBytes; page.Next++ {
		data, err := s.log.Read(page.Next)
		if err != nil {
			return s.failure(err)
		}
		if !record.decode(data) {
			s.damaged(page.Next)
			continue
		}
		record.Seq = page.Next
		page.Records = append(page.Records, record)
		size += len(data)
	}
	if len(page.Records) == 0 {
		if s.appended == nil {
			s.appended = make(chan struct{})
		}
		page.More, page.Now = s.appended, time.Now()
	}
	return nil
}

// Sync makes all that was appended survive a power cut.
func (s *Spool) Sync() error {
	last := s.Last()
	if last == s.lastAtSync {
		return nil
	}
	// The library syncs each older segment as it closes it.
	_, tail, err := survey(s.dir)
	if err == nil {
		err = syncFile(tail)
	}
	if err == nil {
		s.lastAtSync = last
	}
	return s.failure(err)
}

// Trim lets go of the records before seq. That rewrites a segment, so a small
// spool is left alone while it is still being written to.
func (s *Spool) Trim(seq uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		s.lowDisk.Store(diskIsLow(s.dir))
		close(s.trimmed)
		s.trimmed = make(chan struct{})
	}()
	growing := s.Last() != s.lastAtTrim
	s.lastAtTrim = s.Last()
	if seq <= s.first || growing && s.Size() < min(segmentBytes, s.limit)/4 {
		return nil
	}
	if err := s.log.TruncateFront(seq); err != nil {
		return s.failure(err)
	}
	s.first = seq
	size, _, err := survey(s.dir)
	s.size.Store(size)
	return s.failure(err)
}

// Close syncs and closes the spool.
func (s *Spool) Close() error { return s.failure(s.log.Close()) }
