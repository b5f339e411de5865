package value

const (
	// A value nested this far is likely to go on much further.
	deepLevel = 16
	deepStack = 48 << 10
)

// descend is called on entering each level. The runtime shrinks the stack of a caller who waits, and would double it
// again and again on the way down a deep value, each time adjusting every frame. So it is grown in one early step.
func descend(depth int) {
	if depth == deepLevel {
		growStack(false)
	}
}

// growStack works by the size of its frame alone, and is never asked to fill it.
//
//go:noinline
func growStack(fill bool) {
	if fill {
		var frame [deepStack]byte
		use(frame[:])
	}
}

//go:noinline
func use([]byte) {}
