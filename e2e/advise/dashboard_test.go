package advise

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// query returns each series' value by its label "arm", or nil if there is no answer.
func (s server) query(t *testing.T, expression string) (byArm map[string]float64) {
	t.Helper()
	response, err := http.PostForm(s.url+"/api/v1/query", url.Values{"query": {expression}, "time": {fmt.Sprint(s.until.Unix())}})
	must(t, err)
	defer response.Body.Close()
	var answer struct {
		Data struct {
			Result []struct {
				Metric struct{ Arm string }
				Value  [2]any
			}
		}
	}
	must(t, json.NewDecoder(response.Body).Decode(&answer))
	for _, series := range answer.Data.Result {
		if byArm == nil {
			byArm = map[string]float64{}
		}
		byArm[series.Metric.Arm], _ = strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64)
	}
	return byArm
}

// checkDashboard runs the queries of the holdout's panels. Package deploy runs the others.
func checkDashboard(t *testing.T, s server) {
	text, err := os.ReadFile("../../deploy/dashboard.json")
	must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal(text, &dashboard))
	// These are the treated arm's figure less the holdout's, and how far off that may be.
	want := map[string][2]float64{
		"Holdout: pods": {2, 0}, "Holdout: CPU of a pod": {-0.29, 0.12}, "Holdout: memory of a pod": {425 * mib, 20 * mib}, "Holdout: throttled periods": {0, 0},
	}
	for _, panel := range dashboard.Panels {
		if !strings.Contains(panel.Targets[0].Expr, "fitprocs_holdout_info") {
			continue
		}
		expression := strings.NewReplacer("$holdout_namespace", "shop", "$holdout_pods", "web-.*", "$__rate_interval", "20m").Replace(panel.Targets[0].Expr)
		got, expected := s.query(t, expression), want[panel.Title]
		difference := got["treated"] - got["holdout"]
		if len(got) != 2 || difference < expected[0]-expected[1] || difference > expected[0]+expected[1] || regexp.MustCompile(`\$\w`).MatchString(expression) {
			t.Errorf("%s: got %v from %s", panel.Title, got, expression)
		}
		delete(want, panel.Title)
	}
	if len(want) > 0 {
		t.Errorf("the dashboard lacks %v", want)
	}
}
