package wirefmt_test

import (
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

func BenchmarkParsePublish(b *testing.B) {
	const vehicle = `{"key":"bus-7","data":{"trip":{"id":"B6-Weekday-061500","route":"B6","direction":1},"position":{"lat":40.63245,"lon":-73.92811,"bearing":54.2},"time":1798790000,"stop":"Flatbush Av/Avenue H","full":false}}`
	for name, events := range map[string]string{
		"text":     `{"data":{"v":"` + strings.Repeat("x", 120) + `"}}`,
		"escaped":  `{"data":"` + strings.Repeat(`\u65e5\u672c\n`, 100) + `"}`, // as Python writes Japanese
		"vehicle":  vehicle,
		"vehicles": vehicle + strings.Repeat(","+vehicle, 399),
	} {
		b.Run(name, func(b *testing.B) {
			text, parser := []byte(`{"op":"publish","id":1234,"topic":"fleet.123","events":[`+events+`]}`), new(wirefmt.Parser)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := parser.Parse(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
