package backing

import (
	"bytes"
	"encoding/csv"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"proofrig/internal/captest"
	"proofrig/internal/textfile"
)

func readPeople(text string) (*CSV, error) {
	file, err := ReadCSV("people", []string{"id", "name", "born"}, textfile.Clean([]byte(text)))
	if err != nil {
		return nil, err
	}
	return file, file.CheckValues([]string{"born"}, []string{"id"})
}

func savedForms() map[string]string {
	return map[string]string{
		"id,name\n1, a\n":                           "id,name\n1, a\n",
		"id, name\n1, \"a, b\"\n":                   "id,name\n1,\"a, b\"\n",
		"id | name\n1  | a b \n":                    "id|name\n1|a b\n",
		"id,name\n1, \"a, b\" \n":                   "id,name\n1,\"a, b\"\n",
		"sep=;\nID;Name;\n1;\"a;\n\";\n;;\n2;;":     "ID;Name\n1;\"a;\n\"\n2;\n",
		"\"sep=;\"\nname\na,b\n":                    "name\na,b\n",
		"id\tname\t\t\n1\t\"\"\t\t\n":               "id\tname\n1\t\"\"\n",
		"id,name\r\r\n1,a\r\r\n":                    "id,name\n1,a\n",
		"id,name\r1,\"a\nb\"\r2,c":                  "id,name\n1,\"a\nb\"\n2,c\n",
		"#TYPE Person\r\n\"id\"\r\n\"1\"\r\n":       "\"id\"\n\"1\"\n",
		"\xff\xfei\x00d\x00\r\x00\n\x001\x00":       "id\n1\n",
		"id,name\n1,5\" disk\n2,3\" disk\n":         "id,name\n1,\"5\"\" disk\"\n2,\"3\"\" disk\"\n",
		"name\na\n\\.\n;\n\"NULL\"\n":               "name\na\n\"\\.\"\n;\n\"NULL\"\n",
		"id,born\n1.234,2024-02-01\n2,1 Feb 2024\n": "id,born\n1.234,2024-02-01\n2,1 Feb 2024\n",
		"id;name\n0.125;1/2/24\n1.25;1.234\n":       "id;name\n0.125;1/2/24\n1.25;1.234\n",
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	for text, want := range savedForms() {
		if file, err := readPeople(text); err != nil || string(file.Data) != want {
			t.Errorf("%q gave %+v and %v", text, file, err)
		}
	}
}

func TestCSVMistakesNameTheirLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "line 1: the file is empty",
		"Our people,\nid,name\n":        `line 1: the first line must name columns of people, and "Our people" is not among id, name`,
		"id,name\n1,Zo\xeb\n":           "line 2: this is not UTF-8",
		"i\x00d\x00":                    "line 1: this is not UTF-8",
		"id,name\n\n1,a,b\n":            "line 3: this row has 3 fields",
		"id,name\n1,\"a\n2,b\n":         "line 2: a quote opens here",
		"id,name\n1,\"a \\\"b\\\"\"\n":  "line 2: text follows a closing quote",
		"id,name\n1,a\n\ufeffid,name\n": "line 3: this row names the columns again",
		"id,name\n1,NULL\n":             "line 2: NULL may mean no value",
		"sep=,\nname,born\n\"a\nb\",\n\nc,01/02/2024": "line 6: 01/02/2024 in the column born may have the day or the month first",
		"born\n\"1.2.2024 10:00\"":                    "line 2: 1.2.2024 10:00 in the column born",
		"id;name\n1.234;a":                            "line 2: 1.234 in the column id may have a point for thousands",
	} {
		if _, err := readPeople(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestLargeCSVIsCopiedOnce(t *testing.T) {
	captest.Run(t, func() {
		if _, err := readPeople("id\n" + strings.Repeat(",", 32<<20)); err == nil || !strings.Contains(err.Error(), "more than 16384 fields") {
			t.Errorf("a wide row gave %v", err)
		}
		row := "1,\"" + strings.Repeat("x", 1019) + "\"\n"
		data := bytes.Repeat([]byte(row), 200<<10)
		data[0] = 'n'
		if file, err := ReadCSV("people", nil, textfile.Clean(data)); err != nil || !bytes.Equal(file.Data, data) {
			t.Errorf("200 MiB gave %v", err)
		}
	})
}

func records(text []byte, delimiter string) ([][]string, error) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = rune(delimiter[0])
	return reader.ReadAll()
}

// Data is always strict CSV, and has the values that encoding/csv finds in a file with none of the habits.
func FuzzReadCSV(f *testing.F) {
	for text := range savedForms() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := ReadCSV("t", nil, data)
		if mistake, _ := errors.AsType[*CSVError](err); err != nil {
			if mistake == nil || mistake.Line < 1 {
				t.Fatalf("no place: %v", err)
			}
			return
		}
		_ = file.CheckValues(file.Columns[:1], file.Columns) // it must not panic
		got, err := records(file.Data, file.Delimiter)
		if err != nil || len(got[0]) != len(file.Columns) {
			t.Fatalf("%q is not strict: %v", file.Data, err)
		}
		want, err := records(data, file.Delimiter)
		hasHabit := func(row []string) bool { return strings.Trim(strings.Join(row, ""), "\t,;") == "" }
		if err != nil || bytes.ContainsAny(data, " \r=") || slices.ContainsFunc(want, hasHabit) || len(want[0]) != len(file.Columns) {
			return
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
