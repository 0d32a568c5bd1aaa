package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Argo's interval. Each report is a write of the workflow's status too.
const defaultProgressTime = time.Minute

var progressForm = regexp.MustCompile(`^\d{1,18}/\d{1,18}$`)

// publishProgress follows the file that ARGO_PROGRESS_FILE names, for as long as we run. It gives
// up quietly when it is not allowed: progress is no reason to fail a step.
func publishProgress(plan *Plan) {
	api, err := connect(plan)
	if err != nil {
		return
	}
	interval, err := time.ParseDuration(os.Getenv("ARGO_PROGRESS_PATCH_TICK_DURATION"))
	if err != nil {
		interval = defaultProgressTime
	}
	published := ""
	for interval > 0 {
		time.Sleep(interval)
		if now := readProgress(filepath.Join(plan.Folder, "progress")); now != "" && now != published {
			if err := api.put(taskResult{Progress: now}, "-progress"); err == nil {
				published = now
			} else if !isPassing(err) {
				return
			}
		}
	}
}

// readProgress returns the file's last line if that is "N/M". Steps may append to the file.
func readProgress(name string) string {
	file, err := os.Open(name)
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
