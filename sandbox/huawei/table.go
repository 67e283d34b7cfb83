package huawei

import (
	"cmp"
	"slices"
	"strings"
)

type resource interface{ meta() Meta }

// entry is a stored row. It is never changed, only replaced.
type entry[T resource] struct {
	row T
	id  string
	// serial is the row's place in the order of creation.
	serial uint64
	keys   []key
}

func bySerial[T resource](a, b *entry[T]) int { return cmp.Compare(a.serial, b.serial) }

func byID[T resource](a, b *entry[T]) int { return strings.Compare(a.id, b.id) }

// table holds the resources of one kind. Its methods return rows in order of creation.
type table[T resource] struct {
	entries []*entry[T]
	serial  uint64
	// lookup is built on first use, as most snapshots are never read.
	lookup *lookup[T]
	// changed has the old and the new form of each row that was stored or removed since dropChanges.
	changed []*entry[T]
}

type lookup[T resource] struct {
	byID    map[string]*entry[T]
	byKey   map[key][]*entry[T]
	idOrder []*entry[T]
}

func (t *table[T]) index() *lookup[T] {
	if t.lookup == nil {
		t.lookup = &lookup[T]{byID: map[string]*entry[T]{}, byKey: map[key][]*entry[T]{}}
		for _, e := range t.entries {
			t.lookup.put(e)
		}
	}
	return t.lookup
}

func (l *lookup[T]) put(e *entry[T]) {
	if old := l.byID[e.id]; old != nil {
		l.dropKeys(old)
	}
	l.byID[e.id], l.idOrder = e, insertSorted(l.idOrder, e, byID)
	for _, k := range e.keys {
		l.byKey[k] = insertSorted(l.byKey[k], e, bySerial)
	}
}

func (l *lookup[T]) remove(e *entry[T]) {
	delete(l.byID, e.id)
	l.idOrder = deleteSorted(l.idOrder, e, byID)
	l.dropKeys(e)
}

func (l *lookup[T]) dropKeys(e *entry[T]) {
	for _, k := range e.keys {
		if l.byKey[k] = deleteSorted(l.byKey[k], e, bySerial); len(l.byKey[k]) == 0 {
			delete(l.byKey, k)
		}
	}
}

// insertSorted puts item into a sorted list. It replaces an equal item if there is one.
func insertSorted[T any](sorted []T, item T, compare func(a, b T) int) []T {
	i, found := slices.BinarySearchFunc(sorted, item, compare)
	if !found {
		return slices.Insert(sorted, i, item)
	}
	sorted[i] = item
	return sorted
}

func deleteSorted[T any](sorted []T, item T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(sorted, item, compare); found {
		return slices.Delete(sorted, i, i+1)
	}
	return sorted
}

func (t *table[T]) get(id string) (row T, ok bool) {
	if e := t.index().byID[id]; e != nil {
		return e.row, true
	}
	return row, false
}

// at returns the row, or the zero value if there is none.
func (t *table[T]) at(id string) T {
	row, _ := t.get(id)
	return row
}

// need returns the row, or a 404 with the given code.
func (t *table[T]) need(id, code, kind string) (T, error) {
	row, ok := t.get(id)
	if !ok {
		return row, notFound(code, kind, id)
	}
	return row, nil
}

func (t *table[T]) put(row T) {
	e := &entry[T]{row: row, id: row.meta().ID}
	if r, ok := any(&e.row).(keyed); ok {
		e.keys = r.keys()
	}
	if old := t.index().byID[e.id]; old != nil {
		e.serial, t.changed = old.serial, append(t.changed, old)
	} else {
		t.serial++
		e.serial = t.serial
	}
	t.index().put(e)
	t.entries, t.changed = insertSorted(t.entries, e, bySerial), append(t.changed, e)
}

func (t *table[T]) remove(ids ...string) {
	for _, id := range ids {
		if e := t.index().byID[id]; e != nil {
			t.index().remove(e)
			t.entries, t.changed = deleteSorted(t.entries, e, bySerial), append(t.changed, e)
		}
	}
}

func (t *table[T]) dropChanges() { t.changed = nil }

// under returns the entries that have a key. The result is valid until the table changes.
func (t *table[T]) under(k key) []*entry[T] { return t.index().byKey[k] }

// inIDOrder is valid until the table changes.
func (t *table[T]) inIDOrder() []*entry[T] { return t.index().idOrder }

func (t *table[T]) with(k key) []T { return rowsOf(t.under(k)) }

func (t *table[T]) idsWith(k key) []string {
	return mapped(t.under(k), func(e *entry[T]) string { return e.id })
}

func (t *table[T]) linksWith(k key) []link {
	return mapped(t.under(k), func(e *entry[T]) link { return link{e.id} })
}

func (t *table[T]) firstWith(k key) (T, bool) {
	return t.findWith(k, func(*T) bool { return true })
}

func (t *table[T]) findWith(k key, match func(*T) bool) (T, bool) { return first(t.under(k), match) }

func (t *table[T]) find(match func(*T) bool) (T, bool) { return first(t.entries, match) }

func first[T resource](entries []*entry[T], match func(*T) bool) (row T, ok bool) {
	for _, e := range entries {
		if match(&e.row) {
			return e.row, true
		}
	}
	return row, false
}

func (t *table[T]) where(match func(*T) bool) []T {
	var rows []T
	for _, e := range t.entries {
		if match(&e.row) {
			rows = append(rows, e.row)
		}
	}
	return rows
}

func (t *table[T]) has(match func(*T) bool) bool {
	_, ok := t.find(match)
	return ok
}

func (t *table[T]) all() []T { return rowsOf(t.entries) }

func (t *table[T]) size() int { return len(t.entries) }

func (t *table[T]) snapshot() table[T] { return table[T]{entries: slices.Clone(t.entries)} }

func rowsOf[T resource](entries []*entry[T]) []T {
	return mapped(entries, func(e *entry[T]) T { return e.row })
}
