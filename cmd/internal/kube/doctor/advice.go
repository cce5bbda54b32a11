package doctor

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/advise"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// CheckPatches adds to advice what only the cluster knows: how a workload rolls out, and
// whether its template has the container at all.
func (d *Doctor) CheckPatches(ctx context.Context, r *advise.Report) {
	var patched [][]*advise.Workload
	index := map[history.Workload]int{}
	for _, row := range r.Workloads {
		if row.Patch == nil {
			continue
		}
		if row.Cluster != "" {
			r.Warnings = append(r.Warnings, "Prometheus has several clusters, any of which could be this one, so the patches have not been checked against the templates")
			return
		}
		if _, ok := index[row.Workload]; !ok {
			index[row.Workload], patched = len(patched), append(patched, nil)
		}
		patched[index[row.Workload]] = append(patched[index[row.Workload]], row)
	}
	errs := make([]error, len(patched))
	d.forEachParallel(ctx, "reading workloads", len(patched), func(i int) {
		ref, err := kube.ParseRef(patched[i][0].Namespace, patched[i][0].Label())
		var w *kube.Workload
		if err == nil {
			w, err = d.Cluster.Workload(ctx, ref)
		}
		if errs[i] = err; err == nil {
			checkPatch(w, patched[i])
		}
	})
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s cannot be read, so the patches there have not been checked against the templates: %v", cli.Count(len(errs), "workload"), errs[0]))
	}
}

// checkPatch takes the containers that share a workload's patch.
func checkPatch(w *kube.Workload, rows []*advise.Workload) {
	injected := slices.IndexFunc(rows, func(row *advise.Workload) bool { return w.Template.Container(row.Container) == nil })
	for _, row := range rows {
		switch {
		case injected >= 0:
			row.WithdrawPatch(fmt.Sprintf("the container %s is not in the template, so a webhook probably adds it, and a patch would be refused; where this one is defined", rows[injected].Container))
		case w.Template.Resources != kube.Resources{}:
			row.WithdrawPatch("the pod has requests or limits of its own, which its history does not show; change those along with this container's")
		case slices.ContainsFunc(rows, func(row *advise.Workload) bool { return mayIgnoreGOMEMLIMIT(row, w.Template.Container(row.Container)) }):
			row.WithdrawPatch("GOMEMLIMIT does not come from the template, so the program may set it itself, and would be killed under a lower limit; once you know that it obeys the variable")
		default:
			row.Notes = slices.Concat(rolloutNotesOf(w), row.Notes)
		}
	}
}

// mayIgnoreGOMEMLIMIT reports whether a cut relies on replacing a value of unknown origin. One
// of about 90% of the limit was worked out from it, and will follow it.
func mayIgnoreGOMEMLIMIT(row *advise.Workload, written *kube.Container) bool {
	now, limit := row.Now, row.Advice.MemoryLimit
	if limit == nil || row.Advice.GOMEMLIMIT == nil || now.GOMEMLIMIT == nil || *now.GOMEMLIMIT < *limit || now.MemoryLimit == nil {
		return false
	}
	followsLimit := math.Abs(float64(*now.GOMEMLIMIT)/float64(policy.DefaultMemory(*now.MemoryLimit))-1) < 0.002
	return len(entriesOf(written, "GOMEMLIMIT")) == 0 && !written.EnvFrom && !followsLimit
}
