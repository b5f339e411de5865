package pool

import (
	"bytes"
	"fmt"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
)

// Cache is one tenant's cache, which its scripts see as this.context.cache. It
// outlives workers. When CacheBytes is reached, the least recently used entries go.
type Cache struct {
	pool   *Pool
	tenant string
}

// Cache returns the cache of a tenant; "" is the default one.
func (p *Pool) Cache(tenant string) Cache { return Cache{p, tenant} }

// Get decodes an entry into what into points to, and reports whether there was one.
func (c Cache) Get(key string, into any) (bool, error) {
	encoded := c.pool.cache.get(cacheKey{c.tenant, key})
	if encoded == nil {
		return false, nil
	}
	if err := value.Decode(encoded, into, c.pool.limits); err != nil {
		return true, wrap(KindValue, err)
	}
	return true, nil
}

// Set stores a value for ttl, or until it is evicted if ttl is 0.
func (c Cache) Set(key string, v any, ttl time.Duration) error {
	encoded, err := value.Append(nil, v, c.pool.limits)
	if err == nil {
		err = c.pool.cache.set(cacheKey{c.tenant, key}, encoded, ttl)
	}
	if err != nil {
		return wrap(KindValue, err)
	}
	return nil
}

// Delete removes an entry, and reports whether there was one.
func (c Cache) Delete(key string) bool { return c.pool.cache.delete(cacheKey{c.tenant, key}) }

type cacheKey struct{ tenant, key string }

// cache holds values as they cross the wire, so a script's hit is not decoded in Go.
type cache struct {
	entries  *ttlcache.Cache[cacheKey, []byte]
	maxBytes uint64
}

func entryBytes(key cacheKey, encoded []byte) uint64 {
	const bookkeeping = 256
	return uint64(len(key.key) + len(encoded) + bookkeeping)
}

func newCache(maxBytes int64) *cache {
	return &cache{maxBytes: uint64(maxBytes), entries: ttlcache.New(
		ttlcache.WithDisableTouchOnHit[cacheKey, []byte](),
		ttlcache.WithMaxCost(uint64(maxBytes), func(item ttlcache.CostItem[cacheKey, []byte]) uint64 {
			return entryBytes(item.Key, item.Value)
		}),
	)}
}

func (c *cache) get(key cacheKey) []byte {
	if item := c.entries.Get(key); item != nil {
		return item.Value()
	}
	return nil
}

func (c *cache) set(key cacheKey, encoded []byte, ttl time.Duration) error {
	if size := entryBytes(key, encoded); size > c.maxBytes {
		return fmt.Errorf("an entry of %d bytes is too large for a cache of %d", size, c.maxBytes)
	}
	switch {
	case ttl < 0:
		return fmt.Errorf("a ttl of %v is negative", ttl)
	case ttl == 0:
		ttl = ttlcache.NoTTL
	}
	c.entries.Set(key, encoded, ttl)
	return nil
}

func (c *cache) delete(key cacheKey) bool {
	_, present := c.entries.GetAndDelete(key)
	return present
}

func (c *cache) sweep() { c.entries.DeleteExpired() }

// useCache answers a script's request on the driver's goroutine, since it cannot block.
func (w *worker) useCache(frame protocol.Frame) error {
	request, err := protocol.ParseRequest(frame.Payload)
	if err != nil {
		return err
	}
	key, reply := cacheKey{w.lane.tenant.name, request.Name}, protocol.Frame{Kind: protocol.KindReply}
	switch frame.Kind {
	case protocol.KindCacheGet:
		reply.Payload = w.pool.cache.get(key)
	case protocol.KindCacheDelete:
		reply.Payload, _ = protocol.Marshal(w.pool.cache.delete(key)) // A bool always encodes.
	default:
		if err := w.pool.cache.set(key, bytes.Clone(request.Value), durationOf(request.TTLMillis)); err != nil {
			reply = failedReply(err.Error())
		}
	}
	if reply.Payload == nil {
		reply.Flags = protocol.FlagEmpty
	}
	w.run.current.conversing = true
	w.tell(reply)
	return nil
}
