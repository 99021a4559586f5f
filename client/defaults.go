package client

import (
	"reflect"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// Default returns a layer's settings as they are in YAML when no key is given:
//
//	retry := client.Default[client.Retry]()
//	retry.Base = 0
//
// A zero that you then set is a value. In a struct literal such as
// &client.Retry{Attempts: 3}, a zero field is like a key left out, and takes its default.
func Default[T any, P interface {
	*T
	SetDefaults()
}]() *T {
	config := new(T)
	P(config).SetDefaults()
	return config
}

// origin tells settings that began with SetDefaults from a struct literal. Every
// settings struct that has a default other than zero embeds it.
type origin struct{ defaulted bool }

// fromDefaults is the origin that SetDefaults gives.
var fromDefaults = origin{defaulted: true}

func (o origin) isLiteral() bool { return !o.defaulted }

// withDefaults returns a copy of config in which the zero fields of every struct
// literal have their defaults.
func withDefaults[T any](config T) T {
	fillDefaults(reflect.ValueOf(&config).Elem())
	return config
}

// fillDefaults changes v, but copies whatever v points to before changing that.
func fillDefaults(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			clone := reflect.New(v.Type().Elem())
			clone.Elem().Set(v.Elem())
			v.Set(clone)
			fillDefaults(clone.Elem())
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			fillDefaults(v.Index(i))
		}
	case reflect.Struct:
		given := v
		if o, ok := v.Interface().(interface{ isLiteral() bool }); ok && o.isLiteral() {
			given = reflect.ValueOf(v.Interface())
			v.Addr().Interface().(interface{ SetDefaults() }).SetDefaults()
		}
		for field, value := range given.Fields() {
			if settingKey(field) != "" && !value.IsZero() {
				v.FieldByIndex(field.Index).Set(value)
				fillDefaults(v.FieldByIndex(field.Index))
			}
		}
	}
}

// refuseZeros returns an error for a zero that YAML would refuse: an empty choice,
// or a number with a minimum. The defaults of literals must have been filled in.
func refuseZeros(v reflect.Value, path string) error {
	v = reflect.Indirect(v)
	if v.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range v.Fields() {
		key := settingKey(field)
		if key == "" {
			continue
		}
		if value.IsZero() && value.Kind() != reflect.Slice {
			if choices := field.Tag.Get("enum"); choices != "" {
				return settings.Errorf(path+key, "is empty; it must be one of %s", strings.ReplaceAll(choices, ",", ", "))
			}
			if least := field.Tag.Get("min"); least != "" {
				return settings.Errorf(path+key, "must be at least %s, not 0", least)
			}
		}
		if err := refuseZeros(value, path+key+"."); err != nil {
			return err
		}
	}
	return nil
}

// settingKey returns the field's key in YAML, or "" if it has none.
func settingKey(field reflect.StructField) string {
	if key := field.Tag.Get("yaml"); key != "-" {
		return key
	}
	return ""
}
