package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"proofrig/internal/captest"
)

func TestHugeInputsAreRefused(t *testing.T) {
	captest.Run(t, func() {
		large := Scope{"body": String(strings.Repeat("a", 16<<20)), "ids": JSONOf("it", []byte("["+strings.Repeat("1,", 5000)+"1]"))}
		for source, want := range map[string]string{
			"1e999999999 > 0":                                      "",
			`decimal("1e999999999") > 0`:                           "1000 digits",
			strings.Repeat("(", 5000) + "1":                        "nests more than 100",
			"1" + strings.Repeat("+1", 20_000):                     "nests more than 100",
			strings.Repeat("1", maxSource+1):                       "longer than",
			"[1]" + strings.Repeat(".map(a, [a, a])", 40):          "128 MiB",
			"[2]" + strings.Repeat(".map(a, a * a)", 40):           "too many digits",
			`body.replace("a", body)`:                              "128 MiB",
			`body.split("")`:                                       "128 MiB",
			`ids.map(i, "").join(body)`:                            "128 MiB",
			`ids.map(i, body + "b")`:                               "128 MiB",
			"0" + strings.Repeat(` + type(body + "b").size()`, 50): "128 MiB",
			`ids.all(i, !body.contains("b"))`:                      "too many steps",
		} {
			e, err := Compile(source)
			if err == nil {
				_, err = e.Eval(t.Context(), large)
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.60s gave %.200v", source, err)
			}
		}
		for text, want := range map[string]string{
			"[" + strings.Repeat("0,", 4<<20) + "0]": "2000000 keys and values", "[" + strings.Repeat("1e999,", 100_000) + "0]": "2000000 keys and values",
			strings.Repeat("[", 1<<20): "depth", "1e999999999": "1000 digits",
		} {
			if _, err := ParseJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.20s gave %v", text, err)
			}
		}
	})
}

// What a loop lets go of, or only glances at, does not count against it.
func TestLargeValuesCanBeJudged(t *testing.T) {
	large := Scope{"body": String(strings.Repeat("a", 1<<20)), "ids": JSONOf("it", []byte("["+strings.Repeat("1,", 100_000)+"1]"))}
	large["some"] = large["ids"].(List)[:200]
	for _, source := range []string{`some.all(i, body + "b" != "")`, "ids.all(i, size(ids) > 0 && ids != null && ids[0] == i)"} {
		if j := judge(t, source, large, new(Notes)); !j.Holds {
			t.Errorf("%s: %s", source, j.Observed)
		}
	}
}

// An expression and its negation never both hold, and a mistake has a place within the source.
func FuzzJudge(f *testing.F) {
	for _, seed := range []string{
		"json.price == amount * 0.8 && !has(json.x)", `rows.map(r, r.n).sort()[0] in [-2, 1e3] || error != ""`, `json.text.replace("0", "é", 1).split(".", 2).join("-") > "a"`,
		`timestamp(json.at) + duration("1h") > timestamp(json.at) ? {"a": [.5]} == json : rows.all(r, r.n % 2 == 1)`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source)
		if err != nil {
			if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Offset < 0 || syntax.Offset > len(source)+1 || syntax.Hint == "" {
				t.Fatalf("got %#v", err)
			}
			return
		}
		j := e.Judge(t.Context(), scope(), new(Notes))
		if !j.Holds && j.Observed == "" {
			t.Error("it fails with no reason")
		}
		if not, err := Compile("!(" + source + "\n)"); err == nil && j.Holds && not.Judge(t.Context(), scope(), new(Notes)).Holds {
			t.Error("its negation holds too")
		}
	})
}

// The text around the holes is kept, and each name is at its place.
func FuzzTemplate(f *testing.F) {
	f.Add(`é ${{ amount }}/${{ {"a": "}}"}.a }} ${{ "${{" }} ${{json.id}}`)
	f.Fuzz(func(t *testing.T, source string) {
		parsed, err := ParseTemplate(source)
		if err != nil || !utf8.ValidString(source) {
			return
		}
		if literals := parsed.Literals(); !strings.HasPrefix(source, literals[0]) || !strings.HasSuffix(source, literals[len(literals)-1]) || strings.Contains(strings.Join(literals, " "), "${{") {
			t.Errorf("the text is %q", literals)
		}
		for _, name := range parsed.Names() {
			if at := string([]rune(source)[name.Offset:]); provided(strings.Join(name.Path, ".")) < 0 && !strings.HasPrefix(strings.TrimLeft(at, ". \t\r\n\f"), strings.TrimPrefix(name.Path[0], ".")) && !strings.Contains(source, "//") {
				t.Errorf("%s is not at %q", name.Path[0], at)
			}
		}
	})
}

// What is read and written again is the same to encoding/json, digit for digit.
func FuzzParseJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1.10, -2e3, true, null, "é\"\ud83d"], "b": {}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := ParseJSON(data)
		if err != nil {
			return
		}
		read := func(data []byte) (value any) {
			decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
			if decoder.UseNumber(); decoder.Decode(&value) != nil {
				t.Fatalf("%q is not JSON", data)
			}
			return value
		}
		if again := JSON(value); !reflect.DeepEqual(read(data), read([]byte(again))) {
			t.Errorf("got %s", again)
		}
	})
}

// A number is a plain decimal, and loses nothing when it is written.
func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"-1.50", "2e3", ".5", "1e999999999", "0x10", "1/3", "1_000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		number, err := ParseNumber(text)
		if err != nil {
			return
		}
		again, _ := new(big.Rat).SetString(number.Plain().String())
		if strings.Trim(text, "0123456789+-.eE") != "" || again == nil || again.Cmp(number.rat) != 0 || number.rat.Num().BitLen() > maxBits {
			t.Errorf("got %s", number.Plain())
		}
	})
}
