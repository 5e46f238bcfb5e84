package quota

import (
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

func TestForecast(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 6, n, 0, 0, 0, 0, time.UTC) }
	start, now, end := day(1), day(11), day(31)
	expect.Equal(t, "at 10 a day with 50 left", forecast(100, 50, start, now, end), day(16))
	expect.Equal(t, "with just enough", forecast(100, 200, start, now, end), time.Time{})
	expect.Equal(t, "unused", forecast(0, 50, start, now, end), time.Time{})
	expect.Equal(t, "used up", forecast(100, 0, start, now, end), now)
	expect.Equal(t, "after the first instant's request", forecast(1, 1e6, start, start, end), time.Time{})
}
