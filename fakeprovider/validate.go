package fakeprovider

import (
	"reflect"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// firstGiven returns the first of keys that is given in block, a pointer to a
// struct with yaml tags, or "". A key is given unless its value is zero or its default.
func firstGiven[T any](block *T, keys ...string) string {
	defaults := new(T)
	if d, ok := any(defaults).(interface{ SetDefaults() }); ok {
		d.SetDefaults()
	}
	values, defaultValues := reflect.ValueOf(block).Elem(), reflect.ValueOf(defaults).Elem()
	for i := range values.NumField() {
		key, value := values.Type().Field(i).Tag.Get("yaml"), values.Field(i)
		if slices.Contains(keys, key) && !value.IsZero() && !value.Equal(defaultValues.Field(i)) {
			return key
		}
	}
	return ""
}

// refuseKeys returns an error if block gives one of keys, which do not apply to what.
func refuseKeys[T any](block *T, what string, keys ...string) error {
	return allowKeys(block, "", what, keys, nil)
}

// allowKeys returns an error if block, which is at path, gives one of keys that is not allowed.
func allowKeys[T any](block *T, path, what string, keys, allowed []string) error {
	refused := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(allowed, key) })
	key := firstGiven(block, refused...)
	if key == "" {
		return nil
	}
	if len(allowed) > 0 {
		what += ", which takes " + path + strings.Join(allowed, ", "+path)
	}
	return settings.Errorf(path+key, "%s does not apply to %s", path+key, what)
}
