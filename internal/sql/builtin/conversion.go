package builtin

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/denopool/denopool/internal/sql/datum"
)

var conversionFunctions = map[string]Scalar{
	"cast":     scalar("value type", func(args []any) (any, error) { return datum.Cast(args[0], args[1].(string)) }),
	"coalesce": total("any...", firstNotNull),
	"isnull":   Operators["IS NULL"],
	"newuuid":  total("", func([]any) any { return uuid.NewString() }),

	"to_json":    scalar("value", toJSON),
	"parse_json": scalar("text", func(args []any) (any, error) { return datum.ParseJSON(args[0].(string)) }),
	"encode":     binary("text encoding", func(s, _ string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
	"decode":     scalar("string encoding", func(args []any) (any, error) { return base64.StdEncoding.DecodeString(args[0].(string)) }),
	"dec2hex":    unary("int", func(n int64) string { return "0x" + strconv.FormatInt(n, 16) }),
	"hex2dec": scalar("string", func(args []any) (any, error) {
		return strconv.ParseInt(strings.TrimPrefix(args[0].(string), "0x"), 16, 64)
	}),

	"crc32":  unary("text", func(s string) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(s))), 16) }),
	"md5":    digest(md5.New),
	"sha1":   digest(sha1.New),
	"sha256": digest(sha256.New),
	"sha384": digest(sha512.New384),
	"sha512": digest(sha512.New),
}

func firstNotNull(values []any) any {
	for _, value := range values {
		if value != nil {
			return value
		}
	}
	return nil
}

// toJSON uses encoding/json, whose way of escaping eKuiper's users already get.
func toJSON(args []any) (any, error) {
	text, err := json.Marshal(args[0])
	return string(text), err
}

func digest(start func() hash.Hash) Scalar {
	return unary("text", func(text string) string {
		h := start()
		h.Write([]byte(text))
		return hex.EncodeToString(h.Sum(nil))
	})
}

func checkType(name string) (string, error) {
	switch name {
	case "bigint", "float", "string", "boolean", "datetime", "bytea":
		return name, nil
	}
	return "", fmt.Errorf("unknown type %.60q: the types are bigint, float, string, boolean, datetime and bytea", name)
}

func checkEncoding(name string) (string, error) {
	if !strings.EqualFold(name, "base64") {
		return "", fmt.Errorf("the encoding %.60q is not supported: there is only base64", name)
	}
	return name, nil
}
