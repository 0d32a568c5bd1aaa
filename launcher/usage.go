package main

import (
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

const counterErrorKiB = 1024 // The kernel counts pages for each CPU, and sums them lazily.

var ownPeak = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// Used is what the command and the descendants that were waited for have used.
type Used struct {
	Milliseconds    int64 `json:"ms,omitempty"`
	CPUMilliseconds int64 `json:"cpuMs,omitempty"`
	PeakKiB         int64 `json:"peakKib,omitempty"` // Of the largest single process.
	// A process starts from the peak of the one that spawned it, so the command's was at most that.
	IsBound bool `json:"isBound,omitempty"`
}

// usedSince is nil if no command has run.
func usedSince(began time.Time) *Used {
	var children syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children) != nil || children.Maxrss == 0 {
		return nil
	}
	used := &Used{
		Milliseconds:    time.Since(began).Milliseconds(),
		CPUMilliseconds: time.Duration(children.Utime.Nano() + children.Stime.Nano()).Milliseconds(),
		PeakKiB:         children.Maxrss,
	}
	status, _ := os.ReadFile("/proc/self/status")
	if match := ownPeak.FindSubmatch(status); match != nil {
		own, _ := strconv.ParseInt(string(match[1]), 10, 64)
		used.IsBound = used.PeakKiB <= own+counterErrorKiB
	}
	return used
}
