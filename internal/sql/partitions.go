package sql

import (
	"fmt"

	"github.com/denopool/denopool/internal/sql/builtin"
	"github.com/denopool/denopool/internal/sql/datum"
)

// generationBytes is how much the partitions in recent use may take.
const generationBytes = 64 << 20

// partitions holds the memory of an analytic function for each key. It keeps two
// generations: when the newer is full, the keys that only the older has are
// forgotten.
type partitions struct {
	origin
	machine       *machine
	function      builtin.Analytic
	recent, older map[string]*builtin.Memory
	bytes         int // of recent
	key           []byte
}

func (c *compiler) newPartitions(from origin, function builtin.Analytic) *partitions {
	c.stateful = true
	return &partitions{origin: from, machine: c.machine, function: function, recent: map[string]*builtin.Memory{}}
}

func (p *partitions) step(keys, args []any, counts bool) (any, error) {
	p.key = p.key[:0]
	for _, key := range keys {
		p.key = datum.AppendKey(p.key, key)
	}
	memory := p.recent[string(p.key)]
	if memory == nil {
		memory = p.admit(string(p.key))
	}
	before := memory.Size()
	result, err := p.function.Step(memory, args, counts)
	if p.bytes += memory.Size() - before; memory.Size() > generationBytes {
		p.bytes -= memory.Size()
		*memory = builtin.Memory{}
		return nil, fmt.Errorf("the remembered values passed %d MiB and were forgotten", generationBytes>>20)
	}
	if p.bytes > generationBytes {
		p.turnOver()
	}
	return result, err
}

func (p *partitions) admit(key string) *builtin.Memory {
	memory := p.older[key]
	if memory == nil {
		memory = &builtin.Memory{}
	}
	delete(p.older, key)
	p.recent[key] = memory
	p.bytes += len(key) + memory.Size()
	return memory
}

func (p *partitions) turnOver() {
	if len(p.older) > 0 {
		p.machine.notices = append(p.machine.notices,
			p.wrap(fmt.Errorf("too many partitions: forgot the %d that were idle longest", len(p.older))))
	}
	p.recent, p.older, p.bytes = map[string]*builtin.Memory{}, p.recent, 0
}
