// Command programs runs one of Argo CD's servers for the tests: controller, repo-server or server.
package main

import (
	"os"

	reposerver "github.com/argoproj/argo-cd/v3/cmd/argocd-repo-server/commands"
	apiserver "github.com/argoproj/argo-cd/v3/cmd/argocd-server/commands"
	engineio "github.com/argoproj/gitops-engine/pkg/utils/io"
	"github.com/spf13/cobra"
)

func main() {
	// The default is /dev/shm, where a killed server would leave its files.
	engineio.TempDir = os.TempDir()

	repo, api := reposerver.NewCommand(), apiserver.NewCommand()
	repo.Use, api.Use = "repo-server", "server"
	root := &cobra.Command{Use: "programs", SilenceUsage: true}
	root.AddCommand(controllerCommand(), repo, api)
	if root.Execute() != nil {
		os.Exit(1)
	}
}
