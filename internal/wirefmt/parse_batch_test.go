package wirefmt_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

func TestABatchThatCannotBeReadSaysWhy(t *testing.T) {
	names := func(n int) string { return `"a"` + strings.Repeat(`,"a"`, n-1) }
	for body, want := range map[string]string{
		"":                                    "bad_request: line 1: the body is a list",
		`{"topic":"a"}`:                       "bad_request: line 1: the body is a list",
		"[\n1]":                               "bad_request: line 2: the body is a list",
		"[\n\n{\"topic\":\"a\",]":             "bad_request: line 3: malformed JSON",
		`[{"topic":"a"`:                       "bad_request: line 1: malformed JSON",
		`[] []`:                               "bad_request: line 1: there is more",
		`[{"events":[]}]`:                     `bad_request: line 1: an entry needs "topic"`,
		`[{"topic":7}]`:                       "bad_request: line 1: a topic must be a string",
		`[{"topics":"a"}]`:                    `bad_request: line 1: "topics" must be a list`,
		`[{"topic":"a","topics":["b"]}]`:      `"topics" is not expected`,
		`[{"topic":"a","idempotencyKey":""}]`: `"idempotencyKey" is not expected`,
		"[{\"idempotency_key\":\"\xff\"}]":    "line 1: invalid UTF-8",

		`[{"topics":[` + names(wirefmt.MaxBatchTopics+1) + `]}]`:                                          "too_big: a request may name 10000 topics",
		fmt.Sprintf(`[{"topics":[%s],"events":[{"data":"%s"}]}]`, names(1025), strings.Repeat("x", 1024)): "too_big: a request may hold",
	} {
		if _, err := wirefmt.ParseBatch([]byte(body), 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s:\ngot  %v\nwant %s", body, err, want)
		}
	}
}

func FuzzParseBatch(f *testing.F) {
	f.Add([]byte("\ufeff" + `[{"topic":"a","events":[{"data":{"a": 1}}],"idempotency_key":"k"},{"topics":["b","\u0063"],"events":[{"key":1,"delete":true}]}]`))
	f.Add([]byte(`[{"topics":[],"topic":null},{"topic":"a","events":[1]}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, err := wirefmt.ParseBatch(text, 1<<20)
		if _, worded := errors.AsType[*ackproto.Error](err); err != nil && !worded {
			t.Fatalf("%v is no refusal", err)
		}
		if err == nil && !json.Valid([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
			t.Fatal("accepted what is not JSON")
		}
		for _, e := range entries {
			for _, event := range e.Events {
				if !event.Delete && !json.Valid(event.Data) {
					t.Fatalf("got the data %q", event.Data)
				}
			}
		}
	})
}
