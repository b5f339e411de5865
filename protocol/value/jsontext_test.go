package value

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlainLengthFindsEveryByteAtEveryPlace(t *testing.T) {
	const length = 19 // two words and a rest
	for _, filler := range []byte{' ', '!', '#', ']', 0x7f, 0x80, 0xa2, 0xff} {
		for at := range length {
			for c := range 256 {
				text, want := bytes.Repeat([]byte{filler}, length), length
				if text[at] = byte(c); c < ' ' || c == '"' || c == '\\' {
					want = at
				}
				require.Equal(t, want, plainLength(text), "%q", text)
			}
		}
	}
}
