package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestRunsAreResumedOnlyWithTheSameBuildAndSettings(t *testing.T) {
	p := &plan{options: options{out: t.TempDir(), duration: time.Second}}
	s := suite{name: "test", scenarios: scenarios([]server{caddy}, 1, fullLoad), candidates: peers}
	build := func(content string) {
		t.Helper()
		if err := errors.Join(os.MkdirAll(filepath.Dir(p.binary(caddy)), 0o755), os.WriteFile(p.binary(caddy), []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, wantErr error, wantRounds int) {
		t.Helper()
		err := p.prepare(s)
		saved, loadErr := p.load(s)
		if !errors.Is(err, wantErr) || loadErr != nil || len(saved["caddy-1"]) != wantRounds {
			t.Fatalf("%s: %v, %v, and %d rounds", when, err, loadErr, len(saved["caddy-1"]))
		}
	}
	build("first")
	expect("at first", nil, 0)
	if err := p.save(s, rounds{"caddy-1": {{"go": {"full": {P99: 1}}}}}); err != nil {
		t.Fatal(err)
	}
	expect("again", nil, 1)

	p.duration *= 2
	expect("with another duration", errOtherSettings, 1)
	p.duration /= 2
	build("second")
	expect("with another build", errOtherSettings, 1)
	p.fresh = true
	expect("with --fresh", nil, 0)
}
