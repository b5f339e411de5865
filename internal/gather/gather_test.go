package gather

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type writes chan string

func (w writes) Write(data []byte) (int, error) {
	w <- string(data)
	return len(data), nil
}

func TestWritesGoOnTogetherWithoutBeingAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passed := make(writes)
		w := NewWriter(passed)
		for range 2 {
			_, _ = fmt.Fprint(w, "one ")
			_, _ = fmt.Fprint(w, "two")
			assert.Equal(t, "one two", <-passed)
		}
	})
}

func TestNothingIsLostOrReordered(t *testing.T) {
	var got, want bytes.Buffer
	w := NewWriter(&got)
	for i := range 300 {
		if i == 290 {
			w.Close()
		}
		_, err := io.WriteString(io.MultiWriter(w, &want), strings.Repeat(fmt.Sprint(i), i*i/3))
		require.NoError(t, err)
	}
	assert.True(t, bytes.Equal(want.Bytes(), got.Bytes()))
}

func TestTheNextWriteLearnsOfAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, gone := io.Pipe()
		require.NoError(t, reader.Close())
		w := NewWriter(gone)
		_, err := w.Write([]byte("lost"))
		require.NoError(t, err)
		time.Sleep(2 * delay) // on the test's own clock
		_, err = w.Write([]byte("more"))
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}
