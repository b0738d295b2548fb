package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A Position holds the dotted paths to a record's coordinates.
type Position struct {
	Lat     string `json:"lat"`
	Lon     string `json:"lon"`
	Heading string `json:"heading,omitempty"`
}

var policies = []ackproto.Policy{ackproto.Wait, ackproto.Latest, ackproto.Disconnect}

// IsPattern reports whether some topic's name matches pattern.
func IsPattern(pattern string) bool {
	return ackproto.CheckTopic(strings.ReplaceAll(pattern, "*", "x")) == nil
}

func (c *Config) readRule(node *yaml.Node) error {
	var rule hub.Rule
	var position Position
	err := section{
		"match": scalar("a topic name of letters, digits and ._-: in which * matches any run of characters", func(value string) bool {
			rule.Match = value
			return IsPattern(value)
		}),
		"policy": scalar("wait, latest or disconnect", func(value string) bool {
			rule.Policy = ackproto.Policy(value)
			return slices.Contains(policies, rule.Policy)
		}),
		"window":             count(&rule.Window),
		"queue":              count(&rule.Queue),
		"ack_timeout":        duration(&rule.AckTimeout),
		"wait_timeout":       duration(&rule.WaitTimeout),
		"ttl":                duration(&rule.TTL),
		"retain":             count(&rule.Retain),
		"retain_bytes":       size(&rule.RetainBytes),
		"retain_age":         duration(&rule.RetainAge),
		"idempotency_window": duration(&rule.IdempotencyWindow),
		"durable":            flag(&rule.Durable),
		"public":             flag(&rule.Public),
		"position": section{
			"lat": text(&position.Lat), "lon": text(&position.Lon), "heading": text(&position.Heading),
		}.requiring("lat", "lon"),
	}.requiring("match", "policy")(node)
	if err != nil {
		return err
	}
	if earlier, shadowed := c.ruleFor(rule.Match); shadowed {
		return faultAt(node, "this rule can never apply, because the first match wins: move it above %s", earlier.Match)
	}
	if rule.Public && rule.Policy == ackproto.Wait {
		return faultAt(keyNode(node, "public"), "a wait topic cannot be public, since any reader could hold its publishers")
	}
	if rule.TTL > 0 && rule.Policy != ackproto.Latest {
		return faultAt(keyNode(node, "ttl"), "ttl applies only to the keys of a latest topic: use retain_age for a log")
	}
	if c.Topics == nil {
		c.Positions = map[string]Position{}
	}
	c.Topics = append(c.Topics, rule)
	if position != (Position{}) {
		c.Positions[rule.Match] = position
	}
	return nil
}

func (c *Config) ruleFor(topic string) (hub.Rule, bool) {
	i := slices.IndexFunc(c.Topics, func(rule hub.Rule) bool { return ackproto.Match(rule.Match, topic) })
	if i < 0 {
		return hub.Rule{}, false
	}
	return c.Topics[i], true
}

// Rules returns Topics with what the config implies: a feed's topic that no
// rule matches is latest, and without any rule all other topics are disconnect.
func (c *Config) Rules() []hub.Rule {
	complete := Config{Topics: slices.Clone(c.Topics)}
	for _, feed := range c.Feeds {
		if _, ruled := complete.ruleFor(feed.Topic); !ruled {
			complete.Topics = append(complete.Topics, hub.Rule{Match: feed.Topic, Policy: ackproto.Latest})
		}
	}
	if len(c.Topics) == 0 {
		complete.Topics = append(complete.Topics, hub.Rule{Match: "*", Policy: ackproto.Disconnect})
	}
	return complete.Topics
}
