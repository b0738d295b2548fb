// Loadtest measures a Spillway gateway, alone or beside Bun, NATS and
// Centrifugo, and checks every delivery as it does. docs/loadtest.md is its manual.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

type commands struct {
	Run     runCommand     `cmd:"" help:"Run workloads, or your own mix, against a gateway."`
	Compare compareCommand `cmd:"" help:"Run workloads against the gateway and its peers, which are installed first."`
	Chaos   chaosCommand   `cmd:"" help:"Check that failing readers harm neither the others nor the gateway."`
	Report  reportCommand  `cmd:"" help:"Write the table and the chart for a part of earlier results."`
	List    listCommand    `cmd:"" help:"List the workloads."`
}

// A console takes results on out, and progress on log.
type console struct {
	out, log io.Writer
	command  string // as it may be shown in a report
}

func (c console) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format, args...) }
func (c console) logf(format string, args ...any)   { _, _ = fmt.Fprintf(c.log, format, args...) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "loadtest:", err)
		os.Exit(1)
	}
}

func execute(ctx context.Context, args []string, out, log io.Writer) error {
	cache, _ := os.UserCacheDir() // without one, the peers go under the working directory
	servers := slices.DeleteFunc(slices.Clone(target.Names), func(name string) bool { return name == target.Before })
	parser, err := kong.New(new(commands),
		kong.Name("loadtest"),
		kong.Description("Measures a Spillway gateway, and checks every delivery."),
		kong.Writers(out, log),
		kong.Vars{"peers": filepath.Join(cache, "spillway", "peers"), "servers": strings.Join(servers, ",")},
		kong.BindTo(ctx, (*context.Context)(nil)))
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return err
	}
	return parsed.Run(console{out: out, log: log, command: describe(parsed)})
}

// describe rebuilds the command line without the flags that are tagged private,
// whose values are secrets or local paths.
func describe(parsed *kong.Context) string {
	words := []string{"loadtest"}
	for _, step := range parsed.Path {
		switch {
		case step.Command != nil:
			words = append(words, step.Command.Name)
		case step.Positional != nil:
			names, _ := reflect.TypeAssert[[]string](step.Positional.Target)
			words = append(words, names...)
		case step.Flag != nil && !step.Flag.Tag.Has("private"):
			words = append(words, "--"+step.Flag.Name+flagValue(step.Flag.Target.Interface()))
		}
	}
	return strings.Join(words, " ")
}

func flagValue(value any) string {
	if list, ok := value.([]string); ok {
		return "=" + strings.Join(list, ",")
	}
	if value == true {
		return ""
	}
	return fmt.Sprint("=", value)
}
