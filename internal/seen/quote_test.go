package seen

import (
	"fmt"
	"strings"
	"testing"

	"proofrig/internal/record"
)

func TestAQuoteHasAllOfTheFailingStepAndMarksItsGaps(t *testing.T) {
	timeline := []record.Event{{Kind: record.EventStep, Text: "first"}}
	for n := range 20 {
		timeline = append(timeline, record.Event{Kind: record.EventQuery, Text: fmt.Sprintf("insert into t%c default values", 'a'+n)})
	}
	timeline = append(timeline, record.Event{Kind: record.EventStep, Text: "second", Trouble: true})
	for n := range 5 {
		timeline = append(timeline, record.Event{Kind: record.EventQuery, Text: fmt.Sprintf("select * from t%c", 'a'+n)})
	}
	quoted := Quote(timeline, "status == 200")
	if reads := strings.Count(fmt.Sprint(quoted), "select"); reads != 5 || quoted[0].Result != "(then 13 more events)" {
		t.Errorf("it quotes %v", quoted)
	}
}
