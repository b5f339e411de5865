package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBodyBytes = 64 << 20
	// trustedLength is the largest Content-Length that is allocated before its bytes arrive.
	trustedLength = 64 << 10
)

var errBodyTooLarge = fmt.Errorf("the body is larger than %s", humanize.IBytes(maxBodyBytes))

func readBody(r *http.Request) (body []byte, err error) {
	switch {
	case r.ContentLength > maxBodyBytes:
		return nil, errBodyTooLarge
	case r.ContentLength >= 0 && r.ContentLength <= trustedLength:
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the body did not arrive whole and in time: %w", err)
	}
	if len(body) > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	return body, nil
}

// readText reads a body that may be a file as an editor saved it.
func readText(r *http.Request) ([]byte, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || !utf8.Valid(text) {
		return nil, errors.New("the body is not UTF-8 text")
	}
	return text, nil
}

func readJSON(r *http.Request, into any) error {
	text, err := readText(r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("invalid body: %w", err)
	}
	return nil
}
