package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockWait covers a restart that overlaps the last moments of the old process.
const lockWait = time.Second

var (
	metaBucket = []byte("meta")
	formatKey  = []byte("format")
	boltIDKey  = []byte("id")
)

// boltStore has a bucket per kind. Each value ends with a checksum of its name
// and text, because bbolt checks only its own meta pages.
type boltStore struct {
	*view
	db      *bbolt.DB
	writing sync.Mutex
}

// OpenBolt opens the store in the file at path, or creates it. It refuses a
// file that is in use, damaged or of a newer format, and leaves it untouched.
func OpenBolt(path string) (Store, error) {
	s := &boltStore{view: newView()}
	err := createBolt(path)
	if err == nil {
		err = s.open(path)
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("it is in use by another process")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %s: %w", path, err)
	}
	return s, nil
}

// createBolt makes an empty store unless there is one. It works under another
// name, so that a crash or a full disk leaves no half-made file at path.
func createBolt(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := path + ".new"
	defer os.Remove(draft)
	db, err := bbolt.Open(draft, 0o600, &bbolt.Options{Timeout: lockWait})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, kind := range kinds {
			if _, err := tx.CreateBucketIfNotExists([]byte(kind)); err != nil {
				return err
			}
		}
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		return errors.Join(meta.Put(formatKey, []byte(strconv.Itoa(formatVersion))), meta.Put(boltIDKey, []byte(randomID())))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (s *boltStore) open(path string) (err error) {
	// bbolt meets a damaged page with a panic, and a truncated file with a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
		if err != nil && s.db != nil {
			_ = s.db.Close()
		}
	}()
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return damaged("the file is empty")
	}
	s.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err != nil {
		return damaged(err)
	}
	return s.db.View(s.load)
}

func damaged(cause any) error {
	return fmt.Errorf("it is damaged (%v): restore it from a backup, or move it away and import an export", cause)
}

func (s *boltStore) load(tx *bbolt.Tx) error {
	version := 0
	if meta := tx.Bucket(metaBucket); meta != nil {
		version, _ = strconv.Atoi(string(meta.Get(formatKey)))
		s.id = string(meta.Get(boltIDKey))
	}
	if err := checkFormat(version); err != nil {
		return err
	}
	definitions := Definitions{}.clone()
	for _, kind := range kinds {
		bucket := tx.Bucket([]byte(kind))
		if bucket == nil {
			return damaged("no " + kind + " bucket")
		}
		err := bucket.ForEach(func(name, value []byte) error {
			end := len(value) - crc32.Size
			if end < 0 || binary.BigEndian.Uint32(value[end:]) != checksum(name, value[:end]) {
				return damaged(fmt.Sprintf("%s %.64q fails its checksum", kind, name))
			}
			definitions[kind][string(name)] = string(value[:end])
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.publish(definitions)
	return nil
}

func checksum(name, text []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(name), crc32.IEEETable, text)
}

func (s *boltStore) Update(_ context.Context, edit func(Definitions) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	draft := s.Current().clone()
	if err := edit(draft); err != nil {
		return err
	}
	err := s.db.Update(func(tx *bbolt.Tx) error {
		for _, change := range draft.changesSince(s.Current()) {
			if err := write(tx.Bucket([]byte(change.kind)), change); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w, and nothing was changed: %w", ErrUnavailable, err)
	}
	s.publish(draft)
	return nil
}

func write(bucket *bbolt.Bucket, change change) error {
	name, text := []byte(change.name), []byte(change.text)
	if change.deleted {
		return bucket.Delete(name)
	}
	return bucket.Put(name, binary.BigEndian.AppendUint32(text, checksum(name, text)))
}

func (s *boltStore) Close() error { return s.db.Close() }
