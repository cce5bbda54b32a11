package results

import "slices"

// storedPlan is a plan in any form that a release has saved.
type storedPlan struct {
	Plan
	// These described the only request, or repeated the first of several.
	URL         string   `json:"url"`
	Method      string   `json:"method"`
	HeaderNames []string `json:"header_names"`
	BodySHA256  string   `json:"body_sha256"`
}

// current returns the plan in today's form.
func (s storedPlan) current() Plan {
	p := s.Plan
	if len(p.Requests) == 0 && s.URL+s.Method != "" {
		p.Requests = []Request{{URL: s.URL, Method: s.Method, HeaderNames: s.HeaderNames, BodySHA256: s.BodySHA256, Weight: 1}}
	}
	if i := slices.Index(p.Env, "SWEEP_DEMO=1"); i >= 0 {
		p.Demo, p.Env = true, slices.Delete(p.Env, i, i+1)
	}
	return p
}
