package e2e_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// capped runs fix with half the memory that the chart gives it. Linux enforces the cap, and Go dies of it with a stack trace.
func capped(s *scene.Scene, flags ...string) *scene.Result {
	command := s.UnsnagCommand(s.Args("fix", flags...)...)
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -d 524288 && exec "$@"`, "sh"}, command.Args...)
	command.Env = append(command.Env, "GOMAXPROCS=2") // thread stacks count against the cap
	result := s.Start(command).Wait().WritesNothing()
	if !strings.Contains(result.Stderr, `"outcome"`) {
		result.Fatalf("it ended without an outcome")
	}
	return result
}

// zipped compresses once and repeats that, since gzip members may follow one another.
func zipped(s *scene.Scene, content []byte, times int) []byte {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	_, err := writer.Write(content)
	s.Must(err)
	s.Must(writer.Close())
	return bytes.Repeat(member.Bytes(), times)
}

func tarHeader(s *scene.Scene, name string, size int) []byte {
	var header bytes.Buffer
	s.Must(tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: int64(size), Mode: 0o600}))
	return header.Bytes()
}

func nested(depth int) string {
	return strings.Repeat("{a: ", depth) + "b" + strings.Repeat("}", depth)
}

const mebibyte = 1 << 20

func TestLimitOfARecord(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Role("reader"))
	s.Incoming(doc.Role("reader"))
	s.Flags = []string{"--allow", "all"}
	capped(s).Exits(0)

	// Helm could read these, so they must not be repaired as corrupt.
	s.SetManifest(1, doc.Role("reader")+doc.Doc("x: "+nested(201)))
	capped(s).Exits(1).Mentions("deeper than 200 levels")
	s.EditRecord(1, func(r scene.Record) { r["manifest"] = strings.Repeat(doc.Join(doc.Role("reader")), 20001) })
	capped(s).Exits(1).Mentions("more than 20000 objects")
	s.SetPayload(1, base64.StdEncoding.EncodeToString(zipped(s, bytes.Repeat([]byte(" "), mebibyte), 700)))
	capped(s).Exits(1).Mentions("shop.v1", "more than 64 MiB")
}

func TestLimitsOfAChart(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming("{{ range until 20001 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c{{ . }} } }\n{{ end }}")
		capped(s).Exits(2).Mentions("more than 20000 objects")
		s.Incoming(doc.Role("reader") + doc.Doc("x: "+nested(201)))
		capped(s).Exits(2).Mentions("deeper than 200 levels")

		s.Incoming(doc.Role("reader"))
		capped(s, "-f", s.WriteFile("deep.yaml", nested(101))).Exits(2).Mentions("more than 100 levels")
		capped(s, "-f", s.WriteFile("large.yaml", strings.Repeat("#", 16*mebibyte+1))).Exits(2).Mentions("larger than 16 MiB")
		aliases := "a0: &a0 [x]\n"
		for i := range 12 {
			aliases += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
		}
		capped(s, "-f", s.WriteFile("aliases.yaml", aliases)).Exits(2).Mentions("excessive aliasing")

		s.Chart = filepath.Join(s.Dir, "shop.tgz")
		file := append(tarHeader(s, "shop/files/zeros", 4*mebibyte), make([]byte, 4*mebibyte)...)
		s.Must(os.WriteFile(s.Chart, zipped(s, file, 250), 0o600))
		capped(s).Exits(2).Mentions("maximum size 104857600")
	})
}
