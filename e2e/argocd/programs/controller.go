package main

import (
	"context"
	"os"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/controller"
	"github.com/argoproj/argo-cd/v3/controller/sharding"
	"github.com/argoproj/argo-cd/v3/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-cd/v3/pkg/ratelimiter"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/argo/normalizers"
	"github.com/argoproj/argo-cd/v3/util/cache/appstate"
	"github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	namespace = "argocd"
	workers   = 8
	// repoTimeoutSeconds is generous, for a busy machine.
	repoTimeoutSeconds = 180
)

// controllerCommand stands in for the stock command, which serves metrics on every interface and has no flag for that.
func controllerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "controller"}
	repoServer := cmd.Flags().String("repo-server", "", "the repo-server's address")
	openCache := appstate.AddCacheFlagsToCmd(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cache, err := openCache()
		if err != nil {
			return err
		}
		return runController(cmd.Context(), *repoServer, cache)
	}
	return cmd
}

func runController(ctx context.Context, repoServer string, cache *appstate.Cache) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	cluster, applications := kubernetes.NewForConfigOrDie(config), versioned.NewForConfigOrDie(config)
	configuration := settings.NewSettingsManager(ctx, cluster, namespace)
	shards, err := sharding.GetClusterSharding(cluster, configuration, common.DefaultShardingAlgorithm, false)
	if err != nil {
		return err
	}
	repositories := apiclient.NewRepoServerClientset(repoServer, repoTimeoutSeconds, apiclient.TLSConfiguration{})

	running, err := controller.NewApplicationController(
		namespace, configuration, cluster, applications, repositories,
		nil, // only the hydrator commits
		cache, kube.NewKubectl(),
		30*time.Second, 0, 0, // resync, hard resync, jitter
		time.Second, nil, time.Minute, // self-heal's timeout, backoff and cooldown
		0, time.Minute, // no sync timeout; the grace after a repository's error
		0, 0, nil, nil, nil, // metrics
		workers,
		true, // keep each resource's health in the Application
		shards,
		[]string{"*"}, // Applications in any namespace
		ratelimiter.GetDefaultAppRateLimiterConfig(),
		false, false, // server-side diff, dynamic sharding
		normalizers.IgnoreNormalizerOpts{},
		nil,   // no Events
		false, // no hydrator
	)
	if err != nil {
		return err
	}
	running.GetMetricsServer().Addr = "127.0.0.1:0"
	running.Run(ctx, workers, workers)
	return nil
}
