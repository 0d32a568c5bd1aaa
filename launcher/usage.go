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

// usage adds up the processes of one step. The kernel's own sum would hold a worker's earlier steps.
type usage struct {
	began   time.Time
	cpu     time.Duration
	peakKiB int64
}

func (u *usage) add(process *syscall.Rusage) {
	u.cpu += time.Duration(process.Utime.Nano() + process.Stime.Nano())
	u.peakKiB = max(u.peakKiB, process.Maxrss)
}

// total is nil if no command has run.
func (u *usage) total() *Used {
	if u.peakKiB == 0 {
		return nil
	}
	used := &Used{
		Milliseconds:    time.Since(u.began).Milliseconds(),
		CPUMilliseconds: u.cpu.Milliseconds(),
		PeakKiB:         u.peakKiB,
	}
	status, _ := os.ReadFile("/proc/self/status")
	if match := ownPeak.FindSubmatch(status); match != nil {
		own, _ := strconv.ParseInt(string(match[1]), 10, 64)
		used.IsBound = used.PeakKiB <= own+counterErrorKiB
	}
	return used
}
