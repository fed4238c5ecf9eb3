package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker: -X main.version=1.2.3.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and those of the Helm libraries that rehearse",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			built := ""
			if info, ok := debug.ReadBuildInfo(); ok {
				for _, module := range info.Deps {
					if module.Path == "helm.sh/helm/v3" || module.Path == "helm.sh/helm/v4" {
						built += "Helm " + module.Version + ", "
					}
				}
			}
			platform := runtime.GOOS + "/" + runtime.GOARCH
			_, err := fmt.Fprintf(a.out, "unsnag %s (%s%s, %s)\n", buildVersion(), built, runtime.Version(), platform)
			return err
		},
	}
}
