package builtin

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/denopool/denopool/internal/sql/datum"
)

var mathFunctions = map[string]Scalar{
	"abs":     scalar("value", abs),
	"acos":    nullIfUndefined(math.Acos),
	"asin":    nullIfUndefined(math.Asin),
	"atan":    unary("number", math.Atan),
	"atan2":   binary("number number", math.Atan2),
	"bitand":  binary("int int", and),
	"bitor":   binary("int int", or),
	"bitxor":  binary("int int", xor),
	"bitnot":  unary("int", func(n int64) int64 { return ^n }),
	"ceil":    unary("number", math.Ceil),
	"ceiling": unary("number", math.Ceil),
	"cos":     unary("number", math.Cos),
	"cosh":    unary("number", math.Cosh),
	"cot":     unary("number", func(x float64) float64 { return 1 / math.Tan(x) }),
	"degrees": unary("number", func(x float64) float64 { return x * (180 / math.Pi) }),
	"exp":     unary("number", math.Exp),
	"floor":   unary("number", math.Floor),
	"ln":      unary("number", math.Log),
	"log":     total("number number?", logarithm),
	"mod":     binary("number number", math.Mod),
	"pi":      total("", func([]any) any { return math.Pi }),
	"pow":     binary("number number", math.Pow),
	"power":   binary("number number", math.Pow),
	"radians": unary("number", func(x float64) float64 { return x * (math.Pi / 180) }),
	"rand":    total("", func([]any) any { return rand.Float64() }),
	"round":   total("number int?", round),
	"sign":    unary("number", func(x float64) int64 { return int64(cmp.Compare(x, 0)) }),
	"sin":     unary("number", math.Sin),
	"sinh":    unary("number", math.Sinh),
	"sqrt":    unary("number", math.Sqrt),
	"tan":     unary("number", math.Tan),
	"tanh":    unary("number", math.Tanh),
	"trunc":   binary("number int", truncate),
}

func abs(args []any) (any, error) {
	switch x, isNumber := datum.Float(args[0]); {
	case !isNumber:
		return nil, datum.Mismatch("a number", args[0])
	case x < 0:
		return datum.Calculate('-', int64(0), args[0])
	}
	return args[0], nil
}

func nullIfUndefined(f func(float64) float64) Scalar {
	return unary("number", func(x float64) any {
		if y := f(x); !math.IsNaN(y) {
			return y
		}
		return nil
	})
}

// logarithm is log(x) to base 10, or log(base, x).
func logarithm(args []any) any {
	if len(args) == 1 {
		return math.Log10(args[0].(float64))
	}
	return math.Log(args[1].(float64)) / math.Log(args[0].(float64))
}

// Past this many places a float64 has no digits.
const maxPlaces = 308

func round(args []any) any {
	x := args[0].(float64)
	scale := math.Pow10(int(max(-maxPlaces, min(maxPlaces, optional(args, 1, int64(0))))))
	if math.IsInf(x*scale, 0) {
		return x
	}
	return math.Round(x*scale) / scale
}

// truncate cuts decimal digits, because 0.29 * 100 is just under 29.
func truncate(x float64, places int64) float64 {
	if places <= 0 {
		scale := math.Pow10(int(-max(places, -maxPlaces)))
		return math.Trunc(x/scale) * scale
	}
	whole, fraction, _ := strings.Cut(datum.Text(x), ".")
	cut, _ := strconv.ParseFloat(whole+"."+fraction[:min(places, int64(len(fraction)))], 64)
	return cut
}
