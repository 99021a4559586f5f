package settings

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// setScalar reads text into v by the rules of f.
func setScalar(v reflect.Value, f field, text string) error {
	if isText(v.Type()) {
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	}
	switch v.Kind() {
	case reflect.String:
		if word, ok := Match(text, f.enum()); ok {
			text = word
		}
		v.SetString(text)
		return checkEnum(f, text)
	case reflect.Bool:
		b, ok := booleans[fold(text)]
		if !ok {
			return fmt.Errorf("%s is neither true nor false", quote(text))
		}
		v.SetBool(b)
		return nil
	}
	names, values := f.words()
	if word, ok := Match(text, names); ok {
		v.Set(reflect.ValueOf(values[slices.Index(names, word)]).Convert(v.Type()))
		return nil
	}
	x, err := parseQuantity(v.Type(), f, text)
	switch {
	case err != nil && len(names) > 0:
		return fmt.Errorf("%w; it may also be %s", err, strings.Join(names, " or "))
	case err != nil:
		return err
	}
	if err := checkBounds(v.Type(), f, x); err != nil {
		return err
	}
	return setNumber(v, x)
}

func parseQuantity(t reflect.Type, f field, text string) (float64, error) {
	switch unit := f.tag.Get("unit"); {
	case t == durationType:
		d, err := ParseDuration(text)
		return float64(d), err
	case unit == "rate":
		return ParseRate(text)
	case unit == "share":
		return ParseShare(text)
	}
	return ParseNumber(text)
}

func setNumber(v reflect.Value, x float64) error {
	switch {
	case v.CanFloat():
		v.SetFloat(x)
	case x != math.Trunc(x):
		return fmt.Errorf("%v is not a whole number", x)
	case math.Abs(x) < 1<<62 && v.CanInt() && !v.OverflowInt(int64(x)):
		v.SetInt(int64(x))
	case x < 1<<53 && v.CanUint() && !v.OverflowUint(uint64(x)):
		v.SetUint(uint64(x))
	default:
		return fmt.Errorf("%v is too large", x)
	}
	return nil
}

func checkEnum(f field, text string) error {
	if options := f.enum(); len(options) > 0 && !slices.Contains(options, text) {
		return fmt.Errorf("unknown value %s; %s", quote(text), Suggest(text, options))
	}
	return nil
}

// bounds returns f's least and greatest values as written; the latter may be empty.
func (f field) bounds() (least, most string) {
	most = f.tag.Get("max")
	if most == "" && f.tag.Get("unit") == "share" {
		most = "100%"
	}
	return cmp.Or(f.tag.Get("min"), "0"), most
}

func checkBounds(t reflect.Type, f field, x float64) error {
	bound := func(text string) float64 {
		if d, err := time.ParseDuration(text); err == nil {
			return float64(d) // which may be past MaxDuration
		}
		b, err := parseQuantity(t, f, text)
		if err != nil {
			panic("settings: bad bound on " + f.key + ": " + err.Error())
		}
		return b
	}
	least, most := f.bounds()
	if math.IsNaN(x) || x < bound(least) {
		return fmt.Errorf("must be at least %s, not %s", least, formatQuantity(t, f, x))
	}
	if most != "" && x > bound(most) {
		return fmt.Errorf("must be at most %s, not %s", most, formatQuantity(t, f, x))
	}
	return nil
}

func formatQuantity(t reflect.Type, f field, x float64) string {
	switch unit := f.tag.Get("unit"); {
	case t == durationType:
		return FormatDuration(time.Duration(x))
	case unit == "rate":
		return FormatRate(x)
	case unit == "share":
		return FormatShare(x)
	}
	return formatNumber(x)
}

// quantity returns the number in v, and the word that stands for it, if any.
func quantity(v reflect.Value, f field) (x float64, word string) {
	x = v.Convert(reflect.TypeFor[float64]()).Float()
	names, values := f.words()
	if i := slices.IndexFunc(values, func(value int64) bool { return float64(value) == x }); i >= 0 {
		word = names[i]
	}
	return x, word
}

// scalarText is the inverse of setScalar.
func scalarText(v reflect.Value, f field) string {
	if isText(v.Type()) {
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		text, err := addressable.Interface().(encoding.TextMarshaler).MarshalText()
		if err != nil {
			panic("settings: " + f.key + ": " + err.Error())
		}
		return string(text)
	}
	switch v.Kind() {
	case reflect.String:
		return v.String()
	case reflect.Bool:
		return strconv.FormatBool(v.Bool())
	}
	x, word := quantity(v, f)
	return cmp.Or(word, formatQuantity(v.Type(), f, x))
}
