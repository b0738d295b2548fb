package config

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/bridge"
)

func (c *Config) readFeed(node *yaml.Node) error {
	var f bridge.Feed
	if err := feedSettings(&f).requiring("name", "topic", "url")(node); err != nil {
		return err
	}
	err := c.AddFeed(f)
	if bad, ok := errors.AsType[*httpsource.SettingError](err); ok {
		return faultAt(keyNode(node, bad.Setting), "%v", bad)
	}
	return err
}

func feedSettings(f *bridge.Feed) section {
	source := &f.Source
	return section{
		"name":         text(&f.Name),
		"topic":        text(&f.Topic),
		"url":          text(&source.URL),
		"interval":     duration(&f.Interval),
		"timeout":      duration(&f.Timeout),
		"silent_after": duration(&f.SilentAfter),
		"stale_after":  duration(&f.StaleAfter),
		"time":         text(&source.Time),
		"single":       flag(&source.Single),
		"decimal":      text(&source.Decimal),
		"pages":        func(node *yaml.Node) error { return readPages(node, &source.Pages) },
		"keys":         texts(&f.Keys),
		"fill_gaps":    flag(&f.FillGaps),
		"max_bytes":    size(&source.MaxBytes),
		"format":       text(&source.Format),
		"encoding":     text(&source.Encoding),
		"records":      text(&source.Records),
		"key":          func(node *yaml.Node) error { return readKey(node, &source.Shape) },
		"fields":       texts(&source.Fields),
		"ignore":       texts(&source.Ignore),
		"version":      text(&source.Version),
		"allow_empty": func(node *yaml.Node) error {
			source.AllowEmpty = new(bool)
			return flag(source.AllowEmpty)(node)
		},
		"ok": func(node *yaml.Node) error {
			source.OK = new(httpsource.Marker)
			return readMarker(node, source.OK)
		},
		"headers": func(node *yaml.Node) error {
			source.Headers = map[string]string{}
			return eachMember(node, func(name string, node *yaml.Node) error {
				return scalar("text; quote a value that begins with { or [", func(value string) bool {
					source.Headers[name] = value
					return true
				})(node)
			})
		},
	}
}

func readKey(node *yaml.Node, into *httpsource.Shape) error {
	if node.Kind != yaml.SequenceNode {
		return text(&into.Key)(node)
	}
	var paths []string
	if err := texts(&paths)(node); err != nil {
		return err
	}
	if len(paths) == 0 || slices.Contains(paths, "") {
		return errors.New("must be one path, or a list of paths such as [site, fuel]")
	}
	into.SetKey(paths...)
	return nil
}

func readPages(node *yaml.Node, into *httpsource.Pages) error {
	if node.Kind != yaml.MappingNode {
		return scalar("first, link, or a way such as {next: links.next} or {offset: start}", func(value string) bool {
			into.First, into.Link = value == "first", value == "link"
			return into.First || into.Link
		})(node)
	}
	return section{
		"link": flag(&into.Link), "next": text(&into.Next), "cursor": text(&into.Cursor), "param": text(&into.Param),
		"offset": text(&into.Offset), "page": text(&into.Page), "max": count(&into.Max),
	}.read(node)
}

// ParsePages reads a feed's pages setting, written as in a config file.
func ParsePages(setting string) (pages httpsource.Pages, err error) {
	roots, err := readDocuments([]byte(setting))
	if err != nil || len(roots) != 1 {
		return pages, errors.New("must be first, link, or a way such as '{offset: start}'")
	}
	err = readPages(roots[0], &pages)
	return pages, err
}

func readMarker(node *yaml.Node, into *httpsource.Marker) error {
	value := scalar("one value that is not empty, such as true, 0 or null", func(value string) bool {
		into.Value = value
		return value != ""
	})
	if err := (section{"field": text(&into.Field), "value": value}).requiring("field")(node); err != nil {
		return err
	}
	// A section passes over null, which here is what the field must hold.
	return eachMember(node, func(key string, node *yaml.Node) error {
		if key == "value" {
			return value(node)
		}
		return nil
	})
}

// AddFeed checks a feed and adds it.
func (c *Config) AddFeed(f bridge.Feed) error {
	if err := f.Check(); err != nil {
		return err
	}
	// A key belongs to the feed that wrote it, by name.
	if slices.ContainsFunc(c.Feeds, func(other bridge.Feed) bool { return other.Name == f.Name }) {
		return &httpsource.SettingError{Setting: "name", Problem: "is already that of another feed"}
	}
	c.Feeds = append(c.Feeds, f)
	return nil
}

// placeFeeds needs all the rules: a feed learns its rule's position.
func (c *Config) placeFeeds() {
	for i, f := range c.Feeds {
		if rule, _ := c.ruleFor(f.Topic); rule.Position.Lat != "" {
			c.Feeds[i].Source.Position = httpsource.Position{Lat: rule.Position.Lat, Lon: rule.Position.Lon}
		}
	}
}

// Expand replaces each ${VAR} in value, as in a config file.
func Expand(value string) (expanded string, err error) {
	err = text(&expanded)(&yaml.Node{Kind: yaml.ScalarNode, Value: value})
	return expanded, err
}
