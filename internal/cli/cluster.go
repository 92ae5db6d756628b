package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"proofrig/internal/blob"
	"proofrig/internal/cluster"
	"proofrig/internal/cluster/worker"
	"proofrig/internal/doctor"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/serve/engine"
	"proofrig/internal/verify"
)

const storeVariable = "PROOFRIG_STORE"

// clusterFlags are those of --runtime kubernetes.
type clusterFlags struct {
	cluster.Options
	wish *choose.Wish
	// own are the flags that mean nothing on another runtime.
	own    *pflag.FlagSet
	shards int
	store  string
}

// addClusterFlags is addWorkerFlags for a command that spreads criteria over workers.
func addClusterFlags(cmd *cobra.Command, wish *choose.Wish) *clusterFlags {
	f := addWorkerFlags(cmd, wish)
	f.own.IntVar(&f.shards, "shards", 0, "on Kubernetes, spread the criteria over `N` pods (default: by their past durations)")
	f.own.StringVar(&f.store, "store", "", "on Kubernetes, share builds through the oci:// or s3:// `ADDRESS` (default: $"+storeVariable+")")
	cmd.Flags().AddFlagSet(f.own)
	return f
}

// addWorkerFlags is addRuntimeFlags for a command that can also start workers on a cluster.
func addWorkerFlags(cmd *cobra.Command, wish *choose.Wish) *clusterFlags {
	addRuntimeFlags(cmd, wish)
	cmd.Flags().Lookup("runtime").Usage = "the sandbox's `KIND`: auto, native, docker or kubernetes (default: $" + choose.KindVariable + ", else auto)"
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	f := &clusterFlags{wish: wish, own: own}
	own.SortFlags = false
	own.StringVar(&f.Kubeconfig, "kubeconfig", "", "on Kubernetes, read this kubeconfig `FILE` (default: as kubectl)")
	own.StringVar(&f.Context, "context", "", "on Kubernetes, use the kubeconfig's context `NAME`")
	own.StringVarP(&f.Namespace, "namespace", "n", "", "on Kubernetes, run workers in the namespace `NAME` (default: the context's)")
	own.StringVar(&f.Image, "worker-image", "", "on Kubernetes, run this `IMAGE` (default: the PodTemplate's)")
	own.StringVar(&f.RuntimeClass, "runtime-class", "", "on Kubernetes, run workers under the RuntimeClass `NAME`")
	own.DurationVar(&f.Wait, "worker-wait", cluster.DefaultWait, "on Kubernetes, give up on a pod that has not started after `DURATION`")
	cmd.Flags().AddFlagSet(own)
	local := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if wish.Spread() {
			return cmp.Or(refuseEmpty(cmd.Flags()), f.check())
		}
		own.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s goes with --runtime kubernetes", flag.Name)
			}
		})
		return cmp.Or(err, local(cmd, args))
	}
	return f
}

func (f *clusterFlags) check() error {
	switch {
	case f.wish.OCIRuntime != "":
		return errors.New("--oci-runtime is for Docker; on Kubernetes, use --runtime-class")
	case f.own.Changed("shards") && (f.shards < 1 || f.shards > 256):
		return errors.New("--shards takes 1 to 256")
	case f.Wait <= 0:
		return errors.New("--worker-wait takes a duration such as 5m")
	}
	return nil
}

// open returns nil for both, unless a cluster was asked for.
func (f *clusterFlags) open(ctx context.Context, dir string) (*cluster.Cluster, *verify.Spread, error) {
	if !f.wish.Spread() {
		return nil, nil, nil
	}
	dirs, err := findHome()
	if err != nil {
		return nil, nil, err
	}
	if f.Memory = filepath.Join(dirs.Cache, "clusters"); f.Kubeconfig != "" {
		f.Kubeconfig = resolve(dir, f.Kubeconfig)
	}
	opened, err := cluster.Open(f.Options)
	if err != nil {
		return nil, nil, err
	}
	spread := &verify.Spread{Workers: opened.For(worker.Verify), Shards: f.shards}
	if store := cmp.Or(f.store, os.Getenv(storeVariable)); store != "" {
		spread.Store, err = blob.Locate(ctx, store, os.Getenv)
	}
	return opened, spread, err
}

// workerCommand is what a cluster's pods run.
func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		dirs, err := findHome()
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		station := verify.Station{Home: dirs, Version: version(), Sound: func() error { return worker.Sound(os.DirFS("/sys/fs/cgroup")) }}
		tasks := map[worker.Task]func(context.Context, io.ReadWriter, verify.Station) error{
			worker.Verify: verify.Work, worker.Preview: engine.Host, worker.Doctor: doctor.Answer,
		}
		return worker.Serve(ctx, func(task worker.Task, conn io.ReadWriteCloser) error {
			if tasks[task] == nil {
				return fmt.Errorf("proofrig %s has no task %q", version(), task)
			}
			return tasks[task](ctx, conn, station)
		})
	}}
	cmd.AddCommand(&cobra.Command{Use: "connect", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return worker.Connect(os.Stdin, os.Stdout) }})
	return cmd
}
