package config

import (
	"regexp"
	"strings"
)

// originForm allows * for a whole subdomain or port, and nowhere else: in
// https://*example.com it would let in https://evilexample.com.
var originForm = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(:(\d+|\*))?$`)

const originsWanted = `a list of origins without a path, such as https://app.example, https://*.example.com, http://localhost:* or "*"`

// origin reads one item of origins.
func origin(into *[]string) setting {
	return scalar(originsWanted, func(value string) bool {
		value, ok := parseOrigin(value)
		*into = append(*into, value)
		return ok
	})
}

// parseOrigin returns an origin as a browser would send it.
func parseOrigin(value string) (_ string, ok bool) {
	value = strings.TrimSuffix(strings.ToLower(value), "/")
	if strings.HasPrefix(value, "https:") {
		value = strings.TrimSuffix(value, ":443")
	} else if strings.HasPrefix(value, "http:") {
		value = strings.TrimSuffix(value, ":80")
	}
	return value, value == "*" || originForm.MatchString(value)
}
