package builtin

import (
	"strings"
	"time"
	_ "time/tzdata" // convert_tz must not depend on the host's zone files

	"github.com/denopool/denopool/internal/sql/datum"
)

var timeFunctions = map[string]Scalar{
	"now": clock(time.DateTime), "current_timestamp": clock(time.DateTime),
	"local_time": clock(time.DateTime), "local_timestamp": clock(time.DateTime),
	"cur_time": clock(time.TimeOnly), "current_time": clock(time.TimeOnly),
	"cur_date": today, "current_date": today,
	"tstamp": total("", func([]any) any { return time.Now().UnixMilli() }),

	"convert_tz":     binary("time zone", time.Time.In),
	"date_calc":      scalar("time string", shift),
	"date_diff":      binary("time time", func(from, to time.Time) int64 { return int64(to.Sub(from)) }),
	"format_time":    binary("time timePattern", func(t time.Time, pattern datum.TimePattern) string { return pattern.Format(t) }),
	"from_unix_time": unary("int", fromUnixTime),
	"to_seconds":     unary("time", time.Time.Unix),

	"day":          timePart(time.Time.Day),
	"day_of_month": timePart(time.Time.Day),
	"day_of_week":  timePart(time.Time.Weekday),
	"day_of_year":  timePart(time.Time.YearDay),
	"hour":         timePart(time.Time.Hour),
	"microsecond":  timePart(func(t time.Time) int { return t.Nanosecond() / 1000 }),
	"minute":       timePart(time.Time.Minute),
	"month":        timePart(time.Time.Month),
	"second":       timePart(time.Time.Second),
	"day_name":     unary("time", func(t time.Time) string { return t.Weekday().String() }),
	"month_name":   unary("time", func(t time.Time) string { return t.Month().String() }),
	"last_day": unary("time", func(t time.Time) string {
		return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}),
}

var today = total("", func([]any) any { return time.Now().UTC().Format(time.DateOnly) })

// clock makes a function that writes the time now, with up to six decimals.
func clock(layout string) Scalar {
	return total("int?", func(args []any) any {
		fraction := ""
		if digits := optional(args, 0, int64(0)); digits > 0 {
			fraction = "." + strings.Repeat("0", int(min(digits, 6)))
		}
		return time.Now().UTC().Format(layout + fraction)
	})
}

func timePart[Part ~int](get func(time.Time) Part) Scalar {
	return unary("time", func(t time.Time) int64 { return int64(get(t)) })
}

func shift(args []any) (any, error) {
	by, err := time.ParseDuration(args[1].(string))
	return args[0].(time.Time).Add(by).Format(time.DateTime), err
}

func fromUnixTime(seconds int64) any {
	if seconds == 0 {
		return nil
	}
	return time.Unix(seconds, 0).UTC().Format(time.DateTime)
}
