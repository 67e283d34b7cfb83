package firewall

// perService holds a value for each key and Service UID. The zero value is empty.
type perService[K comparable, V any] struct {
	byKey  map[K]map[string]V
	keysOf map[string][]K
}

func (t *perService[K, V]) set(key K, uid string, value V) {
	if t.byKey == nil {
		t.byKey, t.keysOf = map[K]map[string]V{}, map[string][]K{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = map[string]V{}
	}
	if _, known := t.byKey[key][uid]; !known {
		t.keysOf[uid] = append(t.keysOf[uid], key)
	}
	t.byKey[key][uid] = value
}

// update replaces each of a Service's values, or deletes it if change returns false.
func (t *perService[K, V]) update(uid string, change func(K, V) (V, bool)) {
	keys := t.keysOf[uid]
	delete(t.keysOf, uid)
	for _, key := range keys {
		value, stays := change(key, t.byKey[key][uid])
		delete(t.byKey[key], uid)
		if stays {
			t.set(key, uid, value)
		} else if len(t.byKey[key]) == 0 {
			delete(t.byKey, key)
		}
	}
}
