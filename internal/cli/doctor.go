package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"proofrig/internal/cluster/worker"
	"proofrig/internal/doctor"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

func (a *app) doctorCommand() *cobra.Command {
	var wish choose.Wish
	var onCluster *clusterFlags
	cmd := &cobra.Command{
		Use: "doctor", Short: "Try out this machine or a cluster, and say how to mend what does not work", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := findHome()
			if err != nil {
				return err
			}
			opened, _, err := onCluster.open(cmd.Context(), a.dir())
			if err != nil {
				return err
			}
			proof, root, err := a.workingProof(cmd.Context())
			if err != nil {
				proof = new(spec.Proof)
			}
			var result *doctor.Report
			if opened == nil {
				result = doctor.Examine(cmd.Context(), dirs, root, proof.Manifest, wish)
			} else {
				result = doctor.ExamineCluster(cmd.Context(), opened.For(worker.Doctor), proof, version())
			}
			if err != nil && !errors.Is(err, trust.ErrNoManifest) {
				result.Probes = append(result.Probes, doctor.Probe{
					Name: "proof files", Status: doctor.Warning, Detail: "they cannot be read, so their tools were not tried", Fix: "run proofrig lint",
				})
			}
			if !result.OK {
				a.exit = exitFailed
			}
			if a.json {
				printJSON(result)
			} else {
				printProbes(result.Probes)
			}
			return nil
		},
	}
	onCluster = addWorkerFlags(cmd, &wish)
	return cmd
}

func printProbes(probes []doctor.Probe) {
	p := palette(os.Stdout)
	for _, probe := range probes {
		mark := p.Mark(map[doctor.Status]record.Outcome{doctor.OK: record.Passed, doctor.Warning: record.Blocked, doctor.Failed: record.Failed}[probe.Status])
		fmt.Printf("%s %-13s %s\n", mark, probe.Name, report.Inert(probe.Detail))
		if probe.Fix != "" {
			fmt.Printf("    fix: %s\n", strings.ReplaceAll(report.Inert(probe.Fix), "\n", "\n    "))
		}
	}
}
