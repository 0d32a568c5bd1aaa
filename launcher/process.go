package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// run runs the command once, and returns its exit code as a shell would give it.
func run(plan *Plan, path string, command []string, signals *signals, output *capture, spent *usage) (int, error) {
	stdout, stderr, err := output.begin()
	if err != nil {
		return 0, err
	}
	defer output.end()

	// In a group of its own, a shell's children get its signals too. But only the foreground
	// group may read a terminal.
	grouped := !stdinIsTerminal()
	process, err := os.StartProcess(path, command, &os.ProcAttr{
		Files: []*os.File{os.Stdin, stdout, stderr},
		Sys:   &syscall.SysProcAttr{Setpgid: grouped},
	})
	if err != nil {
		return 0, fmt.Errorf("failed to start command: %w", err)
	}
	defer process.Release()

	// The helper of a stopped pod goes on saving outputs for as long as the kubelet lets it.
	if len(plan.Mains) == 0 {
		target := process.Pid
		if grouped {
			target = -target
		}
		signals.forwardTo(target)
		defer signals.forwardTo(0)
	}
	return reapUntil(process.Pid, spent)
}

// reapUntil also collects orphans, which are ours when we are the container's first process.
func reapUntil(pid int, spent *usage) (int, error) {
	for {
		var status syscall.WaitStatus
		var used syscall.Rusage
		ended, err := syscall.Wait4(-1, &status, 0, &used)
		spent.add(&used)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, fmt.Errorf("failed to wait for the command: %w", err)
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}

func stdinIsTerminal() bool {
	stdin, err := os.Stdin.Stat()
	if err != nil || stdin.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && !os.SameFile(stdin, null)
}
