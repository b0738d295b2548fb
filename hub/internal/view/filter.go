package view

import "slices"

// A Filter is a reader's own view together with its scope: the views that its
// grant binds it to, of which any one suffices. A nil Scope binds it to none.
type Filter struct {
	View  *View
	Scope []*View
}

// Everything reports whether f leaves nothing out, not even events without a key.
func (f Filter) Everything() bool {
	return f.View.Everything() && (f.Scope == nil || slices.ContainsFunc(f.Scope, (*View).Everything))
}

// Holds reports whether a record is in the filter.
func (f Filter) Holds(r *Record) bool {
	holds := func(v *View) bool { return v.Everything() || v.holds(r) }
	return holds(f.View) && (f.Scope == nil || slices.ContainsFunc(f.Scope, holds))
}

// SameScope reports whether two scopes were written alike, as those of a token
// and its refresh mostly are.
func SameScope(a, b []*View) bool {
	return (a == nil) == (b == nil) && slices.EqualFunc(a, b, func(a, b *View) bool { return a == b || a != nil && b != nil && a.text == b.text })
}

// A term is what an Index can tell about one way of being in a filter, without
// reading a record. All that is set must hold.
type term struct {
	box     box
	boxed   bool
	boxOnly bool // the box says it all
	reader  *Reader

	keys   map[string]bool
	column *column
	hashes []uint32 // one of which the column must hold; sorted
}

// termsOf returns a term for each view of f's scope. release must follow.
func (x *Index) termsOf(f Filter) []*term {
	scope := f.Scope
	// One term is enough where the reader's own view lists its keys, or nothing is left out.
	if scope == nil || len(scope) > maxTerms || f.View != nil && f.View.keys != nil || f.Everything() {
		scope = []*View{nil}
	}
	terms := make([]*term, len(scope))
	for i, bound := range scope {
		terms[i] = new(term)
		x.narrow(terms[i], bound, true)
		x.narrow(terms[i], f.View, false)
		terms[i].boxOnly = f.Scope == nil && terms[i].boxed && f.View.onlyBox()
	}
	return terms
}

const maxTerms = 64

// narrow adds to t what v demands. Columns are limited in number, except for
// those that a grant asks for.
func (x *Index) narrow(t *term, v *View, granted bool) {
	if v == nil {
		return
	}
	if v.box != nil {
		t.box, t.boxed = *v.box, true
	}
	if v.keys != nil {
		t.keys = v.keys
	}
	for i := 0; i < len(v.where) && t.column == nil && t.keys == nil; i++ {
		if c := &v.where[i]; c.oneOf != nil {
			if t.column = x.columnFor(c, granted); t.column != nil {
				for value := range c.oneOf {
					t.hashes = append(t.hashes, hashOf(value.isString, []byte(value.text)))
				}
				slices.Sort(t.hashes)
			}
		}
	}
}

func release(terms []*term) {
	for _, t := range terms {
		if t.column != nil {
			t.column.users--
		}
	}
}

// excludes reports whether what the index knows of a slot rules it out.
func (t *term) excludes(x *Index, slot int32) bool {
	if t.boxed && int(slot) < len(x.points) && x.points[slot] != (point{}) && !t.box.contains(x.points[slot]) {
		return true
	}
	if t.column == nil || int(slot) >= len(t.column.hashes) || t.column.hashes[slot] == 0 {
		return false
	}
	_, found := slices.BinarySearch(t.hashes, t.column.hashes[slot])
	return !found
}
