package main

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// signals passes signals on to the command, and remembers having been told to stop.
type signals struct {
	stop chan struct{}

	lock   sync.Mutex
	target int // A process, or a negative process group. Zero while nothing runs.
}

func newSignals() *signals { return &signals{stop: make(chan struct{})} }

func catchSignals() *signals {
	s := newSignals()
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	go func() {
		for each := range caught {
			s.handle(each.(syscall.Signal))
		}
	}()
	return s
}

func (s *signals) handle(number syscall.Signal) {
	s.lock.Lock()
	defer s.lock.Unlock()
	// An image may name SIGINT or SIGQUIT as its stop signal.
	ends := number == syscall.SIGTERM || number == syscall.SIGINT || number == syscall.SIGQUIT
	if ends && !s.stopping() {
		close(s.stop)
	}
	if s.target != 0 {
		_ = syscall.Kill(s.target, number) // It may have just ended.
	}
}

func (s *signals) forwardTo(target int) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.target = target
	if target != 0 && s.stopping() { // The signal came while it was being started.
		_ = syscall.Kill(target, syscall.SIGTERM)
	}
}

func (s *signals) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

// exitCodeOr ends as a command that SIGTERM killed, if a signal is why a wait failed.
func (s *signals) exitCodeOr(err error) (int, error) {
	if s.stopping() || err == errKilledDependency {
		return 128 + int(syscall.SIGTERM), nil
	}
	return 0, err
}
