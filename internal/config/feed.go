package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/bridge"
)

func (c *Config) readFeed(node *yaml.Node) error {
	var f bridge.Feed
	source := &f.Source
	err := section{
		"name":         text(&f.Name),
		"topic":        text(&f.Topic),
		"url":          text(&source.URL),
		"interval":     duration(&f.Interval),
		"timeout":      duration(&f.Timeout),
		"silent_after": duration(&f.SilentAfter),
		"keys":         texts(&f.Keys),
		"fill_gaps":    flag(&f.FillGaps),
		"max_bytes":    size(&source.MaxBytes),
		"format":       text(&source.Format),
		"encoding":     text(&source.Encoding),
		"records":      text(&source.Records),
		"key":          text(&source.Key),
		"fields":       texts(&source.Fields),
		"ignore":       texts(&source.Ignore),
		"version":      text(&source.Version),
		"allow_empty": func(node *yaml.Node) error {
			source.AllowEmpty = new(bool)
			return flag(source.AllowEmpty)(node)
		},
		"ok": func(node *yaml.Node) error {
			source.OK = new(httpsource.Marker)
			return section{"field": text(&source.OK.Field), "value": text(&source.OK.Value)}.requiring("field")(node)
		},
		"headers": func(node *yaml.Node) error {
			source.Headers = map[string]string{}
			return eachMember(node, func(name string, node *yaml.Node) error {
				return scalar("text", func(value string) bool {
					source.Headers[name] = value
					return true
				})(node)
			})
		},
	}.requiring("name", "topic", "url")(node)
	if err != nil {
		return err
	}
	if _, err := httpsource.New(*source); err != nil {
		if bad, ok := errors.AsType[*httpsource.SettingError](err); ok {
			node = keyNode(node, bad.Setting)
		}
		return faultAt(node, "%v", err)
	}
	c.Feeds = append(c.Feeds, f)
	return nil
}

// checkFeeds does what needs the whole file: a feed learns its rule's position.
func (c *Config) checkFeeds() error {
	for i, f := range c.Feeds {
		rule, _ := c.ruleFor(f.Topic)
		position := c.Positions[rule.Match]
		c.Feeds[i].Source.Position = httpsource.Position{Lat: position.Lat, Lon: position.Lon}
	}
	return nil
}
