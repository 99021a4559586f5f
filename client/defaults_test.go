package client

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

func resolveLayer(l LayerConfig) (Strategy, error) {
	return Strategy{Name: "test", Layers: []LayerConfig{l}}.Resolve(Shared{})
}

// fullBlock sets v to its defaults, and turns on every optional block in it.
func fullBlock(v reflect.Value) {
	v.Addr().Interface().(interface{ SetDefaults() }).SetDefaults()
	if limit, ok := v.Addr().Interface().(*RateLimit); ok {
		limit.Follow = true // it needs something to keep to
	}
	for field, value := range v.Fields() {
		if field.IsExported() && value.Kind() == reflect.Pointer {
			value.Set(reflect.New(field.Type.Elem()))
			fullBlock(value.Elem())
		}
	}
}

// eachSetting visits every field of every layer, with a fresh layer at its defaults
// and the struct in that layer that holds the field.
func eachSetting(visit func(path string, l LayerConfig, block reflect.Value, field int)) {
	var walk func(path string, index []int, t reflect.Type)
	walk = func(path string, index []int, t reflect.Type) {
		for field := range t.Fields() {
			key, kind := settingKey(field), field.Type.Kind()
			below := append(index[:len(index):len(index)], field.Index...)
			switch {
			case key == "":
			case kind == reflect.Pointer:
				walk(path+key+".", below, field.Type.Elem())
			case kind == reflect.Struct:
				walk(path+key+".", below, field.Type)
			default:
				var l LayerConfig
				entry := reflect.ValueOf(&l).Elem()
				layer := entry.Field(index[0])
				layer.Set(reflect.New(layer.Type().Elem()))
				fullBlock(layer.Elem())
				visit(path+key, l, reflect.Indirect(entry.FieldByIndex(index)), field.Index[0])
			}
		}
	}
	walk("", nil, reflect.TypeFor[LayerConfig]())
}

func TestAZeroInALiteralIsAKeyLeftOut(t *testing.T) {
	visited := 0
	eachSetting(func(path string, l LayerConfig, block reflect.Value, omitted int) {
		visited++
		want, err := resolveLayer(l)
		if err != nil {
			t.Fatal(err)
		}
		literal := reflect.New(block.Type()).Elem()
		for i := range block.NumField() {
			if i != omitted && literal.Field(i).CanSet() {
				literal.Field(i).Set(block.Field(i))
			}
		}
		wasTrue := block.Field(omitted).Equal(reflect.ValueOf(true))
		block.Set(literal)
		got, err := resolveLayer(l)
		switch {
		case wasTrue && err == nil:
			t.Errorf("%s: false was accepted, though it may stand for a default of true", path)
		case !wasTrue && (err != nil || !reflect.DeepEqual(got, want)):
			t.Errorf("%s left out: error %v, and settings %v", path, err, settings.Flatten(&got))
		case !reflect.DeepEqual(block.Interface(), literal.Interface()):
			t.Errorf("%s: the caller's literal was changed", path)
		}
	})
	if visited < 50 {
		t.Errorf("only %d settings were visited", visited)
	}
}

func TestAZeroSetAfterDefaultIsAsInYAML(t *testing.T) {
	eachSetting(func(path string, l LayerConfig, block reflect.Value, i int) {
		field := block.Field(i)
		zero := "0"
		switch field.Kind() {
		case reflect.String:
			zero = `""`
		case reflect.Bool:
			zero = "false"
		case reflect.Slice:
			zero = "[]"
		}
		var want LayerConfig
		refusal := settings.Decode("test.yaml", settings.Encode(&l), &want, path+"="+zero)
		field.SetZero()
		got, err := resolveLayer(l)
		switch {
		case (err == nil) != (refusal == nil):
			t.Errorf("%s: Go says %v, and YAML %v", path, err, refusal)
		case err != nil && !strings.Contains(err.Error(), "layers.0."+strings.Split(path, ".")[0]):
			t.Errorf("%s: the error does not give the place: %v", path, err)
		case err == nil && (!reflect.DeepEqual(got.Layers[0], want) || !reflect.DeepEqual(got.Layers[0], l)):
			t.Errorf("%s: the zero was not kept: %v", path, settings.Flatten(&got))
		}
	})
}

func TestALiteralBudgetRefills(t *testing.T) {
	retry := Default[Retry]()
	retry.Budget = &Budget{Ratio: 0.1, Burst: 10}
	s := Strategy{Name: "literal", Layers: []LayerConfig{{Retry: retry}}}
	r := newRig(t, "none", status(503))
	var err error
	if r.e, err = NewEngine(s, 1, r); err != nil {
		t.Fatal(err)
	}
	for i := range 1000 {
		r.submit(time.Duration(i)*time.Minute, Call{Luck: uint64(i)})
	}
	r.run()
	if retries := len(r.sent) - 1000; retries != 109 {
		t.Errorf("%d retries in 1,000 calls, want 109", retries)
	}
}

func TestALiteralIsWrittenWithItsDefaults(t *testing.T) {
	s := Strategy{Name: "a", Layers: []LayerConfig{{Retry: &Retry{Attempts: 3, Base: 100 * ms}}, {Bulkhead: &Bulkhead{Queue: 5}}}}
	want := mustParse(t, "{name: a, layers: [retry: {attempts: 3, base: 100ms}, bulkhead: {queue: 5}]}")
	if got := mustParse(t, string(s.YAML())); !reflect.DeepEqual(got, want) {
		t.Errorf("written as\n%s", s.YAML())
	}
}
