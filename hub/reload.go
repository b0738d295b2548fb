package hub

import (
	"fmt"
	"slices"
)

// CheckReload returns the error that Reload would, once no feed writes any topic
// but those in fed.
func (h *Hub) CheckReload(list []Rule, fed ...string) error {
	rules, err := h.checkRules(list)
	if err != nil {
		return err
	}
	return h.checkTopics(rules, func(t *topic) bool { return slices.Contains(fed, t.name) })
}

// Reload replaces the rules, or changes nothing and says why. A running topic
// takes any new rule with the same policy and storage. Otherwise it ends, unless
// that would lose what publishers wrote or change what its users rely on.
// Calls must not overlap.
func (h *Hub) Reload(list []Rule) error {
	rules, err := h.checkRules(list)
	if err != nil {
		return err
	}
	h.proposed.Store(rules)
	defer h.proposed.Store(nil)
	if err := h.checkTopics(rules, func(*topic) bool { return true }); err != nil {
		return err
	}
	h.setRules(rules)
	for t := range h.topics.locked() {
		t.follow(rules.find(t.name))
	}
	return nil
}

// endsInReload reports whether a reload that is under way would end the topic. It
// may have been found empty already, so it must take no publish meanwhile.
func (t *topic) endsInReload() bool {
	rules := t.hub.proposed.Load()
	return rules != nil && !t.takes(rules.find(t.name))
}

func (h *Hub) checkTopics(rules *Rules, staysFed func(*topic) bool) error {
	for t := range h.topics.locked() {
		next := rules.find(t.name)
		if t.takes(next) || t.rule.local {
			continue
		}
		change, wasFed := "another policy or storage", t.state != nil && t.state.fed
		if next == nil {
			change = "no rule"
		}
		switch {
		case t.sources > 0 && staysFed(t):
			return fmt.Errorf("the topic %q would have %s while a feed writes it: restart for that", t.name, change)
		case !t.sequencer.keepsLog() && (t.rule.policy.holdsPushed(t) || t.writer.running && t.sources == 0):
			return fmt.Errorf("the topic %q would have %s, and lose its events: delete it first, or restart", t.name, change)
		case next != nil && t.readers.count > 0 && !wasFed:
			return fmt.Errorf("the topic %q would have %s under its readers: restart for that", t.name, change)
		}
	}
	return nil
}
