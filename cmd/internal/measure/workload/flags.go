package workload

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// boundedInt is a whole-number setting with bounds, so that a typing mistake
// cannot exhaust the machine.
type boundedInt struct{ value, least, most int }

func intFlag(fs *pflag.FlagSet, name string, c boundedInt, usage string) *int {
	fs.Var(&c, name, fmt.Sprintf("%s, %d to %d", usage, c.least, c.most))
	return &c.value
}

func (c *boundedInt) String() string { return strconv.Itoa(c.value) }
func (c *boundedInt) Type() string   { return "int" }

func (c *boundedInt) Set(text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < c.least || n > c.most {
		return fmt.Errorf("give a whole number from %d to %d", c.least, c.most)
	}
	c.value = n
	return nil
}

// positiveDuration is a length of time that is set to more than zero, if it is set.
type positiveDuration time.Duration

func durationFlag(fs *pflag.FlagSet, name string, value time.Duration, usage string) *time.Duration {
	fs.Var((*positiveDuration)(&value), name, usage)
	return &value
}

func (s *positiveDuration) Type() string { return "duration" }

func (s *positiveDuration) String() string {
	if *s == 0 {
		return "0" // pflag shows no default for this
	}
	return time.Duration(*s).String()
}

func (s *positiveDuration) Set(text string) error {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d <= 0 {
		return errors.New("give a time above zero with its unit, such as 500ms or 5s")
	}
	*s = positiveDuration(d)
	return nil
}
