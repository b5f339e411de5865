package datum

import (
	"errors"
	"fmt"
	"math"
)

var (
	errDivisionByZero = errors.New("division by zero")
	errOverflow       = errors.New("the result does not fit a bigint")
	errNotFinite      = errors.New("the result is not a finite number")
)

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// Finite makes a value of a computed number. JSON has no NaN or infinity.
func Finite(f float64) (any, error) {
	if !isFinite(f) {
		return nil, errNotFinite
	}
	return f, nil
}

// Calculate applies + - * / or % to two numbers. Two integers give an integer.
func Calculate(operator byte, a, b any) (any, error) {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			return calculateInts(operator, x, y)
		}
	}
	x, xOK := Float(a)
	y, yOK := Float(b)
	switch {
	case !xOK || !yOK:
		return nil, fmt.Errorf("expected two numbers but got %s and %s", Describe(a), Describe(b))
	case operator == '+':
		return Finite(x + y)
	case operator == '-':
		return Finite(x - y)
	case operator == '*':
		return Finite(x * y)
	case y == 0:
		return nil, errDivisionByZero
	case operator == '/':
		return Finite(x / y)
	}
	return math.Mod(x, y), nil
}

// AddInts adds two integers, unless the sum overflows.
func AddInts(x, y int64) (int64, error) {
	if sum := x + y; (sum > x) == (y > 0) {
		return sum, nil
	}
	return 0, errOverflow
}

func calculateInts(operator byte, x, y int64) (any, error) {
	switch {
	case operator == '+':
		return AddInts(x, y)
	case operator == '-':
		if difference := x - y; (difference < x) == (y > 0) {
			return difference, nil
		}
	case operator == '*':
		if product := x * y; y == 0 || (product/y == x && (y != -1 || x != math.MinInt64)) {
			return product, nil
		}
	case y == 0:
		return nil, errDivisionByZero
	case operator == '%':
		return x % y, nil
	case y != -1 || x != math.MinInt64:
		return x / y, nil
	}
	return nil, errOverflow
}
