// Command gateway runs Spillway, and talks to a running one.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// cli lists the commands. Each has a method Run, which may take a
// context.Context and a *stdio.
type cli struct {
	Demo    demoCommand    `cmd:"" help:"Show a simulated fleet and the three policies in the browser."`
	Serve   serveCommand   `cmd:"" help:"Run the gateway."`
	Probe   probeCommand   `cmd:"" help:"Fetch a URL, and print a config that polls it."`
	Check   checkCommand   `cmd:"" help:"Validate a config file."`
	Repair  repairCommand  `cmd:"" help:"Check a stopped gateway's store, and copy what is left of a damaged one."`
	Token   tokenCommand   `cmd:"" help:"Print a token signed with GATEWAY_JWT_SECRET."`
	Pub     pubCommand     `cmd:"" help:"Publish a value, or JSON Lines from standard input."`
	Sub     subCommand     `cmd:"" help:"Print a topic's events as JSON Lines."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

type stdio struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stopListening) // a second signal ends the process at once
	if err := run(ctx, os.Args[1:], &stdio{os.Stdin, os.Stdout, os.Stderr}); err != nil {
		fmt.Fprintln(os.Stderr, "gateway:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, std *stdio) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	answered := false // by the help text
	command, err := kong.Must(new(cli),
		kong.Name("gateway"),
		kong.Description("Spillway fans events out to WebSockets, with a slow-reader policy for every topic."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(std.out, std.err),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	).Parse(args)
	switch {
	case answered:
		return nil
	case err != nil:
		return fmt.Errorf("%w (see gateway --help)", err)
	default:
		return command.Run(std)
	}
}
