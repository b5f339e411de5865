package value

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

var isPlainASCII = func() (table [256]bool) {
	for c := range byte(utf8.RuneSelf) {
		table[c] = plainLength([]byte{c}) == 1
	}
	return table
}()

// plainLength counts the leading bytes that stand for themselves in a JSON string, eight at a time.
func plainLength(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(text)-n >= 8; n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		// A subtraction sets a byte's high bit if that byte is the lesser. Only bytes after such a one can be wrong.
		if found := ((word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) &^ word & highBits; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
