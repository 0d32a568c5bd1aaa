package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const defaultProgressTime = 3 * time.Second

var progressForm = regexp.MustCompile(`^\d{1,18}/\d{1,18}$`)

// progress follows the file that ARGO_PROGRESS_FILE names. A nil one follows nothing.
type progress struct {
	file string
	done chan struct{}
}

func followProgress(plan *Plan) *progress {
	if !plan.Progress {
		return nil
	}
	p := &progress{file: filepath.Join(plan.Folder, "progress"), done: make(chan struct{})}
	if api, err := connect(plan); err == nil {
		go p.publish(api)
	}
	return p
}

// publish gives up quietly when it is not allowed: progress is no reason to fail a step.
func (p *progress) publish(api *api) {
	interval, err := time.ParseDuration(os.Getenv("ARGO_PROGRESS_FILE_TICK_DURATION"))
	if err != nil || interval <= 0 {
		interval = defaultProgressTime
	}
	for published := ""; ; {
		select {
		case <-p.done:
			return
		case <-time.After(interval):
		}
		if now := p.read(); now != "" && now != published {
			if err := api.put(taskResult{Progress: now}, "-progress"); err == nil {
				published = now
			} else if !isPassing(err) {
				return
			}
		}
	}
}

func (p *progress) finish() string {
	if p == nil {
		return ""
	}
	close(p.done)
	return p.read()
}

// read returns the file's last line if that is "N/M". Steps may append to the file.
func (p *progress) read() string {
	file, err := os.Open(p.file)
	if err != nil {
		return ""
	}
	defer file.Close()
	end := make([]byte, 64)
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	size, _ := file.ReadAt(end, max(0, info.Size()-int64(len(end))))
	text := strings.TrimSpace(string(end[:size]))
	if line := text[strings.LastIndexByte(text, '\n')+1:]; progressForm.MatchString(line) {
		return line
	}
	return ""
}
